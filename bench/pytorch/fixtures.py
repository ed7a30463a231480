#!/usr/bin/env python3
"""Writes test/fixtures/pytorch: one tiny training step for each case, and the full-size parameter counts."""
import json
import re
from pathlib import Path

import torch
from safetensors.numpy import save_file
from torch import nn

from losses import Batch, loss_terms, to_features, weighted_total
from models import FULL_SIZE, build_model

FOLDER = Path(__file__).resolve().parents[2] / "test" / "fixtures" / "pytorch"
CLASSES = 3
SEEDS_PER_CASE = 1000
# Nearer to zero than this, float32 rounding could flip a ReLU and with it a gradient.
RELU_MARGIN = 1e-4
# Each gradient tensor's largest entry must reach this, or a missing gradient could pass for rounding.
CLEAR_GRADIENT = 1e-4

TINY = {"widths": [3, 4, 4], "pooling": [[2, 2], [2, 2], [1, 2]], "gruUnits": 3, "gruLayers": 2, "dropout": 0}
CRNN = {"type": "crnn", **TINY}
VGGSK = {"type": "vggsk", **TINY, "bottleneck": 2}
VGGSKCCT = {**VGGSK, "clipBranch": 5}
REPVGG = {"type": "repvgg", **TINY}
MDTC = {"type": "mdtc", **TINY, "dilations": [1, 2], "hiddenWidth": 5}
FDY = {"type": "fdy", **TINY, "basisKernels": 3, "temperature": 2}

UNMIXED = {"partners": [None] * 6, "shares": [1] * 6}
LABELLED_MIXED = {"partners": [1, 0, 3, 2, None, None], "shares": [0.7, 0.8, 0.35, 0.15, 1, 1]}
ALL_MIXED = {"partners": [1, 0, 3, 2, 5, 4], "shares": [0.7, 0.8, 0.35, 0.15, 0.6, 0.9]}

# All differ, so that swapping two terms changes the gradient.
LOSS_WEIGHTS = {
    "strong": 1.1,
    "weak": 0.9,
    "frameConsistency": 2.0,
    "clipConsistency": 1.7,
    "clipBranch": 2.3,
    "teacherClipBranch": 0.6,
    "auxiliaryFrames": 1.4,
    "auxiliaryClips": 2.6,
    "frameDistillation": 1.5,
    "clipDistillation": 2.9,
}


def describe(model, pretrained=None, mean_teacher=True, tuned=False, ict=False, mixing=LABELLED_MIXED):
    return {"model": model, "pretrained": pretrained, "meanTeacher": mean_teacher, "tuned": tuned, "ict": ict, **mixing}


CASES = {
    "vggsk": describe(VGGSK),
    "vggskcct": describe(VGGSKCCT),
    "repvgg": describe(REPVGG),
    "mdtc": describe({**MDTC, "auxiliaryPooling": "attention"}),
    "mdtc-avg": describe({**MDTC, "auxiliaryPooling": "average"}),
    "fdy": describe(FDY),
    "kd": describe(VGGSKCCT, REPVGG, mean_teacher=False),
    "kdmt": describe(VGGSKCCT, REPVGG),
    "kdmt-crnn": describe(VGGSKCCT, CRNN),
    "two-phase": describe(VGGSKCCT, REPVGG, tuned=True),
    "ict": describe(VGGSKCCT, REPVGG, tuned=True, ict=True, mixing=ALL_MIXED),
    "ict-unmixed": describe(VGGSKCCT, REPVGG, tuned=True, ict=True, mixing=UNMIXED),
}

NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)
LAYER_RENAMES = [
    (r"^blocks\.", "block"),
    (r"^mdtc\.", "mdtc"),
    (r"^head\.", ""),
    (r"^clip_branch", "clipBranch"),
    (r"\.entry\.", ".in."),
    (r"_norm$", ".norm"),
]


def named_tensors(model):
    """Parameters and running statistics under sedfleet's names."""
    tensors = {}
    for path, layer in model.named_modules():
        for pattern, replacement in LAYER_RENAMES:
            path = re.sub(pattern, replacement, path)
        if isinstance(layer, NORMS):
            tensors[f"{path}.scale"], tensors[f"{path}.shift"] = layer.weight, layer.bias
            tensors[f"{path}.mean"], tensors[f"{path}.variance"] = layer.running_mean, layer.running_var
            continue
        for name, parameter in layer.named_parameters(recurse=False):
            kind = "weights" if name.startswith("weight") else "bias"
            if isinstance(layer, nn.GRU):
                source, depth, reverse = re.fullmatch(r"\w+?_(ih|hh)_l(\d+)(_reverse)?", name).groups()
                direction = "backward" if reverse else "forward"
                tensors[f"{path}{depth}.{direction}.{'input' if source == 'ih' else 'state'}.{kind}"] = parameter
            else:
                tensors[f"{path}.{kind}"] = parameter
    return tensors


def stored_copy(name, tensor):
    is_pointwise_kernel = name.endswith(".weights") and tensor.shape[2:].numel() == 1
    return (tensor.flatten(1) if is_pointwise_kernel else tensor).detach().float().contiguous().numpy()


