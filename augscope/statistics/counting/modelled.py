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
from augscope.core.metrics import Metric
from augscope.core.sample import Sample
from augscope.formats import FileDataset
from augscope.interop.detectors import Detector, MatchedModel, ModelOutput
from augscope.recipe import Augmenter, Recipe
from augscope.statistics import recipes
from augscope.statistics.counting.detections import (
    add_matches,
    count_by_size,
    count_judged,
    count_kept,
    wanted_labels,
)
from augscope.statistics.counting.rendered import foreground_shares, label_name, main_classes
from augscope.statistics.counting.running import (
    BEFORE,
    ChunkCost,
    CountingJob,
    SampleCounter,
    SampleDraws,
    Sampling,
    TallyKey,
)
from augscope.statistics.counting.tally import Place, Tally
from augscope.statistics.counting.worst import DrawScore
from augscope.statistics.metrics import ACCURACY, AP50, DICE, SIZES
from augscope.statistics.scoring.matching import Judgement, judge
from augscope.statistics.scoring.precision import Precision
from augscope.statistics.segmentation import overlaps

USUAL_NMS = Recipe(steps=[{"op": "nms", "iou_threshold": 0.7, "max_output_size": 300}])
"""What raw candidates go through where the recipe has no ``nms`` step. Ultralytics validates with these values."""

_PIXELS_A_COUNT = 1024
"""Dice is summed in units of so many pixels, so that the sums of a large dataset stay within 64 bits."""

_SAMPLES_FOR_NAMES = 8

ClassScores = dict[str, float]
"""A model's score on one image, for each class that has one there."""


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
            scores[AP50] = _own_ap50(result, count_judged(result, given.index, kept, place, tally))
        if output.mask is not None and result.mask is not None and result.kind == "image":
            _count_dice_by_size(result, output.mask, place, tally)
        _keep_scores(given, draw, scores | _count_mask_and_class(result, output, place, tally), tally)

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
            scores[AP50] = _own_ap50(sample, judgement)
        _keep_scores(given, 0, scores | _count_mask_and_class(sample, output, place, tally, "_before"), tally)


def _keep_scores(given: SampleDraws, draw: int, scores: dict[Metric, ClassScores], tally: Tally) -> None:
    for metric, values in scores.items():
        if values:
            for name, value in [(None, float(np.mean(list(values.values())))), *values.items()]:
                tally.scores.append(DrawScore(given.sample.name, given.index, draw, metric.name, value, name))


def _own_ap50(sample: Sample, judgement: Judgement) -> ClassScores:
    precision = Precision.of_one_pass(judgement.scored, wanted_labels(sample.boxes, judgement))
    names = map(sample.class_name, precision.labels.tolist())
    return dict(zip(names, precision.scores[0, :, -1, 1].tolist(), strict=True))


def _count_mask_and_class(
    sample: Sample, output: ModelOutput, place: Place, tally: Tally, suffix: str = ""
) -> dict[Metric, ClassScores]:
    """Count the Dice and the accuracy of an answer, and return the image's own. `suffix` ends the tables' names."""
    scores: dict[Metric, ClassScores] = {DICE: {}, ACCURACY: {}}
    if output.mask is not None and sample.mask is not None:
        for label, overlap in overlaps(sample.mask, output.mask, sample.ignore_label).items():
            if label:
                name = label_name(sample, label)
                counts = np.array([sum(overlap) + overlap.agreed, 2 * overlap.agreed]) / _PIXELS_A_COUNT
                tally.table(f"dice{suffix}").add_draw(place, [None, name], counts)
                scores[DICE][name] = overlap.dice
    if output.image_label is not None and sample.image_labels:
        wanted = main_classes(sample)
        is_right = float(output.image_label in wanted)
        scores[ACCURACY] = dict.fromkeys(map(sample.class_name, wanted), is_right)
        tally.table(f"accuracy{suffix}").add_draw(place, [None, *scores[ACCURACY]], (1, is_right))
    return scores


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
