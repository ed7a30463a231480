"""detect.py READER AUDIO STATE: what `sedfleet detect` does, from the weights that `sedfleet export` writes."""
import json
import sys
from collections import OrderedDict
from pathlib import Path

import numpy
import torch
from torch import nn

from features import magnitudes, on_all_cores

CLIP, POOLING, FRAMES, OVERLAP, BATCH = 626, 4, 156, 39, 4


class Gate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.linear = nn.Linear(channels, channels)

    def forward(self, x):
        return self.linear(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) * x.sigmoid()


class Crnn(nn.Module):
    """Under the official baseline's tensor names."""

    def __init__(self, classes):
        super().__init__()
        widths = [1, 16, 32, 64, 128, 128, 128, 128]
        layers = OrderedDict()
        for index, (before, after) in enumerate(zip(widths, widths[1:])):
            layers[f"conv{index}"] = nn.Conv2d(before, after, 3, padding=1)
            layers[f"batchnorm{index}"] = nn.BatchNorm2d(after, eps=1e-3)
            layers[f"glu{index}"] = Gate(after)
            layers[f"pooling{index}"] = nn.AvgPool2d((2 if index < 2 else 1, 2))
        self.cnn = nn.ModuleDict({"cnn": nn.Sequential(layers)})
        self.rnn = nn.ModuleDict({"rnn": nn.GRU(128, 128, 2, batch_first=True, bidirectional=True)})
        self.dense = nn.Linear(256, classes)
        self.dense_softmax = nn.Linear(256, classes)

    def forward(self, windows):
        x = (20 * windows.clamp(min=1e-5).log10()).clamp(-50, 80)
        low, high = x.amin((1, 2), keepdim=True), x.amax((1, 2), keepdim=True)
        x = ((x - low) / (high - low + 1e-8))[:, None].contiguous(memory_format=torch.channels_last)
        return self.dense(self.rnn.rnn(self.cnn.cnn(x).squeeze(-1).transpose(1, 2))[0]).sigmoid()


def load(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    classes = json.loads(header.pop("__metadata__")["sedfleet.classes"])
    floats = torch.from_numpy(numpy.frombuffer(data, numpy.float32, offset=start).copy())
    state = {name: floats[slice(*(at // 4 for at in own["data_offsets"]))].view(own["shape"]) for name, own in header.items()}
    model = Crnn(len(classes))
    model.load_state_dict(state, strict=True)
    return model.eval().to(memory_format=torch.channels_last), classes


def frame_scores(model, mels):
    """For each of several files' [time, mels], its overlapping windows' weighted mean."""
    lasts = [(len(mel) - CLIP) // POOLING for mel in mels]
    starts = [[*range(0, last, FRAMES - OVERLAP), last] for last in lasts]
    windows = [mel[POOLING * start :][:CLIP] for mel, own in zip(mels, starts) for start in own]
    scored = (row for at in range(0, len(windows), BATCH) for row in model(torch.stack(windows[at : at + BATCH])))
    rising = torch.arange(1.0, FRAMES + 1)[:, None]
    weights = torch.minimum(rising, rising.flip(0)).clamp(max=OVERLAP + 1)
    for own in starts:
        sums, totals = (torch.zeros(own[-1] + FRAMES, width) for width in (model.dense.out_features, 1))
        for start in own:
            sums[start : start + FRAMES] += weights * next(scored)
            totals[start : start + FRAMES] += weights
        yield sums / totals


def events(scores):
    """A 7-frame median and a threshold of 0.5, as (class, first frame, end frame)."""
    median = torch.cat([scores[:3].flip(0), scores, scores[-3:].flip(0)]).unfold(0, 7, 1).median(-1).values
    edges = nn.functional.pad((median > 0.5).T.int(), (1, 1)).diff().nonzero().tolist()
    return [(column, first, end) for (column, first), (_, end) in zip(edges[::2], edges[1::2])]


def main(reader, audio, state):
    model, classes = load(state)

    @torch.inference_mode()
    def detect(paths):
        scores = frame_scores(model, [magnitudes(reader, path) for path in paths])
        return "".join(
            f"{path.name}\t{first * 0.064:.3f}\t{end * 0.064:.3f}\t{classes[column]}\n"
            for path, own in zip(paths, scores)
            for column, first, end in events(own)
        )

    paths = sorted(Path(audio).iterdir())
    print("filename\tonset\toffset\tevent_label")
    print(*on_all_cores(detect, [paths[at : at + BATCH] for at in range(0, len(paths), BATCH)]), sep="", end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
