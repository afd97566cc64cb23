"""Statistics, sweeps and comparisons as short tables of text, and as pandas' tables."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from augscope.core.errors import AugscopeError
from augscope.core.findings import counted
from augscope.statistics.metrics import METRICS, OBJECT_COLUMNS, Metric

if TYPE_CHECKING:
    import pandas as pd

    from augscope.statistics.comparing import Comparison
    from augscope.statistics.results import Statistics
    from augscope.statistics.sweeps import Sweep

_MOST_CLASSES = 15
_MOST_DRAWS = 5
_MOST_SETTINGS = 25
_MOST_METRICS = 6
_TELLING = ("ap", "f1", "hit", "contains", "lost", "keypoints_lost", "objects_per_image", "median_size", "under_32")
"""The metrics that a short table shows first."""


def _table(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _scope(found: Statistics) -> Iterator[str]:
    each = f"{counted(found.draws, 'draw')} each" if found.random else "nothing random"
    yield f"{counted(found.samples, 'sample')} with {counted(found.objects, 'object')}, {each}."
    yield from found.notices
    if found.failures:
        yield f"{counted(len(found.failures), 'sample')} could not be measured."


def summary_lines(found: Statistics) -> Iterator[str]:
    """Yield what was counted, and a line for each metric."""
    yield from _scope(found)
    scope = "more draws on these images" if found.over == "draws" else "other images like these"
    yield f"In brackets: the 95% interval for {scope}."
    yield from _table(
        [metric.caption, metric.text(found.estimate(metric.key)), metric.unit] for metric in found.metrics
    )


def report_lines(found: Statistics) -> Iterator[str]:
    """Yield the summary, and then the sizes, the commonest classes and the worst draws."""
    yield from summary_lines(found)
    keys = [metric.key for metric in found.metrics]
    if "kept" in keys:
        yield from ("", f"Detections kept in all: {found.detections:,.0f}")
    splits = [
        ("Size", found.by_size, ("lost", "cut", "whole")),
        ("Class", found.by_class, ("lost", "cut", "whole", "ap")),
        ("Class", found.by_class, ("objects_per_image", "median_size_before", "median_size", "under_32")),
    ]
    for heading, split, wanted in splits:
        columns = {key: {part.name: part for part in split(key)} for key in wanted if key in keys}
        parts = list(next(iter(columns.values()), {}).values())
        rows = [
            [part.name, f"{part.objects:,}"]
            + [
                METRICS[key].text(named[part.name].estimate) if part.name in named else "–"
                for key, named in columns.items()
            ]
            for part in parts[:_MOST_CLASSES]
        ]
        if rows:
            yield from _table([[heading, "Objects", *(METRICS[key].caption for key in columns)], *rows])
        if len(parts) > len(rows):
            yield f"and {len(parts) - len(rows):,} more, which --json lists"
    if rates := found.hit_rates()[:_MOST_CLASSES]:
        rows = [[rate.name, f"{rate.pixels:.1%}", METRICS["hit"].text(rate.estimate)] for rate in rates]
        yield from _table([["Mask label", "Of the pixels", "Of the draws"], *rows])
    if worst := found.worst()[:_MOST_DRAWS]:
        yield from _table([["Worst draws", "Draw", ""], *([one.name, str(one.draw), one.text] for one in worst)])


def sweep_lines(
    found: Sweep, name: str | None = None, metrics: Sequence[Metric] = (), most: int | None = _MOST_SETTINGS
) -> Iterator[str]:
    """Yield a line for each of `most` settings, with those metrics, or else a few that differ; for one class or all."""
    every, known = list(found.points.values()), found.metrics_of(name)
    texts = {metric: [metric.text(each[metric.key]) for each in every] for metric in metrics or known}
    shown = metrics or sorted(texts, key=lambda metric: (len(set(texts[metric])) == 1, _rank(metric)))[:_MOST_METRICS]
    rows = [
        [*map(_setting, found.values_at(point)), *(texts[metric][row] for metric in shown)]
        for row, point in enumerate(found.points)
    ]
    headings = [*(axis.caption(found.recipe) for axis in found.axes), *(metric.caption for metric in shown)]
    yield from _scope(every[0])
    yield from _table([headings, *rows[:most]])
    if most and len(rows) > most:
        yield f"and {len(rows) - most:,} more, which to_pandas() lists"
    for point, reason in found.invalid.items():
        yield f"Not tried, {found.describe(point)}: {reason}"


def _rank(metric: Metric) -> int:
    return (*_TELLING, metric.key.partition("[")[0]).index(metric.key.partition("[")[0])


def _setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def comparison_lines(found: Comparison) -> Iterator[str]:
    """Yield a line for each metric, with its value under A and under B."""
    rows = [
        [
            each.metric.caption,
            *(each.metric.text(side) for side in (each.a.value, each.b.value, each.change)),
            each.verdict,
        ]
        for each in found.differences()
    ]
    yield from _scope(found.a)
    yield from _table([["", "A", "B", "Change", "Verdict"], *rows])


def statistics_frame(found: Statistics, by: str | None) -> pd.DataFrame:
    """Build `Statistics.to_pandas`."""
    import pandas as pd

    if by is None:
        estimates = [(metric, found.estimate(metric.key)) for metric in found.metrics]
        rows = [(metric.key, each.value, each.low, each.high, metric.unit) for metric, each in estimates]
        return pd.DataFrame(rows, columns=["metric", "value", "low", "high", "unit"]).set_index("metric")
    if by not in ("class", "size"):
        raise AugscopeError(f"by must be class or size, got {by!r}")
    parts: dict[str, dict[str, float]] = {}
    for metric in found.metrics:
        if metric.key in OBJECT_COLUMNS or (by == "class" and metric.has_classes):
            for part in (found.by_class if by == "class" else found.by_size)(metric.key):
                parts.setdefault(part.name, {"objects": part.objects})[metric.key] = part.estimate.value
    return pd.DataFrame.from_dict(parts, orient="index").rename_axis(by)


def sweep_frame(found: Sweep) -> pd.DataFrame:
    """Build `Sweep.to_pandas`. An axis is called ``STEP.FIELD``, with steps counted from 1."""
    import pandas as pd

    names = [axis.name for axis in found.axes]
    keys = [metric.key for metric in found.metrics]
    rows = [[*found.values_at(point), *(each[key] for key in keys)] for point, each in found.points.items()]
    return pd.DataFrame(rows, columns=[*names, *keys])


def comparison_frame(found: Comparison) -> pd.DataFrame:
    """Build `Comparison.to_pandas`."""
    import pandas as pd

    rows = [
        (
            each.metric.key,
            each.a.value,
            each.b.value,
            each.change.value,
            each.change.low,
            each.change.high,
            each.verdict,
        )
        for each in found.differences()
    ]
    return pd.DataFrame(rows, columns=["metric", "a", "b", "change", "low", "high", "verdict"]).set_index("metric")
