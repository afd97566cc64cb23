"""Why a detection was kept or suppressed, in words and in outlines."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import area, clip, ordered
from augscope.core.sample import Sample
from augscope.drawing import palette
from augscope.drawing.layers import detection_name, detection_outlines
from augscope.drawing.numbers import rounded
from augscope.drawing.scene import Layer, Outlines, Style
from augscope.steps import Nms
from augscope.steps.overlaps import corners_of, has_corners
from augscope_ops import explain

WINNER, LOSER, SHARED = palette.YELLOW, palette.RED, palette.WHITE
_MEASURES = {"iou": "IoU", "diou": "DIoU", "ios": "IoS"}


@dataclass(frozen=True, eq=False)
class SuppressionReasons:
    """One suppression, for asking about its boxes. `options` are the keywords that the operator was given."""

    sample: Sample
    kept: NDArray[np.int32]
    boxes: NDArray[Any]
    scores: NDArray[Any]
    options: dict[str, Any]
    matrix: NDArray[Any] | None = None
    floors: NDArray[Any] | None = None
    """Each box's own score threshold."""

    @classmethod
    def of_step(cls, step: Nms, choice: dict[str, Any], sample: Sample, kept: NDArray[np.int32]) -> SuppressionReasons:
        """Ask about a draw of the step."""
        given = step.operator_input(sample.detections, choice, sample.classes, sample.detection_sources)
        floors = step.thresholds(sample.detections.labels, choice["score_threshold"], sample.classes)
        return cls(sample, kept, *given, floors=floors)

    @property
    def is_soft(self) -> bool:
        """Whether scores decay, instead of boxes being dropped at once."""
        return "method" in self.options and (self.options["method"] == "linear" or self.options["soft_nms_sigma"] > 0)

    @property
    def measure(self) -> str:
        """What the overlap is called."""
        return "overlap" if self.matrix is not None else _MEASURES[self.options.get("metric", "iou")]

    @property
    def threshold(self) -> float:
        """The overlap above which a box is suppressed or lowered."""
        if self.matrix is not None:
            return self.options["overlap_threshold"]
        return 0 if self.is_soft and self.options["method"] == "gaussian" else self.options["iou_threshold"]

    def overlaps(self, rows: Any, winners: Any) -> NDArray[Any]:
        """The numbers that the operator compared, of shape (rows, winners); 0 between classes that are kept apart."""
        if self.matrix is not None:
            return self.matrix[np.ix_(rows, winners)]
        found, labels = self._compared(rows, winners), self.options["labels"]
        return found if labels is None else np.where(labels[rows, None] == labels[winners], found, 0)

    def _compared(self, rows: Any, winners: Any) -> NDArray[Any]:
        return explain.box_overlaps(self.boxes[rows], self.boxes[winners], metric=self.options.get("metric", "iou"))

    @cached_property
    def suppressors(self) -> NDArray[np.int32]:
        """For hard suppression, each box's fate as `explain.suppressors` gives it."""
        if self.matrix is not None:
            return explain.matrix_suppressors(self.matrix, self.scores, **self.options)
        hard = {name: value for name, value in self.options.items() if name not in ("method", "soft_nms_sigma")}
        return explain.suppressors(self.boxes, self.scores, **hard)

    def scores_after(self, count: int) -> NDArray[np.float32]:
        """For soft suppression, every box's score once the first `count` have been kept."""
        decay = {name: self.options[name] for name in ("soft_nms_sigma", "method", "iou_threshold", "labels")}
        return explain.decayed_scores(self.boxes, self.scores, self.kept[:count], **decay)

    def passing(self, scores: NDArray[Any]) -> NDArray[np.bool_]:
        """Which boxes would pass their score threshold with these scores."""
        return scores > (np.float32(self.options["score_threshold"]) if self.floors is None else self.floors)

    @property
    def candidates(self) -> NDArray[np.bool_]:
        """Which boxes pass it from the start."""
        return self.passing(self.scores)

    def printed(self, overlap: float, decimals: int) -> str:
        """Write an overlap that is above the threshold so that it reads as above it."""
        return rounded(overlap, lambda shown: shown > float(f"{self.threshold:g}"), decimals)

    def _shared(self, row: int, winner: int, overlap: float) -> tuple[str, list[Layer]]:
        """What two detections have in common, in words and drawn."""
        pair = ordered(self.sample.detections.xyxy[[row, winner]])
        return self._in_pixels(pair, overlap), [Outlines(clip(pair[:1], pair[1]), SHARED, "filled")]

    def _in_pixels(self, pair: NDArray[np.float64], overlap: float) -> str:
        """Say which two areas an overlap is the ratio of. A matrix's numbers have none."""
        if self.matrix is not None:
            return ""
        common, areas = area(clip(pair[:1], pair[1])).item(), area(pair)
        whole = areas.min() if self.measure == "IoS" else areas.sum() - common
        of = "of the smaller box" if self.measure == "IoS" else "that they cover"
        text = f"{shared_pixels(common, whole)} {of}"
        if self.measure != "DIoU":
            return f"{text}."
        iou = round(common / whole, 3) if whole else 0
        return (
            f"{text}: an IoU of {iou:.3f}, less {iou - round(overlap, 3):.3f} for the distance between their centres."
        )

    def name(self, row: int) -> str:
        """Call a box by its class and first score."""
        return detection_name(self.sample, self.sample.detections, row)

    def about(self, row: int) -> tuple[str, list[Layer]]:
        """Explain one box: what suppressed it, or all that it suppressed."""
        return self._about_kept(row) if row in self.kept else self._about_dropped(row)

    def shapes(self, rows: Any, colour: str | None = None, style: Style = "plain") -> list[Layer]:
        """Draw what is compared of some detections, where that is not their box."""
        return []

    def picked(self, rows: NDArray[np.intp], x: float, y: float, reach: float) -> int | None:
        """Return which of `rows` a click means: the one whose outline it is on, or else the smallest around it.

        Among many outlines, a kept one is the likelier aim. `reach` is the size of a screen pixel.
        """
        found, is_kept = self.sample.detections[rows], np.isin(rows, self.kept)
        boxes = ordered(found.xyxy)
        outside = np.maximum(boxes[:, :2] - (x, y), (x, y) - boxes[:, 2:]).max(1)
        for at in np.flatnonzero(has_corners(found) & (outside < 5 * reach)).tolist():
            outside[at] = -cv2.pointPolygonTest(corners_of(found[[at]])[0].astype(np.float32), (x, y), True)
        distance = np.nan_to_num(np.abs(outside) / reach, nan=np.inf) - 2 * is_kept
        if len(rows) and distance.min() < 3:
            return int(rows[distance.argmin()])
        around = np.flatnonzero(outside < 0)
        return int(rows[around[np.lexsort((area(boxes[around]), ~is_kept[around]))[0]]]) if len(around) else None

    def _outlines(self, rows: Any, colour: str, style: Style = "bold", *, tagged: bool = True) -> Outlines:
        return detection_outlines(self.sample, self.sample.detections[rows], style, colour, tagged=tagged)

    def _about_kept(self, row: int) -> tuple[str, list[Layer]]:
        if self.is_soft:
            rank = int(np.flatnonzero(self.kept == row)[0])
            before, after = self.scores_after(rank), self.scores_after(rank + 1)
            victims = np.flatnonzero((after < before) & self.passing(before))
            text = f"{self.name(row)} is kept with a score of {after[row]:.2f}, and lowered {len(victims):,} others."
        else:
            victims = np.flatnonzero(self.suppressors == row)
            text = (
                f"{self.name(row)} is kept, and suppressed {len(victims):,} {'box' if len(victims) == 1 else 'boxes'}."
            )
        shapes = [*self.shapes(victims, LOSER), *self.shapes([row], WINNER, "bold")]
        return text, [self._outlines(victims, LOSER, "plain", tagged=False), self._outlines([row], WINNER), *shapes]

    def _about_dropped(self, row: int) -> tuple[str, list[Layer]]:
        layers: list[Layer] = [self._outlines([row], LOSER)]
        if not self.candidates[row]:
            return f"{self.name(row)} is not above the score threshold, so it never took part.", layers
        if self.is_soft:
            finals = self.scores_after(len(self.kept))
            final, fell = finals[row], not self.passing(finals)[row]
            winner = int(self.kept[self.overlaps([row], self.kept).argmax()]) if fell else explain.OVER_LIMIT
        else:
            winner = int(self.suppressors[row])
        if winner < 0:
            return f"{self.name(row)} was not suppressed: the output limit was reached before its turn.", layers
        overlap = self.overlaps([row], [winner]).item()
        if self.is_soft:
            text = f"{self.name(row)} decayed to {final:.3f}, most of all under {self.name(winner)}: IoU {overlap:.3f}."
        else:
            reason = f"{self.measure} {self.printed(overlap, 3)} > {self.threshold:g}"
            text = f"{self.name(row)} was suppressed by {self.name(winner)}: {reason}."
        words, shared = self._shared(row, winner, overlap)
        shapes = [*self.shapes([winner], WINNER, "bold"), *self.shapes([row], LOSER, "bold")]
        return text + words, [*shared, self._outlines([winner], WINNER), *layers, *shapes]


def shared_pixels(common: float, whole: float) -> str:
    """Begin the sentence that gives an overlap as two areas."""
    digits = 0 if whole >= 5000 else 2 if whole >= 50 else 6
    return f" They share {common:,.{digits}f} of the {whole:,.{digits}f} pixels"
