"""The detectors in stock torch.nn layers, written from the papers as an independent check on sedfleet's own.

Every model maps features [batch, 1, time, mel] to a dictionary of probabilities. It always holds `frames`
[batch, time, classes] and `clips` [batch, classes]; a side branch adds its own entries.
"""
from collections import OrderedDict

import torch
from torch import nn

NORM = {"eps": 1e-3, "momentum": 0.99}

BASELINE = {
    "type": "crnn",
    "widths": [16, 32, 64, 128, 128, 128, 128],
    "pooling": [[2, 2]] * 2 + [[1, 2]] * 5,
    "gruUnits": 128,
    "gruLayers": 2,
    "dropout": 0.5,
}
FIVE_BLOCKS = {**BASELINE, "widths": [32, 64, 128, 128, 128], "pooling": [[2, 4]] * 2 + [[1, 2]] * 3}
MDTC = {**BASELINE, "type": "mdtc", "dilations": [1, 2, 4, 8], "hiddenWidth": 256}
FULL_SIZE = {
    "baseline": BASELINE,
    "vggsk": {**FIVE_BLOCKS, "type": "vggsk", "bottleneck": 32},
    "vggskcct": {**FIVE_BLOCKS, "type": "vggsk", "bottleneck": 32, "clipBranch": 128},
    "repvgg": {**FIVE_BLOCKS, "type": "repvgg"},
    "mdtc": {**MDTC, "auxiliaryPooling": "attention"},
    "mdtc-avg": {**MDTC, "auxiliaryPooling": "average"},
    "fdy": {
        **BASELINE,
        "type": "fdy",
        "widths": [32, 64, 128, 256, 256, 256, 256],
        "gruUnits": 256,
        "basisKernels": 4,
        "temperature": 31,
    },
}


def sequence(**layers):
    return nn.Sequential(OrderedDict(layers))


