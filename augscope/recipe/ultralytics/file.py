"""The text of a settings file: reading it, and changing single values in it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import yaml

from augscope.core.errors import RecipeError
from augscope.recipe.ultralytics.settings import DEFAULTS, keys_in
from augscope.recipe.ultralytics.unfollowed_settings import NOT_FOLLOWED

SUFFIXES = (".yaml", ".yml")

_A_SETTING = re.compile(rf"^({'|'.join(DEFAULTS)}) *:".encode(), re.MULTILINE)
_WORDS = {"": None, "~": None, "null": None, "none": None} | {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
}


def recognises(name: str, content: bytes) -> bool:
    """Tell whether a file is meant as Ultralytics' settings."""
    return name.lower().endswith(SUFFIXES) or bool(_A_SETTING.search(content))


def holds_settings(content: bytes) -> bool:
    """Tell whether a YAML file has settings that shape a recipe, and does not describe a dataset."""
    return bool(_A_SETTING.search(content)) and not re.search(rb"^(names|nc|train) *:", content, re.MULTILINE)


def decoded(content: bytes) -> str:
    """Return a file's text. Ultralytics reads UTF-8 alone."""
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise RecipeError(f"not UTF-8 text: {error}") from None


@lru_cache(maxsize=16)
def parse(text: str) -> Mapping[str, Any]:
    """Return a file's settings, after checking those that shape a recipe."""
    try:
        document = yaml.load(text, yaml.BaseLoader)  # all is text, so the Python tags of old files do nothing
    except (yaml.YAMLError, RecursionError) as error:
        raise RecipeError(f"not valid YAML: {' '.join(str(error).split())}") from None
    given = document if isinstance(document, dict) else {}
    if isinstance(given.get("hyp"), dict):  # YOLOv5's opt.yaml
        given = {name: value for name, value in given.items() if name != "hyp"} | given["hyp"]
    if not given.keys() & {*DEFAULTS, *NOT_FOLLOWED, "lr0", "epochs"}:
        what = "describes a dataset" if given.keys() & {"names", "nc", "train"} else "has none of them"
        raise RecipeError(f"expected Ultralytics' settings, such as mosaic and scale in an args.yaml; this file {what}")
    settings = {name: _plain(value) for name, value in given.items()}
    keys_in(settings)
    return settings


def _plain(value: Any, nested: bool = False) -> Any:
    if isinstance(value, list) and not nested:
        return [_plain(each, nested=True) for each in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[-+]?\d{1,30}", value):
        return int(value)
    try:
        return float(value)
    except ValueError:
        return _WORDS.get(value.lower(), value)


def edited(text: str, changes: Mapping[str, Any]) -> str:
    """Return a file with some values replaced where they stand, or added at its end. Every other character stays."""
    for name, value in changes.items():
        text = _with_value(text, name, spelled(value))
    return text


def spelled(value: Any) -> str:
    """Write one value as YAML. A number has no exponent, since PyYAML reads 1e-05 as text."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, float):
        return np.format_float_positional(value, trim="0")
    return value if isinstance(value, str) else json.dumps(value)


def _with_value(text: str, name: str, value: str) -> str:
    root = yaml.compose(text, yaml.BaseLoader)
    nodes = {key.value: node for key, node in root.value}
    if isinstance(nodes.get("hyp"), yaml.MappingNode):
        nodes |= {key.value: node for key, node in nodes["hyp"].value}
    if name not in nodes:
        return _with_entry(text, root, f"{name}: {value}")
    node = nodes[name]
    if sum(other is node for other in nodes.values()) > 1:
        raise RecipeError(f"{name} cannot be changed alone: the file shares its value through an anchor")
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:  # a list with an item on each line
        start, end = len(text[:start].rstrip()), node.value[-1].end_mark.index
    if text[start - 1] == ":":
        value = f" {value}"
    return text[:start] + value + text[end:]


def _with_entry(text: str, root: yaml.MappingNode, entry: str) -> str:
    if root.flow_style:
        end = root.value[-1][1].end_mark.index
        return f"{text[:end]}, {entry}{text[end:]}"
    end = root.end_mark.index
    newline = "\r\n" if "\r\n" in text else "\n"
    before = text[:end] if text[:end].endswith("\n") else text[:end] + newline
    return before + " " * root.start_mark.column + entry + newline + text[end:]


DEFAULT_FILE = "".join(f"{name}: {spelled(value)}\n" for name, value in DEFAULTS.items())
"""A file that spells out Ultralytics' defaults."""
