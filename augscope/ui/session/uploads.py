"""A visitor's uploaded files, as one set in a temporary folder that goes when the visitor does."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from augscope import limits
from augscope.errors import DataError
from augscope.formats import FileDataset, Progress, Reading, load_dataset

_TABLES = (".csv", ".tsv", ".npz")

Role = Literal["files", "masks", "labels", "detections"]
"""What the visitor said an upload is. Among "files", the readers find that out."""


@dataclass(frozen=True, eq=False)
class Uploads:
    """One state of a visitor's files. Adding to it makes another, so a bad file never harms the earlier ones.

    `options` are keywords of `load_dataset`, such as ``box_format``.
    """

    folder: tempfile.TemporaryDirectory[str] = field(
        default_factory=lambda: tempfile.TemporaryDirectory(prefix="augscope-")
    )
    options: Mapping[str, Any] = field(default_factory=dict)

    def path(self, role: Role) -> Path:
        """Return the folder of one role's files."""
        return Path(self.folder.name, role)

    def files(self, role: Role) -> list[Path]:
        """Return one role's files."""
        return sorted(path for path in self.path(role).rglob("*") if path.is_file())

    def tables(self) -> list[Path]:
        """Return the files whose boxes might be read in several ways."""
        return sorted(path for path in Path(self.folder.name).rglob("*") if path.suffix.lower() in _TABLES)

    def with_files(self, role: Role, files: Sequence[tuple[str, bytes | memoryview]]) -> Uploads:
        """Return these uploads with more files. New masks, labels or detections replace those given as such before."""
        # What was settled for one table says nothing about the next.
        is_table = any(name.lower().endswith(_TABLES) for name, _ in files)
        new = self.with_options(**{"box_format": None, "normalized": None} if is_table else {})
        if role != "files":
            shutil.rmtree(new.path(role), ignore_errors=True)
        held = sum(path.stat().st_size for path in Path(new.folder.name).rglob("*"))
        if held + sum(len(content) for _, content in files) > limits.MAX_UPLOAD_BYTES:
            raise DataError(
                f"Uploads are limited to {limits.MAX_UPLOAD_BYTES >> 20:,} MB in all. Clear your files first."
            )
        for name, content in files:
            parts = [
                part
                for part in PurePosixPath(name.replace("\\", "/")).parts
                if part.strip("./") and ":" not in part[:2]
            ]
            target = new.path(role).joinpath(*parts or ["upload"])
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)  # it may be a link to the earlier state's file
                target.write_bytes(content)
            except (OSError, ValueError) as error:
                raise DataError(f"{name} could not be stored: {getattr(error, 'strerror', None) or error}") from error
        return new

    def without(self, table: str) -> Uploads:
        """Return these uploads but for a table, named as the readers name it."""
        new = self.with_options()
        for path in new.tables():
            if path.as_posix().endswith(f"/{table}"):
                path.unlink()
        return new

    def with_options(self, **options: Any) -> Uploads:
        """Return the same files, to be read with other options."""
        new = Uploads(options={**self.options, **options})
        shutil.copytree(self.folder.name, new.folder.name, copy_function=os.link, dirs_exist_ok=True)
        return new

    def open(self, progress: Progress | None = None) -> FileDataset:
        """Read the files as a set. It keeps them on disk for as long as it lives."""
        named: dict[str, Any] = {
            role: files[0] if len(files) == 1 else self.path(role)
            for role in ("masks", "labels", "detections")
            if (files := self.files(role))
        }
        if not self.files("files") and "masks" in named:
            raise DataError("A mask needs its image. Open the image first.")
        root = self.path("files") if self.files("files") else named.get("labels") or named["detections"]
        try:
            dataset = load_dataset(root, **named, **self.options, progress=progress)
        except DataError as error:
            # The server's own paths mean nothing to the visitor.
            text = (
                str(error).replace(f"{self.path('files')}{os.sep}", "").replace(str(self.path("files")), "The upload")
            )
            error.args = (text.replace(f"{self.folder.name}{os.sep}", ""),)
            raise
        dataset.owner = self  # type: ignore[attr-defined]
        return dataset


@dataclass(frozen=True, eq=False)
class Question:
    """Uploads with a table, of that `name`, whose boxes the visitor is to choose a reading for."""

    uploads: Uploads
    name: str
    readings: Sequence[Reading]
