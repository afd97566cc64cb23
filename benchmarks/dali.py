"""Run one DALI operator on NumPy arrays, on one CPU thread."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from nvidia.dali import fn, pipeline_def

Batch = Sequence[np.ndarray] | np.ndarray


def prepare(
    operator: Callable[..., Any],
    *batches: Batch,
    per_sample: Mapping[str, Batch] | None = None,
    layout: str = "",
    **arguments: Any,
) -> Callable[[], Any]:
    """Build a pipeline, and return a call that runs it once.

    DALI reads the arrays where they lie and keeps its output buffers between runs, so the call costs the operator's
    work and little else.
    """

    def source(batch: Batch, layout: str = "") -> Any:
        return fn.external_source(lambda: batch, batch=True, no_copy=True, layout=layout or None)

    def graph() -> Any:
        inputs = {name: source(batch) for name, batch in (per_sample or {}).items()}
        return operator(*(source(batch, layout) for batch in batches), **inputs, **arguments)

    synchronous = {"exec_async": False, "exec_pipelined": False, "exec_dynamic": False, "prefetch_queue_depth": 1}
    pipeline = pipeline_def(graph, batch_size=len(batches[0]), num_threads=1, device_id=None, seed=1, **synchronous)()
    pipeline.build()
    return lambda: pipeline.run()[0]


def samples(output: Any) -> list[np.ndarray]:
    """Copies of the samples that a run returned."""
    return [np.array(sample) for sample in output]
