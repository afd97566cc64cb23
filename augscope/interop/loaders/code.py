"""Telling a loader from a pipeline, and having the user's code make its splits."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from augscope.core.errors import AugscopeError
from augscope.core.progress import Progress, silent
from augscope.core.sample import SPLITS, Dataset, Sample
from augscope.interop.code_process import ask_once, process_for
from augscope.interop.loaders.splits import SplitLoader, is_stream
from augscope.interop.loaders.targets import BOX_LAYOUTS
from augscope.interop.pipelines.adapter import LABELS
from augscope.interop.pipelines.code import is_factory
from augscope.interop.pipelines.seeding import generators_of, seeded
from augscope.interop.user_code import CodeError, Reference, blamed, printing_aside

_FOLDER_NAME = re.compile(r"root|path|dir|folder", re.IGNORECASE)
_IMAGE_NAMES = {"image", "img", "im", "x", "sample", "item", "batch", *LABELS}


@dataclass
class LoaderCode:
    """A function of ``root``, or what such a function has made. `layout` says how its boxes are written."""

    code: Any
    name: str
    layout: str | None = None
    _root_type: type[Path] | type[str] | None = None

    @classmethod
    def of(cls, given: Any, layout: str | None = None) -> LoaderCode | None:
        """Wrap a loader, or load the one that ``"FILE.py:NAME"`` names. Anything else gives None."""
        if isinstance(given, str | os.PathLike):
            given = Reference.parse(given)
        code = given.load() if isinstance(given, Reference) else given
        name = str(given) if isinstance(given, Reference) else getattr(code, "__name__", type(code).__name__)
        if not _takes_root(code) and is_factory(code):
            with blamed(name), printing_aside():
                code = code()
        return cls(code, name, layout) if _takes_root(code) or _is_made(code) else None

    @property
    def takes_root(self) -> bool:
        """Whether it can be given a folder to read."""
        return _takes_root(self.code)

    def made_splits(self) -> dict[str, SplitLoader]:
        """Return the splits of a loader that was made already."""
        return self._by_split(self.code)

    def splits(self, root: Path) -> dict[str, SplitLoader]:
        """Call the function. It makes the same random choices every time, such as those of a split."""
        if self._root_type is None:
            needs_text = self._has_wrong_type(root) and not self._has_wrong_type(str(root))
            self._root_type = str if needs_text else Path
        return self._call(self._root_type(root))

    def _has_wrong_type(self, root: Path | str) -> bool:
        """Tell whether it fails as ``root + "/images"`` does on a Path, which may be only when an item is made."""
        try:
            for split in self._call(root).values():
                for indices in split.batches(split.order(0, 2)):
                    split.fetch(indices, 0)
        except CodeError as error:
            return isinstance(error.__cause__, TypeError | AttributeError)
        return False

    def _call(self, root: Path | str) -> dict[str, SplitLoader]:
        with blamed(self.name), printing_aside(), seeded(0, [generators_of(self.code)]):
            return self._by_split(self.code(root))

    def _by_split(self, made: Any) -> dict[str, SplitLoader]:
        if isinstance(made, Mapping):
            named = {str(key): each for key, each in made.items() if _is_one_loader(each)}
        elif isinstance(made, tuple | list):
            named = dict(zip(SPLITS, filter(_is_one_loader, made), strict=False))
        else:
            named = {"train": made} if _is_one_loader(made) else {}
        if not named:
            kind = type(made).__name__
            raise CodeError(f"{self.name} gave {kind}; expected a Dataset, a DataLoader, or a dict of those")
        return {split: SplitLoader(split, each, self.name, self.layout) for split, each in named.items()}


def is_loader(given: Any) -> bool:
    """Tell a Dataset, a DataLoader, a function of ``root`` or ``"FILE.py:NAME"`` of one from a pipeline or a recipe."""
    return bool(ask_once(_is_loader, given)) if process_for(given) else _is_loader(given)


def _is_loader(given: Any, progress: Progress = silent) -> bool:
    return LoaderCode.of(given) is not None


def check_layout(returns: str | None) -> None:
    """Refuse a layout of boxes that is none of those known."""
    if returns is not None and returns not in BOX_LAYOUTS:
        raise AugscopeError(f"returns must be one of {', '.join(BOX_LAYOUTS)}, got {returns!r}")


def _takes_root(code: Any) -> bool:
    """Tell whether something is a function or class that takes the dataset's folder, and needs nothing else."""
    if not callable(code) or not (inspect.isroutine(code) or inspect.isclass(code) or hasattr(code, "func")):
        return False
    arguments = list(inspect.signature(code).parameters.values())
    if not arguments or any(each.name in _IMAGE_NAMES for each in arguments):
        return False
    named = [each for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    needed = [each for each in named if each.default is each.empty]
    return needed == arguments[:1] or (not needed and bool(_FOLDER_NAME.search(arguments[0].name)))


def _is_made(thing: Any) -> bool:
    """Tell whether something is a Dataset, a DataLoader, or several of them by split."""
    if isinstance(thing, Mapping | tuple | list):
        parts = [each for each in (thing.values() if isinstance(thing, Mapping) else thing) if each is not None]
        return bool(parts) and all(map(_is_one_loader, parts))
    return _is_one_loader(thing)


def _is_one_loader(thing: Any) -> bool:
    if callable(thing) or isinstance(thing, str | bytes | Mapping | tuple | list | Sample | Dataset):
        return False
    if hasattr(thing, "__array__"):
        return False
    is_indexed = hasattr(thing, "__getitem__") and hasattr(thing, "__len__")
    return is_indexed or hasattr(thing, "collate_fn") or is_stream(thing)
