"""Telling predicted masks that are numbered otherwise than the labels from those of a weak model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from augscope.core.findings import Finding, FindingKind, some

PixelPairs = Counter[tuple[int, int]]
"""How many pixels have each pair of a true label and a predicted one."""

CLASS_NUMBERS = FindingKind(
    "class_numbers",
    "predicted masks number their classes otherwise than the labels",
    cause="Number them alike, and compare again.",
)
NUMBERED_BY_OBJECT = FindingKind(
    "numbered_by_object",
    "masks give each object its own number, so scores by class mean nothing",
    cause="Go by the score of all as one foreground, or save masks with a number for each class.",
)

_CITYSCAPES_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
"""The label id of each of Cityscapes' train ids."""

_GOOD_DICE = 0.5
_POOR_DICE = 0.15
_MOST_CLASSES = 255


def _dice(pairs: PixelPairs) -> dict[tuple[int, int], float]:
    """Return the Dice of each true label with each predicted one that it meets."""
    labelled, predicted = Counter[int](), Counter[int]()
    for (truth, guess), count in pairs.items():
        labelled[truth] += count
        predicted[guess] += count
    return {(truth, guess): 2 * count / (labelled[truth] + predicted[guess]) for (truth, guess), count in pairs.items()}


def _mean_best(dice: Mapping[tuple[int, int], float]) -> float:
    """Return the mean Dice of the true labels but 0, if each is taken with the predicted one that fits it best."""
    best: dict[int, float] = {}
    for (truth, guess), value in dice.items():
        if truth:
            best[truth] = max(best.get(truth, 0), value if guess else 0)
    return sum(best.values()) / len(best) if best else 0.0


class _ObjectNumbers:
    """Gathers whether one side's masks count their labels from 1 in each image, as objects are counted."""

    def __init__(self) -> None:
        self.labels = set[int]()
        self.counts: list[int] = []
        self._in_a_row = 0

    def add(self, labels: set[int]) -> None:
        if labels:
            self.labels |= labels
            self.counts.append(len(labels))
            self._in_a_row += len(labels) >= 0.9 * max(labels)

    @property
    def are_counted(self) -> bool:
        """Whether the numbers could be those of objects."""
        is_in_a_row = self._in_a_row >= 0.8 * len(self.counts)
        is_never_repeated = len(self.labels) == sum(self.counts) and len(self.counts) > 1
        has_several = sum(self.counts) >= 2 * len(self.counts) > 0
        return has_several and (is_in_a_row or is_never_repeated or len(self.labels) > _MOST_CLASSES)

    @property
    def are_unlike_classes(self) -> bool:
        """Whether they are also too many, or too uneven, for classes that happen to be in every image."""
        return self.are_counted and max(self.counts) >= (4 if len(set(self.counts)) > 1 else 6)


class NumberingEvidence:
    """Gathers the images of a comparison, and then names a mix-up of their numbers, if there is one."""

    def __init__(self) -> None:
        self._pairs = PixelPairs()
        self._labelled = _ObjectNumbers()
        self._predicted = _ObjectNumbers()
        self._best_in_each_image: list[float] = []

    def add(self, pairs: PixelPairs) -> None:
        """Take one image."""
        self._pairs.update(pairs)
        labelled = {truth for truth, _ in pairs} - {0}
        self._labelled.add(labelled)
        self._predicted.add({guess for _, guess in pairs} - {0})
        if labelled:
            self._best_in_each_image.append(_mean_best(_dice(pairs)))

    def finding(self, *, are_named: bool, foreground_dice: float) -> Finding | None:
        """Name the mix-up. Labels that `are_named` are classes, and never objects."""
        labelled, predicted = self._labelled.labels, self._predicted.labels
        if not labelled:
            return None
        dice = _dice(self._pairs)
        now = _mean_dice(dice, labelled, {label: label for label in labelled})
        for finding in self._by_object(dice, now, are_named, foreground_dice):
            return finding
        if mix_up := _renumbered(dice, labelled, now) or _exchanged(dice, labelled, now):
            return mix_up
        # Where the labels know only a foreground, the predictions may have found it under other numbers.
        is_split_up = len(labelled) == 1 and foreground_dice >= _GOOD_DICE and now <= 0.75 * foreground_dice
        if predicted and (labelled.isdisjoint(predicted) or is_split_up):
            ours, theirs = some(sorted(labelled), 5), some(sorted(predicted), 5)
            return CLASS_NUMBERS(f"The labels have the class numbers {ours}, and the predictions {theirs}.")
        return None

    def _by_object(
        self, dice: Mapping[tuple[int, int], float], now: float, are_named: bool, foreground_dice: float
    ) -> Iterator[Finding]:
        labelled, predicted = self._labelled, self._predicted
        ending = f"so scores by class mean nothing. All objects as one foreground have a Dice of {foreground_dice:.2f}."
        apart = sum(self._best_in_each_image) / len(self._best_in_each_image)
        # Objects match in each image, and yet no one renumbering serves all images.
        is_shuffled = apart >= max(0.4, _mean_best(dice) + 0.15)
        if len(labelled.counts) == 1 and labelled.are_unlike_classes:
            is_shuffled = apart >= max(0.4, now + 0.3)
        is_foreground_good = foreground_dice >= _GOOD_DICE and now <= 0.75 * foreground_dice
        has_far_more = predicted.are_unlike_classes and len(predicted.labels) > 2 * len(labelled.labels)
        are_classes = are_named or (is_foreground_good and has_far_more and not labelled.are_unlike_classes)
        if is_shuffled and labelled.are_counted and predicted.are_counted and not are_classes:
            yield NUMBERED_BY_OBJECT(f"The labels and the predictions give each object its own number, {ending}")
        if not is_foreground_good:
            return
        if has_far_more or (predicted.are_unlike_classes and is_shuffled):
            yield NUMBERED_BY_OBJECT(f"The predictions give each object its own number, unlike the labels, {ending}")
        if labelled.are_unlike_classes and len(labelled.labels) > 2 * len(predicted.labels) and not are_named:
            yield NUMBERED_BY_OBJECT(f"The labels give each object its own number, unlike the predictions, {ending}")


