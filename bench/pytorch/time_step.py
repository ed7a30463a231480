#!/usr/bin/env python3
"""Times a whole full-size training step in eager PyTorch on the CPU, starting from cached mel magnitudes."""
import argparse
import copy
import json
import random
import statistics
import time
from collections import defaultdict

import torch

from losses import Batch, loss_terms, to_features, weighted_total
from models import FULL_SIZE, build_model

CLASSES = 10
MELS = 128
RECIPES = {
    "vggskcct-kdmt": {"model": "vggskcct", "pretrained": "repvgg", "frames": 751, "augmentsAllClips": False},
    "mdtc": {"model": "mdtc", "pretrained": None, "frames": 628, "augmentsAllClips": True},
}
# After the ramp, every consistency term has weight 2.
LOSS_WEIGHTS = defaultdict(lambda: 2, strong=1, weak=1)


def draw_mixup(clips_by_kind, mixes_unlabelled):
    """Mixes on every step, not every other one, so that all timed steps do the same work."""
    partners, shares = [], []
    for count, is_mixed in zip(clips_by_kind, (True, True, mixes_unlabelled)):
        members = range(len(partners), len(partners) + count)
        partners += random.sample(members, count) if is_mixed else [None] * count
        shares += [random.betavariate(0.2, 0.2) if is_mixed else 1] * count
    return partners, shares


def filter_augment(magnitudes):
    """The step kind: 2 to 4 mel bands at least 4 bins wide, each with its own gain in each clip."""
    bands, narrowest = random.randint(2, 4), 4
    spare = MELS - bands * narrowest
    cuts = torch.tensor([0, *sorted(random.choices(range(spare + 1), k=bands - 1)), spare])
    decibels = torch.empty(len(magnitudes), 1, bands).uniform_(-4.5, 6)
    return magnitudes * 10 ** (decibels.repeat_interleave(cuts.diff() + narrowest, 2) / 20)


def cutout(features, side=16):
    masked = features.clone()
    for clip in masked:
        frame, mel = (random.randint(0, length - side) for length in clip.shape[1:])
        clip[:, frame : frame + side, mel : mel + side] = 0
    return masked


def build_step(recipe, clips):
    student = build_model(FULL_SIZE[recipe["model"]], CLASSES)
    teacher = copy.deepcopy(student)
    pretrained = None
    if recipe["pretrained"]:
        pretrained = build_model(FULL_SIZE[recipe["pretrained"]], CLASSES).requires_grad_(False)
    optimizer = torch.optim.Adam(student.parameters(), 1e-3)

    quarter = clips // 4
    magnitudes = 10 ** (4 * torch.rand(clips, recipe["frames"], MELS) - 2)
    strong = (torch.rand(quarter, recipe["frames"] // 4, CLASSES) > 0.8).float()
    weak = (torch.rand(quarter, CLASSES) > 0.8).float()

    def step():
        mixup = draw_mixup((quarter, quarter, 2 * quarter), recipe["augmentsAllClips"])
        batch = Batch(magnitudes, strong, weak, *mixup)
        mixed = batch.mix(magnitudes)
        features = cutout(to_features(filter_augment(mixed))) if recipe["augmentsAllClips"] else to_features(mixed)
        optimizer.zero_grad()
        weighted_total(loss_terms(batch, features, student, teacher, pretrained), LOSS_WEIGHTS).backward()
        optimizer.step()
        with torch.no_grad():
            for average, parameter in zip(teacher.parameters(), student.parameters()):
                average.lerp_(parameter, 0.001)

    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("--steps", type=int, default=3, help="timed steps, after one to warm up")
    parser.add_argument("--clips", type=int, default=24, help="a quarter strong, a quarter weak, half unlabelled")
    args = parser.parse_args()
    if args.steps < 1 or args.clips < 4 or args.clips % 4:
        parser.error("--steps must be positive, and --clips a positive multiple of 4")
    random.seed(0)
    torch.manual_seed(0)
    step = build_step(RECIPES[args.recipe], args.clips)
    step()
    seconds = []
    for _ in range(args.steps):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    conditions = {**vars(args), "torch": torch.__version__, "threads": torch.get_num_threads()}
    print(json.dumps({**conditions, "secondsPerStep": statistics.median(seconds)}))


if __name__ == "__main__":
    main()
