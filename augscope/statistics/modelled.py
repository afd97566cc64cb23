"""A model in the loop: running it on each augmented image, and counting how well it does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, DataError, RecipeError
from augscope.core.sample import Sample
from augscope.formats import FileDataset
from augscope.interop.detectors import Detector, MatchedModel, ModelOutput
from augscope.recipe import Augmenter, Recipe
from augscope.statistics import recipes
from augscope.statistics.detections import (
    add_matches,
    average_precision,
    count_by_size,
    count_judged,
    count_kept,
    wanted_labels,
)
from augscope.statistics.matching import judge
from augscope.statistics.metrics import ACCURACY, AP50, DICE, SIZES
from augscope.statistics.rendered import foreground_shares, label_name, main_classes
from augscope.statistics.running import BEFORE, ChunkCost, CountingJob, SampleCounter, SampleDraws, Sampling, TallyKey
from augscope.statistics.segmentation import overlaps
from augscope.statistics.tally import DrawScore, Place, Tally

USUAL_NMS = Recipe(steps=[{"op": "nms", "iou_threshold": 0.7, "max_output_size": 300}])
"""What raw candidates go through where the recipe has no ``nms`` step. Ultralytics validates with these values."""

_PIXELS_A_COUNT = 1024
"""Dice is summed in units of so many pixels, so that the sums of a large dataset stay within 64 bits."""

_SAMPLES_FOR_NAMES = 8


def matched_model(model: Detector, sampling: Sampling) -> MatchedModel:
    """Make a model answer in the class numbers of a dataset."""
    dataset = sampling.dataset
    classes = dict(dataset.all_classes) if isinstance(dataset, FileDataset) else {}
    mask_classes: dict[int, str] = {}
    labels: set[int] = set()
    for index in sampling.at_most(_SAMPLES_FOR_NAMES).indices:
        with suppress(DataError, OSError):
            sample = dataset.read(index, image=False)
            classes.update(sample.classes)
            mask_classes.update(sample.mask_classes)
            labels.update(foreground_shares(sample))
    return MatchedModel(model, classes, mask_classes, foreground=labels.pop() if len(labels) == 1 else 1)


@dataclass(frozen=True)
class ModelJob(CountingJob):
    """Runs a model on the samples as they are, and on each of their draws."""

    model: MatchedModel

    what = "Running the model"
    tolerated = (DataError, RecipeError, OSError)

    def read(self, index: int) -> Sample:
        return self.sampling.dataset.read(index).but(detections=Boxes.of())

    def cost(self) -> ChunkCost:
        return ChunkCost(5e-3, 0.2)

    def counter(self, device: Device) -> SampleCounter:
        return partial(self._count, device)

    @cached_property
    def _groups(self) -> list[list[int]]:
        return recipes.with_one_picture(self.recipes)

    def _count(self, device: Device, given: SampleDraws, tallies: dict[TallyKey, Tally]) -> None:
        for draw in given.draws:
            for numbers in self._groups:
                augment = recipes.without_suppression(self.recipes[numbers[0]])
                result = augment(given.sample, draw=draw, dataset=self.sampling.dataset, device=device)
                output = self._answer(result, given.index)
                for number in numbers:
                    self._score(self.recipes[number], given, draw, result, output, device, tallies["model", number])
        if given.draws.start == 0:
            self._count_before(given, device, tallies[BEFORE])

    def _answer(self, sample: Sample, index: int) -> ModelOutput:
        """Run the model. Of a clip or a volume it sees every frame if it segments, and else the middle one."""
        middle = len(sample.image) // 2
        dataset = self.sampling.dataset
        file = dataset.image_file(index) if isinstance(dataset, FileDataset) else None
        output = self.model(sample.frame(middle).image, file)
        if sample.kind == "image" or output.mask is None:
            return output
        masks: list[Any] = [
            output.mask if at == middle else self.model(each, file).mask for at, each in enumerate(sample.image)
        ]
        return ModelOutput(output.detections, np.stack(masks), output.image_label)

    def _kept(self, recipe: Augmenter, result: Sample, draw: int, device: Device) -> Boxes:
        """Return what suppression leaves of a result's candidates."""
        if not recipe.suppressions:
            if self.model.model.is_final:
                return result.detections
            recipe = USUAL_NMS
        return recipe.suppressed(result, draw, device)

    def _score(
        self,
        recipe: Augmenter,
        given: SampleDraws,
        draw: int,
        result: Sample,
        output: ModelOutput,
        device: Device,
        tally: Tally,
    ) -> None:
        place = Place(given.position, draw)
        scores = {}
        if output.detections is not None:
            result = result.but(detections=output.detections)
            kept = self._kept(recipe, result, draw, device)
            count_kept(result, kept, place, tally)
            count_by_size(result.boxes, kept, place, tally)
            judgement = count_judged(result, given.index, kept, place, tally)
            scores[AP50.name] = average_precision([(result.boxes, judgement)])[1]
        if output.mask is not None and result.mask is not None:
            scores[DICE.name] = _count_dice(result, output.mask, place, tally, "dice")
            if result.kind == "image":
                _count_dice_by_size(result, output.mask, place, tally)
        if output.image_label is not None:
            scores[ACCURACY.name] = _count_class(result, output.image_label, place, tally, "accuracy")
        _keep_score(given, draw, scores, tally)

    def _count_before(self, given: SampleDraws, device: Device, tally: Tally) -> None:
        sample = given.sample
        try:
            output = self._answer(sample, given.index)
        except AugscopeError:  # The model may take only the size that the recipe makes.
            return
        place = Place(given.position)
        scores = {}
        if output.detections is not None:
            kept = self._kept(self.recipes[0], sample.but(detections=output.detections), 0, device)
            judgement = judge(sample.boxes, kept, kept)
            add_matches("ap_before", judgement.scored, wanted_labels(sample.boxes, judgement), place, tally)
            tally.classes |= {label: sample.class_name(label) for label in sample.boxes.labels.tolist()}
            scores[AP50.name] = average_precision([(sample.boxes, judgement)])[1]
        if output.mask is not None and sample.mask is not None:
            scores[DICE.name] = _count_dice(sample, output.mask, place, tally, "dice_before")
        if output.image_label is not None:
            scores[ACCURACY.name] = _count_class(sample, output.image_label, place, tally, "accuracy_before")
        _keep_score(given, 0, scores, tally)


