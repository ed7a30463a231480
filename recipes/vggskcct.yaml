# VGGSK with the clip-level consistency branch (eq. 7 and 8).
extends: vggsk
model: { clipBranch: 128 }
losses: { clipBranch: 2, teacherClipBranch: 2 }