def conv_and_norm(before, after, size, bias, dilation=1):
    conv = nn.Conv2d(before, after, size, padding=dilation * (size // 2), dilation=dilation, bias=bias)
    return sequence(conv=conv, norm=nn.BatchNorm2d(after, **NORM))


class GatedBlock(nn.Module):
    """The baseline's block. Its sigmoid takes the raw input, unlike the usual gated linear unit's."""

    def __init__(self, before, after, pooling, settings):
        super().__init__()
        self.conv = nn.Conv2d(before, after, 3, padding=1)
        self.norm = nn.BatchNorm2d(after, **NORM)
        self.gate = nn.Conv2d(after, after, 1)
        self.dropout = nn.Dropout(settings["dropout"])
        self.pool = nn.AvgPool2d(pooling)

    def forward(self, x):
        x = self.norm(self.conv(x))
        return self.pool(self.dropout(self.gate(x) * x.sigmoid()))


def vgg_block(before, after, pooling, settings):
    return sequence(
        first=nn.Conv2d(before, after, 3, padding=1),
        conv=nn.Conv2d(after, after, 3, padding=1),
        norm=nn.BatchNorm2d(after, **NORM),
        relu=nn.ReLU(),
        dropout=nn.Dropout(settings["dropout"]),
        pool=nn.AvgPool2d(pooling),
    )


class SelectiveKernelBlock(nn.Module):
    def __init__(self, before, after, pooling, settings):
        super().__init__()
        self.entry = conv_and_norm(before, after, 3, bias=True)
        self.near = conv_and_norm(after, after, 3, bias=False)
        self.far = conv_and_norm(after, after, 3, bias=False, dilation=2)
        self.squeeze = nn.Linear(after, settings["bottleneck"])
        self.select = nn.Linear(settings["bottleneck"], 2 * after)
        self.out = conv_and_norm(after, after, 3, bias=True)
        self.skip = nn.Identity() if before == after else nn.Conv2d(before, after, 1)
        self.relu = nn.ReLU()
        self.dropout = nn.Dropout(settings["dropout"])
        self.pool = nn.AvgPool2d(pooling)

    def select_kernel(self, x):
        near, far = self.relu(self.near(x)), self.relu(self.far(x))
        summary = self.relu(self.squeeze((near + far).mean((2, 3))))
        choice = self.select(summary).reshape(len(x), 2, -1, 1, 1).softmax(1)  # [batch, branch, channels, 1, 1]
        return choice[:, 0] * near + choice[:, 1] * far

    def forward(self, x):
        main = self.out(self.dropout(self.select_kernel(self.entry(x))))
        return self.relu(self.pool(main) + self.pool(self.skip(x)))


class RepVggBlock(nn.Module):
    """Always runs its separate branches, so that it can check a folded implementation."""

    def __init__(self, before, after, pooling, settings):
        super().__init__()
        self.wide = conv_and_norm(before, after, 3, bias=False)
        self.point = conv_and_norm(before, after, 1, bias=False)
        self.identity = sequence(norm=nn.BatchNorm2d(after, **NORM)) if before == after else None
        self.relu = nn.ReLU()
        self.pool = nn.AvgPool2d(pooling)

    def forward(self, x):
        total = self.wide(x) + self.point(x)
        if self.identity is not None:
            total = total + self.identity(x)
        return self.pool(self.relu(total))


def gelu_block(before, after, pooling, settings):
    return sequence(
        conv=nn.Conv2d(before, after, 3, padding=1),
        gelu=nn.GELU(),
        norm=nn.BatchNorm2d(after, **NORM),
        dropout=nn.Dropout(settings["dropout"]),
        pool=nn.AvgPool2d(pooling),
    )


class ContextGatedBlock(GatedBlock):
    """FDY's first block: the baseline's layers, with the sigmoid on the other factor of the gate."""

    def convolve(self, x):
        return self.conv(x)

    def forward(self, x):
        x = self.norm(self.convolve(x))
        return self.pool(self.dropout(x * self.gate(x).sigmoid()))


class FrequencyDynamicBlock(ContextGatedBlock):
    def __init__(self, before, after, pooling, settings):
        super().__init__(before, after, pooling, settings)
        self.basis_kernels = settings["basisKernels"]
        self.temperature = settings["temperature"]
        self.conv = nn.Conv2d(before, self.basis_kernels * after, 3, padding=1, bias=False)
        hidden = max(before // 4, 4)
        self.attention = sequence(
            conv=nn.Conv1d(before, hidden, 3, padding=1, bias=False),
            norm=nn.BatchNorm1d(hidden, **NORM),
            relu=nn.ReLU(),
            basis=nn.Conv1d(hidden, self.basis_kernels, 1),
        )

    def convolve(self, x):
        weights = (self.attention(x.mean(2)) / self.temperature).softmax(1)  # [batch, basis, mel]
        outputs = self.conv(x).unflatten(1, (self.basis_kernels, -1))  # [batch, basis, channels, time, mel]
        return (outputs * weights[:, :, None, None, :]).sum(1)


class DilatedTimeBlock(nn.Module):
    """One residual block of the MDTC module, on [batch, channels, time]."""

    def __init__(self, width, hidden, dilation):
        super().__init__()
        self.expand = nn.Conv1d(width, hidden, 1)
        self.expand_norm = nn.BatchNorm1d(hidden, **NORM)
        self.depthwise = nn.Conv1d(hidden, hidden, 3, padding=dilation, dilation=dilation, groups=hidden)
        self.depthwise_norm = nn.BatchNorm1d(hidden, **NORM)
        self.project = nn.Conv1d(hidden, width, 1)
        self.gelu = nn.GELU()

    def forward(self, x):
        hidden = self.expand_norm(self.gelu(self.expand(x)))
        hidden = self.depthwise_norm(self.gelu(self.depthwise(hidden)))
        return x + self.project(hidden)


class RecurrentHead(nn.Module):
    """Maps [batch, channels, time] to frame and clip probabilities."""

    def __init__(self, settings, classes, clip_pooling):
        super().__init__()
        units = settings["gruUnits"]
        self.clip_pooling = clip_pooling
        self.gru = nn.GRU(settings["widths"][-1], units, settings["gruLayers"], batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(settings["dropout"])
        self.classifier = nn.Linear(2 * units, classes)
        if clip_pooling == "attention":
            self.attention = nn.Linear(2 * units, classes)

    def forward(self, x):
        states = self.dropout(self.gru(x.transpose(1, 2))[0])
        frames = self.classifier(states).sigmoid()
        if self.clip_pooling == "attention":
            # The baseline's softmax runs over classes, not time.
            weights = self.attention(states).softmax(2).clamp(1e-7, 1)
            return frames, (frames * weights).sum(1) / weights.sum(1)
        if self.clip_pooling == "linearSoftmax":
            return frames, frames.square().sum(1) / (frames.sum(1) + 1e-7)
        return frames, frames.mean(1)


def stack_blocks(settings, first_block, later_block):
    widths = [1, *settings["widths"]]
    blocks = [
        (later_block if index else first_block)(widths[index], widths[index + 1], tuple(pooling), settings)
        for index, pooling in enumerate(settings["pooling"])
    ]
    return nn.Sequential(*blocks)


class Crnn(nn.Module):
    def __init__(self, settings, classes, first_block, later_block):
        super().__init__()
        self.blocks = stack_blocks(settings, first_block, later_block)
        self.head = RecurrentHead(settings, classes, "attention")
        self.clip_branch = None
        if "clipBranch" in settings:
            self.clip_branch = sequence(
                hidden=nn.Linear(settings["widths"][-1], settings["clipBranch"]),
                relu=nn.ReLU(),
                output=nn.Linear(settings["clipBranch"], classes),
                sigmoid=nn.Sigmoid(),
            )

    def forward(self, features):
        x = self.blocks(features).squeeze(3)
        frames, clips = self.head(x)
        if self.clip_branch is None:
            return {"frames": frames, "clips": clips}
        return {"frames": frames, "clips": clips, "branchClips": self.clip_branch(x.mean(2))}


class MdtcCrnn(nn.Module):
    def __init__(self, settings, classes):
        super().__init__()
        self.blocks = stack_blocks(settings, gelu_block, gelu_block)
        self.mdtc = nn.ModuleList(
            DilatedTimeBlock(settings["widths"][-1], settings["hiddenWidth"], dilation)
            for dilation in settings["dilations"]
        )
        self.head = RecurrentHead(settings, classes, "linearSoftmax")
        self.auxiliary = RecurrentHead(settings, classes, settings["auxiliaryPooling"])

    def forward(self, features):
        convolved = self.blocks(features).squeeze(3)
        x, scales = convolved, []
        for block in self.mdtc:
            x = block(x)
            scales.append(x)
        frames, clips = self.head(torch.stack(scales).sum(0))
        auxiliary_frames, auxiliary_clips = self.auxiliary(convolved)
        return {
            "frames": frames,
            "clips": clips,
            "auxiliaryFrames": auxiliary_frames,
            "auxiliaryClips": auxiliary_clips,
        }


FIRST_AND_LATER_BLOCKS = {
    "crnn": (GatedBlock, GatedBlock),
    "vggsk": (vgg_block, SelectiveKernelBlock),
    "repvgg": (vgg_block, RepVggBlock),
    "fdy": (ContextGatedBlock, FrequencyDynamicBlock),
}


def build_model(settings, classes):
    if settings["type"] == "mdtc":
        return MdtcCrnn(settings, classes)
    return Crnn(settings, classes, *FIRST_AND_LATER_BLOCKS[settings["type"]])
