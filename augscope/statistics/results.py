"""The statistics of one recipe on one dataset, with their verdict."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from augscope.core.errors import AugscopeError
from augscope.core.findings import Finding
from augscope.core.progress import as_progress
from augscope.core.sample import Sample
from augscope.interop.loaders import is_loader
from augscope.interop.pipelines import as_recipe
from augscope.recipe import Augmenter
from augscope.statistics import tables
from augscope.statistics.intervals import SCOPES
from augscope.statistics.loaders import measure_loader
from augscope.statistics.measurements import GroupEstimate, Histogram
from augscope.statistics.measuring import MeasureOptions, RecipeMeasurements, measure_all
from augscope.statistics.metrics import KEPT, PIXEL_VALUES
from augscope.statistics.verdicts.harms import Harm, harms_of
from augscope.statistics.verdicts.remedies import Remedy, remedy_for
from augscope.statistics.verdicts.sentences import harm_sentence, verdict_of

if TYPE_CHECKING:
    import pandas as pd

_ALWAYS = ("objects_per_image", "median_size")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Statistics(RecipeMeasurements):
    """What a recipe does to a dataset's labels and pixels. Make it with `measure`.

    What needs more than the labels is worked out when it is first asked for: the metrics of pixels and masks, and the
    `remedy`. `complete` does that at once, and reports its progress.
    """

    _remedies: dict[Harm, Remedy | None] = field(default_factory=dict)

    @classmethod
    def of(cls, found: RecipeMeasurements) -> Self:
        """Add a verdict to measurements."""
        return cls(**{each.name: getattr(found, each.name) for each in fields(found)})

    def complete(self, progress: Callable[..., object] | None = None) -> Self:
        """Render what is to be rendered, and look for a remedy. Whatever `progress` raises ends that."""
        report = as_progress(progress)
        self.render(report)
        for harm in self.harms[:1]:
            if harm not in self._remedies:
                self._remedies[harm] = remedy_for(harm, self, report)
        return self

    @cached_property
    def harms(self) -> list[Harm]:
        """The ways in which a class is harmed enough to matter, the most severe first."""
        return [harm for harm in harms_of(self) if harm.matters]

    @property
    def remedy(self) -> Remedy | None:
        """The change of one parameter that relieves the first of the `harms`, if one was found."""
        return next(iter(self.complete()._remedies.values()), None)

    @property
    def verdict(self) -> str:
        """At most three sentences on what matters and what to change."""
        return verdict_of(self, [finding.message for finding in self._on_harms(self.remedy)])

    @property
    def findings(self) -> list[Finding]:
        """The harms, the notices and the samples that are left out."""
        return [*self._on_harms(self.remedy), *self.remarks]

    def _on_harms(self, remedy: Remedy | None) -> list[Finding]:
        found = []
        for harm in self.harms:
            facts = {}
            if remedy is not None and self.recipe is not None:
                name = remedy.axis.title(self.recipe)
                facts["change"] = {"name": name, "setting": remedy.setting, "value": _plain(remedy.value)}
            found.append(harm.finding(harm_sentence(harm, self, remedy), **facts))
            remedy = None
        return found

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope stats --json`` prints."""
        findings = [finding.to_dict() for finding in self.findings]
        return {"verdict": self.verdict, **self.to_row(), "findings": findings}

    def to_row(self) -> dict[str, Any]:
        """Return what a sweep gives for each setting: all but the verdict and its remedy."""
        values = {metric.key: self[metric.key] for metric in self.metrics}
        values |= {key: self[key] for key in _ALWAYS if not math.isnan(self[key])}
        report: dict[str, Any] = {"samples": self.samples, "draws": self.draws, "objects": self.objects}
        report |= {"lost": 0.0, "fallback": 0.0} if self.recipe is not None else {}
        if not math.isnan(self[KEPT.key]):
            report |= {"detections": self.detections, "ap": None, "ap50": None}
        report |= dict.fromkeys(_ALWAYS) | values
        if self.model is not None:
            score = self.score
            report["model"] = {"name": self.model, "draws": self.draws_behind(score.key)[1] if score else 0}
        measured = [metric for metric in PIXEL_VALUES if metric.before and metric.key in values]
        if measured:
            report["pixels"] = {metric.name: values[metric.key] for metric in measured}
            report["pixels_before"] = {metric.name: values.get(f"{metric.name}_before") for metric in measured}
        return report | {
            "intervals": {key: {over: self.estimate(key, over).ends for over in SCOPES} for key in values},
            "by_size": _nested(self._split("size")),
            "by_class": self._by_class(),
            "hit_rates": {rate.name: {"pixels": rate.pixels, **rate.estimate.to_dict()} for rate in self.hit_rates()},
            "histograms": {key: _listed(histogram) for key, histogram in self.histograms.items()},
            "sizes": dict(zip(("before", "after"), map(_listed, self.sizes()), strict=True)),
            "worst": [
                {"sample": one.name, "draw": one.draw, one.key: one.value}
                for draws in tables.worst_lists(self)
                for one in draws
            ],
            "notices": self.notices,
            "failures": [{"sample": name, "message": message} for name, message in self.failures],
            "findings": [finding.to_dict() for finding in (*self._on_harms(None), *self.remarks)],
        }

    def _by_class(self) -> dict[str, dict[str, Any]]:
        classes = _nested({key: parts for key, parts in self._split("class").items() if key != "hit"})
        for name, values in classes.items():
            if images := self.images_of(name):
                values["images"] = images
        return classes

    def _split(self, by: str) -> dict[str, list[GroupEstimate]]:
        if by == "class":
            return {metric.key: self.by_class(metric.key) for metric in self.class_metrics}
        return {metric.key: self.by_size(metric.key) for metric in self.metrics if self.is_split_by_size(metric)}

    def to_pandas(self, by: Literal["class", "size"] | None = None) -> pd.DataFrame:
        """Return a row for each metric, with its interval; or a row for each class or size, and a column a metric."""
        import pandas as pd

        if by is None:
            estimates = [(metric, self.estimate(metric.key)) for metric in self.metrics]
            rows = [(metric.key, each.value, each.low, each.high, metric.unit.words) for metric, each in estimates]
            return pd.DataFrame(rows, columns=["metric", "value", "low", "high", "unit"]).set_index("metric")
        if by not in ("class", "size"):
            raise AugscopeError(f"by must be class or size, got {by!r}")
        table: dict[str, dict[str, float]] = {}
        for key, parts in self._split(by).items():
            for part in parts:
                table.setdefault(part.name, {"objects": part.objects})[key] = part.estimate.value
        return pd.DataFrame.from_dict(table, orient="index").rename_axis(by)

    def __repr__(self) -> str:
        return "\n".join(tables.summary_lines(self, self.verdict))