def _keep_score(given: SampleDraws, draw: int, scores: dict[str, float], tally: Tally) -> None:
    for key, value in scores.items():
        if not np.isnan(value):
            tally.scores.append(DrawScore(given.sample.name, given.index, draw, key, value))


def _count_class(sample: Sample, predicted: int, place: Place, tally: Tally, table: str) -> float:
    if not sample.image_labels:
        return np.nan
    wanted = main_classes(sample)
    is_right = predicted in wanted
    tally.table(table).add_draw(place, [None, *map(sample.class_name, wanted)], (1, is_right))
    return float(is_right)


def _count_dice(sample: Sample, predicted: NDArray[Any], place: Place, tally: Tally, table: str) -> float:
    """Count each class's pixels, and return the image's own mean Dice."""
    assert sample.mask is not None
    classes = overlaps(sample.mask, predicted, sample.ignore_label)
    classes.pop(0, None)
    for label, (agreed, missed, extra) in classes.items():
        counts = np.array([2 * agreed + missed + extra, 2 * agreed]) / _PIXELS_A_COUNT
        tally.table(table).add_draw(place, [None, label_name(sample, label)], counts)
    return float(np.mean([overlap.dice for overlap in classes.values()])) if classes else np.nan


def _count_dice_by_size(sample: Sample, predicted: NDArray[Any], place: Place, tally: Tally) -> None:
    assert sample.mask is not None
    counts = np.ones(sample.mask.shape, np.bool_) if sample.ignore_label is None else sample.mask != sample.ignore_label
    for label in sorted({*foreground_shares(sample), *foreground_shares(sample.but(mask=predicted))}):
        for size, both, agreed in _overlaps_by_size(sample.mask == label, (predicted == label) & counts):
            sums = np.array([both, 2 * agreed]) / _PIXELS_A_COUNT
            tally.table(f"dice_{size}").add_draw(place, [None, label_name(sample, label)], sums)


def _overlaps_by_size(truth: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> Iterator[tuple[str, int, int]]:
    """Yield each size with its labelled plus its predicted pixels, and the agreed ones.

    A connected region of either mask has the size of its labelled part, or with none of its predicted part.
    """
    regions, count = ndimage.label(truth | predicted, np.ones((3, 3)))
    labelled, offered, agreed = (
        np.bincount(regions[chosen], minlength=count + 1) for chosen in (truth, predicted, truth & predicted)
    )
    sizes = np.searchsorted(list(SIZES.values()), np.where(labelled > 0, labelled, offered), "right")
    for number, size in enumerate(SIZES):
        if both := int((labelled + offered)[sizes == number].sum()):
            yield size, both, int(agreed[sizes == number].sum())
