"""The audit, of a pipeline or of a loader."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from augscope.audit.findings import Findings
from augscope.audit.loaders import audit_loader
from augscope.audit.pipelines import PipelineAudit
from augscope.audit.survey import SampleSurvey
from augscope.audit.trials import TrialRunner
from augscope.core import limits
from augscope.core.errors import AugscopeError
from augscope.core.progress import Progress, as_progress
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.interop.code_process import TIMEOUT, CodeProcess
from augscope.interop.loaders.code import LoaderCode, check_layout
from augscope.interop.pipelines import Pipeline, as_recipe, code_reference
from augscope.interop.user_code import Reference


def audit(
    pipeline: Any,
    dataset: Sequence[Sample],
    *,
    runs: int = limits.AUDIT_RUNS,
    indices: Iterable[int] | None = None,
    returns: str | None = None,
    timeout: float = TIMEOUT,
    progress: Callable[..., object] | None = None,
) -> Findings:
    """Find out whether the labels that a pipeline or a loader gives are right for its pixels.

    Parameters
    ----------
    pipeline
        A function, an Albumentations, torchvision or MONAI transform, a Recipe, or a recipe's file. Or a function of
        ``root`` that returns a Dataset, a DataLoader or those by split, or any of these ready-made, which then gets
        only the checks that need no probe. Or ``"FILE.py:NAME"`` of one, which runs in a process of its own.
    dataset : sequence of Sample
        Probes take their size, type, classes and kinds of label from a few of these.
    runs : int, default 500
        The most calls of a pipeline. A loader makes a twelfth as many draws, each on every probe. More find rarer
        faults.
    indices : iterable of int, optional
        Use only these samples.
    returns : "xyxy", "xywh", "cxcywh", "xyxyn" or "cxcywhn", optional
        How a loader writes its boxes. By default they are corners in pixels, unless they say otherwise.
    timeout : float, default 60
        Seconds after which ``"FILE.py:NAME"`` is taken to hang.
    progress : callable, optional
        Called with (done, total, what). Whatever it raises ends the audit.

    Returns
    -------
    Findings
        The same every time. If no draw succeeds, the code's error is raised.

    Examples
    --------
    >>> assert not augscope.audit(augment, augscope.load_dataset("data/")).faults  # doctest: +SKIP
    """
    if runs < limits.LEAST_AUDIT_RUNS:
        raise AugscopeError(f"runs must be at least {limits.LEAST_AUDIT_RUNS}, got {runs}")
    if not timeout > 0:
        raise AugscopeError(f"timeout must be above 0, got {timeout}")
    check_layout(returns)
    dataset = dataset if isinstance(dataset, Dataset) else SampleList(dataset)
    chosen = range(len(dataset)) if indices is None else list(indices)
    if isinstance(pipeline, str | os.PathLike):
        pipeline = code_reference(pipeline) or pipeline
    origin = pipeline.source.origin if isinstance(pipeline, Pipeline) else pipeline
    if not isinstance(origin, Reference):
        return _audit(pipeline, dataset, chosen, runs, returns, as_progress(progress))
    with CodeProcess(timeout) as process:
        findings: Findings = process.call(
            _audit, pipeline, dataset, chosen, runs, returns, progress=as_progress(progress)
        )
    return findings


def _audit(
    code: Any, dataset: Dataset, indices: Sequence[int], runs: int, returns: str | None, progress: Progress
) -> Findings:
    if loader := LoaderCode.of(code, returns):
        return audit_loader(loader, dataset, indices, runs, progress)
    if returns not in (None, "xyxy"):
        raise AugscopeError(f"Only a loader can return {returns}. A pipeline gives boxes back as it is given them.")
    recipe = as_recipe(code)
    progress(0, runs, "Auditing")
    return PipelineAudit(TrialRunner(recipe, dataset, SampleSurvey.of(dataset, indices)), runs, progress).findings()
