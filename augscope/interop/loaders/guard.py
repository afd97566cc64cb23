"""Keeping the user's code from writing into the dataset, which it can reach by a link or by a path of its own."""

from __future__ import annotations

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import cv2

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CHANGED_NAMES = {"os.remove": 1, "os.rmdir": 1, "os.mkdir": 1, "os.rename": 2, "shutil.rmtree": 1}
"""Events that change a folder's entries, and how many of their arguments are such entries."""

_guarded: list[Path] = []


@contextmanager
def unwritable(folder: Path) -> Iterator[None]:
    """Refuse what Python and OpenCV would write in a folder. A link to one of its files becomes a copy instead."""
    _install_hook()
    write_image = cv2.imwrite

    def checked_write(path: Any, *arguments: Any, **options: Any) -> Any:
        _before_writing(path)
        return write_image(path, *arguments, **options)

    _guarded.append(folder.resolve())
    cv2.imwrite = checked_write  # type: ignore[assignment]
    try:
        yield
    finally:
        cv2.imwrite = write_image
        _guarded.pop()


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)  # It cannot be removed, so it does nothing while no folder is guarded.


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _guarded:
        return
    if event == "os.truncate" or (event == "open" and arguments[2] & _WRITING):
        _before_writing(arguments[0])
    for name in arguments[: _CHANGED_NAMES.get(event, 0)]:
        path = Path(os.fsdecode(name))
        is_in_other_folder = not path.is_absolute() and arguments[-1] not in (None, -1)
        if not is_in_other_folder and not (event == "os.mkdir" and path.exists()):
            _refuse_within(path.parent.resolve() / path.name)


def _before_writing(name: Any) -> None:
    if isinstance(name, int):
        return
    path = Path(os.fsdecode(name))
    _refuse_within(path.parent.resolve() / path.name)
    target = path.resolve()
    if path.is_symlink() and any(map(target.is_relative_to, _guarded)):
        path.unlink()
        shutil.copyfile(target, path)


def _refuse_within(path: Path) -> None:
    if any(map(path.is_relative_to, _guarded)):
        raise PermissionError(errno.EACCES, "augscope lets nothing write to the dataset; write under `root`", str(path))