def _plain(value: float) -> float | None:
    return None if math.isnan(value) else value


def _listed(histogram: Histogram) -> dict[str, list[float]]:
    return {"edges": histogram.edges.tolist(), "counts": histogram.counts.tolist()}


def _nested(split: dict[str, list[GroupEstimate]]) -> dict[str, dict[str, Any]]:
    nested: dict[str, dict[str, Any]] = {}
    for key, parts in split.items():
        for part in parts:
            nested.setdefault(part.name, {"objects": part.objects})[key] = part.estimate.to_dict()
    return nested


def measure(
    recipe: Any,
    dataset: Sequence[Sample],
    *,
    split: str | None = None,
    returns: str | None = None,
    **options: Unpack[MeasureOptions],
) -> Statistics:
    """Find out what a recipe does to a dataset. The metrics of labels need no image to be decoded.

    Parameters
    ----------
    recipe : Recipe, or a pipeline or a loader as `augscope.audit` takes one
        A pipeline is run on the images, which are decoded for it. A loader reads its own files, and up to 2,000 of
        its results are compared with the dataset.
    dataset : sequence of Sample
    split : "train", "val" or "test", optional
        Which of a loader's splits to run. The default is that for training.
    returns : "xyxy", "xywh", "cxcywh", "xyxyn" or "cxcywhn", optional
        How a loader writes its boxes.
    draws : int, optional
        Draws 0 to ``draws - 1`` of each sample are counted. By default that is 100, of which a model sees 4. A
        loader is run for that many epochs.
    indices : iterable of int, optional
        Count only these samples. Partners still come from the whole dataset.
    model : path of an ONNX file, "FILE.py:NAME", or a function of an image, optional
        It is run on each augmented image, and scored against that image's labels.
    device : Device, "cpu", "gpu" or "auto", default "cpu"
    workers : int or None, default 1
        Local processes. None takes all cores if the work is long enough to repay starting them.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    progress : callable, optional
        Called with (done, total, what) several times a second. Whatever it raises ends the run.

    Returns
    -------
    Statistics
        The same for any device, workers and cluster. A sample that cannot be read, or that does not suit the recipe,
        is listed in its `failures`; if that is every sample, a DataError is raised.
    """
    if not isinstance(recipe, Augmenter) and is_loader(recipe):
        if options.get("model") is not None:
            raise AugscopeError("A model is scored on a recipe's or a pipeline's results, and not on a loader's.")
        found = measure_loader(
            recipe,
            dataset,
            split=split,
            returns=returns,
            epochs=options.get("draws"),
            indices=options.get("indices"),
            progress=as_progress(options.get("progress")),
        )
        return Statistics.of(found)
    if returns is not None:
        raise AugscopeError("returns says how a loader writes its boxes, and this is no loader.")
    if split is not None:
        raise AugscopeError("split names one of a loader's splits. For a recipe, pass dataset.only(split).")
    return Statistics.of(measure_all([as_recipe(recipe)], dataset, **options)[0])
