"""The constructor calls of a tuned pipeline, as code to put back into the user's file."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

from augscope.interop.pipelines.adapter import LibraryAdapter
from augscope.interop.pipelines.calls import ArgumentPath, ConstructorCall, within
from augscope.interop.pipelines.pipeline import Pipeline


def changed_calls(pipeline: Pipeline) -> str:
    """Return the call of each stage that differs from the user's code, under the call that it replaces."""
    adapter = pipeline.source.adapter
    comma = "," if pipeline.source.is_chain else ""
    blocks = []
    for number, step in enumerate(pipeline.stages, 1):
        before = _call(step.call, {}, adapter)
        if not step.enabled:
            blocks.append(f"# Stage {number} is switched off. Remove: {before}")
        elif step.changes:
            blocks.append(f"# Stage {number} was: {before}\n{_call(step.call, step.changes, adapter)}{comma}")
    return "".join(f"{block}\n\n" for block in blocks).removesuffix("\n")


def _call(call: ConstructorCall, changes: Mapping[ArgumentPath, Any], adapter: LibraryAdapter) -> str:
    name = call.name
    if not isinstance(call.maker, type):
        arguments = [
            f"{key}={_text(value, within(changes, key), adapter)}" for key, value in call.needed(changes).items()
        ]
        return f"functools.partial({', '.join([name, *arguments])})" if arguments else name
    if call.maker.__module__.partition(".")[0] == adapter.package:
        name = adapter.prefix + name
    if call.arguments is None:
        return f"{name}(...)"
    arguments = [f"{key}={_text(value, within(changes, key), adapter)}" for key, value in call.needed(changes).items()]
    return f"{name}({', '.join(arguments)})"


def _text(value: Any, changes: Mapping[ArgumentPath, Any], adapter: LibraryAdapter) -> str:
    if () in changes:
        return _text(changes[()], {}, adapter)
    if isinstance(value, ConstructorCall):
        return _call(value, changes, adapter)
    if isinstance(value, Enum):
        return (
            repr(value.value)
            if isinstance(value, str | int)
            else f"{adapter.prefix}{type(value).__name__}.{value.name}"
        )
    if isinstance(value, dict):
        pairs = (
            f"{_text(key, {}, adapter)}: {_text(item, within(changes, key), adapter)}" for key, item in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        items = ", ".join(_text(item, within(changes, at), adapter) for at, item in enumerate(value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, np.ndarray):
        return repr(value.tolist())
    if isinstance(value, type) or callable(value):
        module = {"numpy": "np.", "torchvision": "tv_tensors."}.get(str(value.__module__).partition(".")[0], "")
        return module + getattr(value, "__name__", "...").replace("<lambda>", "...")
    return repr(round(value, 10) if isinstance(value, float) else value)
