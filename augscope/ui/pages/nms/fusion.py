"""What became of a detection in weighted box fusion, and that fusion a box at a time."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import ordered
from augscope.core.findings import counted
from augscope.drawing import palette
from augscope.drawing.layers import detection_layers, detection_outlines, pane_of
from augscope.drawing.scene import Layer, Outlines, Scene
from augscope.ui.pages.nms.reasons import LOSER, WINNER, SuppressionReasons
from augscope.ui.tabs.lesson import StepThrough
from augscope_ops import explain


class FusionReasons(SuppressionReasons):
    """`kept` has the best box of each cluster that is in the result."""

    @cached_property
    def fusion(self) -> explain.Fusion:
        """The operator's own account."""
        return explain.fusion(self.boxes, self.scores, **self.options)

    @property
    def candidates(self) -> NDArray[np.bool_]:
        return self.fusion.clusters != explain.BELOW_THRESHOLD

    def members(self, cluster: int, count: int | None = None) -> NDArray[np.int32]:
        """The boxes of a cluster, in the order that they joined, once `count` boxes have had their turn."""
        done = self.fusion.order[:count]
        return done[self.fusion.clusters[done] == cluster]

    def averaged(self, rows: NDArray[np.int32]) -> NDArray[np.float64]:
        """The fused box of some rows, of shape (1, 4)."""
        sources = self.options["sources"]
        weights = self.scores[rows] * np.asarray(self.options["weights"])[0 if sources is None else sources[rows]]
        return (
            np.average(ordered(self.boxes[rows]), 0, weights, keepdims=True) if weights.any() else self.boxes[rows[:1]]
        )

    def about(self, row: int) -> tuple[str, list[Layer]]:
        cluster, own = int(self.fusion.clusters[row]), self._outlines([row], LOSER)
        if cluster < 0:
            why = "has no area" if cluster == explain.NO_AREA else "is under the score threshold"
            return f"{self.name(row)} {why}, so it never took part.", [own]
        members, score = self.members(cluster), self.fusion.scores[cluster]
        joined = (
            f"joined {self.name(members[0])} at IoU {self.printed(self.fusion.overlaps[row], 3)} > {self.threshold:g}"
        )
        models = len(self.options["weights"])
        text = (
            f"{self.name(row)} {'began a cluster' if row == members[0] else joined}. The cluster has "
            f"{counted(len(members), 'box')}, and is fused to a score of {score:.2f}: their mean"
        )
        text += (
            f" weighted score × {min(len(members), models)} / {sum(self.options['weights']):g}." if models > 1 else "."
        )
        if members[0] not in self.kept:
            text += " Its class's threshold, or the output limit, then dropped it."
        fused = Outlines(self.fusion.boxes[[cluster]], WINNER, "bold", lambda _: f"fused {score:.2f}")
        return text, [self._outlines(members, LOSER, "faint", tagged=False), own, fused]


def fusion_walk(reasons: FusionReasons, result: Any) -> StepThrough:
    """Take a fusion apart. `result` is the detections that the step gave."""
    sample, fusion = reasons.sample, reasons.fusion

    def frame(count: int) -> Scene:
        if count > len(fusion.order):
            pane = pane_of("", sample, detection_layers(sample, result))
            return Scene([pane], remark=f"No box is left to fuse. The result is {counted(len(result), 'box')}.")
        waiting = sample.detections[fusion.order[count:]]
        layers = [detection_outlines(sample, waiting, "faint", palette.WHITE, tagged=False)]
        words = f"{counted(len(waiting), 'box')} from the score threshold up wait, best first."
        if count:
            row = int(fusion.order[count - 1])
            members = reasons.members(fusion.clusters[row], count)
            others = np.setdiff1d(fusion.clusters[fusion.order[:count]], fusion.clusters[row])
            before = [reasons.averaged(reasons.members(cluster, count)) for cluster in others]
            layers += [
                Outlines(np.vstack([np.zeros((0, 4)), *before]), palette.CYAN),
                detection_outlines(sample, sample.detections[[row]], "plain", LOSER),
                Outlines(reasons.averaged(members), WINNER, "bold"),
            ]
            overlap = f"IoU {reasons.printed(fusion.overlaps[row], 2)} > {reasons.threshold:g}"
            fate = f"joins a cluster ({overlap}), whose box is now the weighted mean of {len(members):,}"
            fate = (
                fate if len(members) > 1 else f"overlaps no cluster by more than {reasons.threshold:g}, and begins one"
            )
            words = f"{reasons.name(row)} {fate}. Left: {len(waiting):,}."
        legend = [
            (LOSER, "its turn"),
            (WINNER, "its cluster"),
            (palette.CYAN, "other clusters"),
            (palette.WHITE, "waiting"),
        ]
        return Scene([pane_of("", sample, layers)], legend=legend, remark=words)

    return StepThrough(len(fusion.order) + 2, frame)


def fusion_explanation(reasons: FusionReasons) -> list[str]:
    """The rule, with its numbers filled in."""
    among = " of its class" if reasons.options["labels"] is not None else ""
    models, weight = len(reasons.options["weights"]), sum(reasons.options["weights"])
    return [
        f"Take the boxes by falling score $s$, times their model's weight. Each box $b$ joins the cluster{among} whose "
        rf"fused box it overlaps most, if that $\text{{IoU}} > {reasons.threshold:g}$. For a cluster of $n$ boxes:",
        rf"$\displaystyle \text{{box}} = \frac{{\sum s \, b}}{{\sum s}} \qquad "
        rf"\text{{score}} = \frac{{\sum s}}{{n}} \cdot \frac{{\min(n, {models})}}{{{weight:g}}}$",
        "A box that few models found is marked down. Weak boxes pull the mean down too, so raise the score threshold "
        "for raw candidates.",
    ]