def _mean_dice(dice: Mapping[tuple[int, int], float], labelled: Collection[int], meant: Mapping[int, int]) -> float:
    """Return the mean Dice of the true labels that `meant` gives a predicted number."""
    values = [dice.get((label, meant[label]), 0) for label in labelled if label in meant]
    return sum(values) / len(values) if values else 0.0


def _usual_mix_ups(labelled: set[int]) -> Iterator[tuple[str, dict[int, int]]]:
    """Yield each with the number that the predictions would then have for each label."""
    train_ids = {label: train_id for train_id, label in enumerate(_CITYSCAPES_IDS)}
    yield "numbered one less than the labels", {label: label - 1 for label in labelled}
    yield "numbered one more than the labels", {label: label + 1 for label in labelled}
    yield "in Cityscapes' train ids, and the labels in its label ids", train_ids
    yield "in Cityscapes' label ids, and the labels in its train ids", dict(enumerate(_CITYSCAPES_IDS))
    for first in (1, 0):
        places = {label: place for place, label in enumerate(sorted(labelled), first)}
        yield f"numbered in a row from {first}, as train ids are, and the labels are not", places


def _renumbered(dice: Mapping[tuple[int, int], float], labelled: set[int], now: float) -> Finding | None:
    """Look for one of the usual mix-ups, under which several classes agree far better."""

    def total(mix_up: tuple[str, dict[int, int]]) -> float:
        return sum(dice.get(pair, 0) for pair in mix_up[1].items() if pair[0] in labelled)

    how, meant = max(_usual_mix_ups(labelled), key=total)
    mended = [
        label
        for label in labelled & meant.keys()
        if dice.get((label, meant[label]), 0) > max(2 * dice.get((label, label), 0), _POOR_DICE)
    ]
    then = _mean_dice(dice, labelled, meant)
    if len(mended) < 2 or then < 2 * now + 0.1 or then < 0.7 * _mean_best(dice):
        return None
    return _numbers_finding(f"The predictions are {how}.", {label: meant[label] for label in mended}, now, then)


def _exchanged(dice: Mapping[tuple[int, int], float], labelled: set[int], now: float) -> Finding | None:
    """Look for classes that fit another number well and their own hardly at all.

    A model that takes one class for another does that too, so they must have changed places, or be most of the classes.
    """
    moved = {
        truth: guess
        for (truth, guess), value in dice.items()
        if value > _GOOD_DICE and dice.get((truth, truth), 0) < _POOR_DICE and dice.get((guess, guess), 0) < _POOR_DICE
    }
    if len(moved) < 2 or len(set(moved.values())) < len(moved):
        return None
    if set(moved.values()) != moved.keys() and 2 * len(moved) <= len(labelled):
        return None
    then = _mean_dice(dice, labelled, {label: moved.get(label, label) for label in labelled})
    return _numbers_finding("The predictions' classes are numbered otherwise than the labels'.", moved, now, then)


def _numbers_finding(said: str, moved: Mapping[int, int], now: float, then: float) -> Finding:
    pairs = sorted(moved.items())
    examples = some([f"{truth} as {guess}" for truth, guess in pairs], 4)
    message = f"{said} They give {examples}; with that undone, the mean Dice would be {then:.2f} and not {now:.2f}."
    predicted_as = {str(truth): guess for truth, guess in pairs}
    return CLASS_NUMBERS(message, facts={"predicted_as": predicted_as, "mean_dice_if_undone": then})
