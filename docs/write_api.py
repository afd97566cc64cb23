"""Write api.md from the docstrings: make docs"""

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")

FUNCTIONS = {
    "augscope": "load_dataset fix audit suggest tune_thresholds score_masks show render_batch "
    "AugscopeError DataError RecipeError",
    "augscope.checks": "check_labels check_pixels",
    "augscope.statistics": "measure sweep compare Axis axes_of Limit",
    "augscope.steps": "PixelStep",
    "augscope.batch": "apply_recipe",
    "augscope.export": "export_code",
    "augscope.interop.detectors": "load_detector write_candidates",
    "augscope_ops": "random_mask_pixel grid_mask multi_paste sample_distorted_bounding_box warp displace resize "
    "adjust_color adjust_gamma gaussian_blur motion_blur add_noise downscale compress_jpeg "
    "nms nms_rotated nms_overlaps soft_nms fuse_boxes",
    "augscope_ops.devices": "gpu_status to_gpu to_host",
}
"""The names that users call, by module."""

CLASSES = {
    "augscope": {
        "Sample": "name image mask boxes classes mask_classes ignore_label split skeletons affine image_labels "
        "size weights soft_target frame but",
        "Boxes": "of xyxy labels scores crowd keypoints corners outlines visible",
        "Dataset": "names splits read indices_of",
        "Recipe": "__call__ trace load from_dict save to_dict but",
        "Pipeline": "of",
        "Finding": "sample kind message fault rows file transform evidence facts",
    },
    "augscope.audit": {"Findings": "faults to_pandas to_dict"},
    "augscope.advice": {"Suggestion": "verdict recipe lines gaps findings curves to_dict"},
    "augscope.statistics": {
        "Statistics": "__getitem__ estimate by_class by_size worst to_pandas to_dict",
        "Sweep": "best recipe_at to_pandas to_dict",
        "Comparison": "difference to_pandas",
    },
    "augscope.steps": {"Step": "choose plan"},
}
"""The members that users use, by module and class."""

INTRODUCTION = """# Python API

<!-- Written from the docstrings by `make docs`. -->

These are the functions and classes that programs use, by the module that you import them from. `help(name)` describes
every argument and attribute.

```python
import augscope
from augscope.statistics import measure

dataset = augscope.load_dataset("sample_data/photos")
recipe = augscope.Recipe(steps=[{"op": "flip", "p": 0.5}, {"op": "letterbox", "size": 320}])

sample = recipe(dataset[0], draw=0)
assert sample.image.shape == (320, 320, 3)
assert measure(recipe, dataset, draws=10, progress=lambda done, total, what: None)["lost"] == 0
```

Every `progress` is called with the amount done, the total (0 if that is unknown) and, if it takes a third argument, the
name of the work. An exception raised from it stops the work."""


def _plain(text: str) -> str:
    """Turn a paragraph of a docstring into a cell of a table."""
    return " ".join(text.split()).replace("``", "`").replace("|", r"\|")


def _summary(subject: Any) -> str:
    docstring = inspect.getdoc(subject)
    if not docstring:
        raise ValueError(f"{subject} has no docstring")
    return _plain(docstring.partition("\n\n")[0])


def _call(name: str, function: Any) -> str:
    """Write a call with the defaults, but without types or self."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = ... if inspect.isroutine(parameter.default) else parameter.default
        if parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return name + str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _attribute_row(owner: type, name: str) -> str:
    """Find a field in the section "Attributes" of a class or of its bases."""
    for base in owner.__mro__:
        section = inspect.cleandoc(base.__doc__ or "").partition("Attributes\n----------\n")[2]
        for names, kind, description in re.findall(r"^(\w[\w, ]*?)(?: : (.*))?$((?:\n    .*)*)", section, re.MULTILINE):
            if name in names.split(", "):
                typed = _plain(kind).replace("`", "")
                text = f"*{typed}.* " if typed else ""
                text += _plain(description)
                return f"| `{names}` | {text.strip()} |"
    raise ValueError(f"the docstring of {owner.__name__} lacks the attribute {name}")


def _member_row(owner: type, name: str) -> str:
    member = getattr(owner, name, None)
    if inspect.isroutine(member) and not isinstance(member, cached_property):
        return f"| `{_call(name, member)}` | {_summary(member)} |"
    if isinstance(member, property | cached_property):
        return f"| `{name}` | {_summary(member)} |"
    return _attribute_row(owner, name)


def _name_row(name: str, subject: Any) -> str:
    if inspect.ismodule(subject):  # The package augscope.audit is called like its function.
        subject = getattr(subject, name)
    is_error = inspect.isclass(subject) and issubclass(subject, Exception)
    return f"| `{name if is_error else _call(name, subject)}` | {_summary(subject)} |"


def _table(title: str, rows: list[str]) -> str:
    return "\n".join([f"| {title} | Description |", "| --- | --- |", *dict.fromkeys(rows)])


def _paragraphs() -> Iterator[str]:
    yield INTRODUCTION
    for module_name in sorted(FUNCTIONS.keys() | CLASSES.keys()):
        module = importlib.import_module(module_name)
        yield f"## `{module_name}`"
        if module_name in FUNCTIONS:
            yield _table("Name", [_name_row(name, getattr(module, name)) for name in FUNCTIONS[module_name].split()])
        for name, members in CLASSES.get(module_name, {}).items():
            owner = getattr(module, name)
            yield f"### `{name}`"
            yield _summary(owner)
            yield _table("Member", [_member_row(owner, member) for member in members.split()])


def reference() -> str:
    """Return the text of the page."""
    return "\n\n".join(_paragraphs()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
