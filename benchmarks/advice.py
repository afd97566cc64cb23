"""Whether a suggested recipe helps, by training a small network: python -m benchmarks.advice DATASET

DATASET has small images with masks. For each seed it is split into training images, 30 unlabelled field images for
`suggest`, and test images. Each field of `benchmarks.fields` is then scored after training with no augmentation, with
the suggested recipe, and with the field's true shift on half of the draws.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import nn

import augscope
from augscope import Recipe, Sample
from benchmarks.fields import FIELDS, Image, Shift
from benchmarks.timing import table

Augment = Callable[[Sample, int], Image]

FIELD_IMAGES = 30
TEST_IMAGES = 24
_LEAST_DISTANCE = 0.02
_PATCH = 64
_BATCH_IMAGES, _PATCHES_OF_AN_IMAGE = 6, 2


def _network(classes: int) -> nn.Module:
    """Five layers, at half the image's resolution. Without normalising, they often learn nothing from dark images."""
    convolutions = [nn.Conv2d(3, 16, 4, stride=2, padding=1)]
    convolutions += [nn.Conv2d(16, 16, 3, padding=gap, dilation=gap) for gap in (1, 2, 4)]
    layers: list[nn.Module] = []
    for convolution in convolutions:
        layers += [convolution, nn.BatchNorm2d(16), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Conv2d(16, classes, 1)).to(memory_format=torch.channels_last)


def _tensor(images: Sequence[Image]) -> torch.Tensor:
    return (torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255 - 0.65) * 6


def _labels(masks: Sequence[Image]) -> torch.Tensor:
    return torch.from_numpy(np.stack(masks)[:, ::2, ::2].astype(np.int64))


def trained(samples: Sequence[Sample], augment: Augment, classes: int, steps: int, seed: int) -> nn.Module:
    """Train on patches of augmented images. Each is centred on a class that is drawn evenly."""
    torch.manual_seed(seed)
    random, network = np.random.default_rng(seed), _network(classes)
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    masks = [np.asarray(sample.mask) for sample in samples]
    places = [[np.argwhere(mask == label) for label in np.unique(mask)] for mask in masks]
    for step in range(steps):
        patches, patch_masks = [], []
        for at in random.choice(len(samples), _BATCH_IMAGES, replace=False):
            image = augment(samples[at], step)
            for _ in range(_PATCHES_OF_AN_IMAGE):
                centre = random.choice(places[at][random.integers(len(places[at]))])
                top, left = np.clip(centre - _PATCH // 2, 0, np.subtract(masks[at].shape, _PATCH))
                window = np.s_[top : top + _PATCH, left : left + _PATCH]
                patches.append(image[window])
                patch_masks.append(masks[at][window])
        loss = nn.functional.cross_entropy(network(_tensor(patches)), _labels(patch_masks))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def mean_iou(network: nn.Module, samples: Sequence[Sample], classes: int) -> float:
    """Score a network over all pixels of some samples."""
    with torch.no_grad():
        found = network(_tensor([sample.image for sample in samples])).argmax(1)
    truth = _labels([np.asarray(sample.mask) for sample in samples])
    counts = torch.bincount((truth * classes + found).ravel(), minlength=classes**2).reshape(classes, classes)
    return float((counts.diag() / (counts.sum(0) + counts.sum(1) - counts.diag())).nanmean())


def _with_recipe(recipe: Recipe) -> Augment:
    return lambda sample, draw: recipe(sample.but(mask=None), draw=draw).image


def _with_shift(shift: Shift, random: np.random.Generator) -> Augment:
    return lambda sample, draw: shift(sample.image, random) if random.random() < 0.5 else sample.image


def trial(samples: Sequence[Sample], names: Sequence[str], steps: int, seed: int) -> dict[str, list[float]]:
    """Return for each field its three scores, what both trainings lose on unshifted images, and the seconds."""
    random = np.random.default_rng(seed)
    shuffled = [samples[at] for at in random.permutation(len(samples))]
    field, test = shuffled[:FIELD_IMAGES], shuffled[FIELD_IMAGES : FIELD_IMAGES + TEST_IMAGES]
    train = shuffled[FIELD_IMAGES + TEST_IMAGES :]
    classes = 1 + max(int(np.max(np.asarray(sample.mask))) for sample in samples)
    plain = trained(train, _with_recipe(Recipe()), classes, steps, seed)
    rows = {}
    for name in names:
        shift, random = FIELDS[name], np.random.default_rng(seed)
        shifted = [sample.but(image=shift(sample.image, random)) for sample in test]
        unlabelled = [Sample(sample.name, shift(sample.image, random)) for sample in field]
        began = time.process_time()
        recipe = augscope.suggest(train, unlabelled).recipe
        seconds = time.process_time() - began
        fitted = trained(train, _with_recipe(recipe), classes, steps, seed)
        ideal = trained(train, _with_shift(shift, random), classes, steps, seed)
        scores = [mean_iou(network, shifted, classes) for network in (plain, fitted, ideal)]
        losses = [mean_iou(plain, test, classes) - mean_iou(network, test, classes) for network in (fitted, ideal)]
        rows[name] = [*scores, *losses, seconds]
        print(seed, name, np.round(rows[name], 3), [step.op for step in recipe.steps], flush=True)
    return rows


def main() -> None:
    """Print the mean over the seeds for each field."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--fields", nargs="+", default=list(FIELDS), choices=list(FIELDS))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    samples, results = list(augscope.load_dataset(arguments.dataset)), defaultdict(list)
    for seed in arguments.seeds:
        for name, row in trial(samples, arguments.fields, arguments.steps, seed).items():
            results[name].append(row)
    rows = []
    for name, runs in results.items():
        plain, fitted, ideal, lost, lost_by_ideal, seconds = np.mean(runs, 0)
        closed = f"{(fitted - plain) / (ideal - plain):.0%}" if ideal - plain > _LEAST_DISTANCE else "no distance"
        scores = [f"{score:.2f}" for score in (plain, fitted, ideal)]
        rows.append([name, *scores, closed, f"{lost:.3f}", f"{lost_by_ideal:.3f}", f"{seconds:.0f}"])
    header = ["Field", "No augmentation", "Suggested", "True shift", "Closed", "Lost", "By the true shift", "Seconds"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
