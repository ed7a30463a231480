# MDTC whose auxiliary branch pools by average, which trades PSDS1 for PSDS2.
extends: mdtc
model: { auxiliaryPooling: average }