@torch.no_grad()
def random_model(settings):
    """Drawn in float32 and then widened, so that the stored weights are exactly the ones used."""
    model = build_model(settings, CLASSES)
    for name, tensor in named_tensors(model).items():
        if name.endswith(".weights"):
            # Wider than PyTorch's default, under which the predictions barely depend on the input.
            tensor.normal_(0, 1.3 / tensor[0].numel() ** 0.5)
            if name.endswith((".squeeze.weights", ".hidden.weights", ".wide.conv.weights")):
                # These read positive inputs, so a row with a negative sum would leave its ReLU dead for every clip.
                tensor -= tensor.mean(tuple(range(1, tensor.dim())), keepdim=True)
        elif name.endswith((".scale", ".variance")):
            tensor.uniform_(0.6, 1.5)
        elif name.endswith((".squeeze.bias", ".hidden.bias")):
            tensor.uniform_(0, 0.5)
        else:
            tensor.uniform_(-0.4, 0.4)
    return model.double()


def random_batch(case):
    # Each clip has its own level, so that only some reach the floor of -50 dB.
    magnitudes = 10 ** (3 * torch.rand(6, 21, 8) - 3 + 1.5 * torch.rand(6, 1, 1))
    strong, weak = torch.rand(2, 5, CLASSES).round(), torch.rand(2, CLASSES).round()
    return Batch(magnitudes.double(), strong.double(), weak.double(), case["partners"], case["shares"])


def record_relu_inputs(models):
    inputs = []
    for model in models:
        for layer in model.modules():
            if isinstance(layer, nn.ReLU):
                layer.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0].detach()))
    return inputs


def is_cancelled_bias(name, case):
    """A norm in training mode removes the bias of the convolution just before it. MDTC has a GELU in between."""
    return name.startswith("grad.student/") and name.endswith(".conv.bias") and case["model"]["type"] != "mdtc"


def run_step(case):
    """Returns the fixture's tensors, the names of its loss terms, and every input that a ReLU saw."""
    batch = random_batch(case)
    models = {"student": random_model(case["model"])}
    if case["meanTeacher"]:
        models["teacher"] = random_model(case["model"])
    if case["pretrained"]:
        models["pretrained"] = random_model(case["pretrained"]).requires_grad_(case["tuned"])
    relu_inputs = record_relu_inputs(models.values())

    tensors = {"magnitudes": batch.magnitudes, "strong": batch.strong, "weak": batch.weak}
    for role, model in models.items():
        tensors |= {f"{role}/{name}": tensor.clone() for name, tensor in named_tensors(model).items()}
    # Before the step, which moves the running statistics.
    evaluated = models["student"].eval()(to_features(batch.magnitudes))
    tensors |= {"eval.frames": evaluated["frames"], "eval.clips": evaluated["clips"]}

    terms = loss_terms(batch, to_features(batch.mix(batch.magnitudes)), **models, ict=case["ict"])
    weighted_total(terms, LOSS_WEIGHTS).backward()
    tensors |= {f"loss.{name}": value.reshape(1) for name, value in terms.items()}
    for role, model in models.items():
        for name, tensor in named_tensors(model).items():
            if tensor.grad is not None:
                tensors[f"grad.{role}/{name}"] = tensor.grad
            if role == "student" and name.endswith((".mean", ".variance")):
                tensors[f"after/{name}"] = tensor
    return {name: stored_copy(name, tensor) for name, tensor in tensors.items()}, list(terms), relu_inputs


def is_generic(case, tensors, relu_inputs):
    gradients = {
        name: tensor
        for name, tensor in tensors.items()
        if name.startswith("grad.") and not is_cancelled_bias(name, case)
    }
    return (
        all(x.abs().min() > RELU_MARGIN for x in relu_inputs)
        and all(abs(gradient).max() > CLEAR_GRADIENT for gradient in gradients.values())
        # A row of zeros is a dead unit.
        and all(gradient.reshape(len(gradient), -1).any(1).all() for gradient in gradients.values())
        and all((tensors[labels][0] != tensors[labels][1]).any() for labels in ("strong", "weak"))
    )


def write_case(name, case, first_seed):
    for seed in range(first_seed, first_seed + SEEDS_PER_CASE):
        torch.manual_seed(seed)
        tensors, terms, relu_inputs = run_step(case)
        if is_generic(case, tensors, relu_inputs):
            description = {**case, "losses": {term: LOSS_WEIGHTS[term] for term in terms}}
            save_file(tensors, FOLDER / f"{name}.safetensors", {"case": json.dumps(description, separators=(",", ":"))})
            return
    raise RuntimeError(f"No seed gives {name} clear gradients and ReLU inputs away from zero.")


def write_parameter_counts():
    counts = {
        name: sum(parameter.numel() for parameter in build_model(settings, 10).parameters())
        for name, settings in FULL_SIZE.items()
    }
    (FOLDER / "parameters.json").write_text(json.dumps(counts, indent=2) + "\n")


def main():
    # One thread keeps the order of sums, and so the files, the same from run to run.
    torch.set_num_threads(1)
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_parameter_counts()
    for index, (name, case) in enumerate(CASES.items()):
        write_case(name, case, index * SEEDS_PER_CASE)


if __name__ == "__main__":
    main()
