"""Checks a dataset, writes a mended copy, and checks that."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from augscope.checks import check_labels, check_pixels
from augscope.checks.verdict import REPAIRABLE
from augscope.core.errors import AugscopeError
from augscope.core.findings import Finding, counted
from augscope.core.progress import Progress, as_progress
from augscope.formats import FileDataset, load_dataset
from augscope.repair import leaks
from augscope.repair.copying import copy_changed, is_zip_name
from augscope.repair.plan import FileChange, Repair
from augscope.repair.repairer import Repairer

_PathLike = str | os.PathLike[str]
_NAMED_FILES = ("labels", "masks")


@dataclass(frozen=True)
class Fixed:
    """What `fix` has changed, and all `findings` that a check of the copy makes."""

    changes: list[FileChange]
    findings: list[Finding]
    dataset: FileDataset = field(repr=False)
    """The original, which the `repairs` speak of."""
    repairs: list[Repair] = field(repr=False)

    @property
    def left(self) -> list[Finding]:
        """The faults that the copy still has."""
        return [finding for finding in self.findings if finding.fault]

    @property
    def verdict(self) -> str:
        """What was done and what remains, in two sentences."""
        files = counted(len({change.file for change in self.changes}), "file")
        done = f"Made {counted(len(self.changes), 'change')} to {files}." if self.changes else "No file was changed."
        if not self.left:
            return f"{done} The copy has no fault."
        return f"{done} The copy still has {counted(len(self.left), 'fault')}, for you to decide."

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope fix --json`` prints."""
        return {
            "verdict": self.verdict,
            "changes": [change._asdict() for change in self.changes],
            "left": [finding.to_dict() for finding in self.left],
            "findings": [finding.to_dict() for finding in self.findings],
        }


def fix(
    path: _PathLike,
    out: _PathLike,
    *,
    only: Collection[str] | None = None,
    progress: Callable[..., object] | None = None,
    **reading: Any,
) -> Fixed:
    """Write a copy of a dataset in which the faults that have one right answer are mended.

    Parameters
    ----------
    path : path
        A folder, a zip or one label file. It is never written to.
    out : path
        A new or empty folder, or a new ``.zip``. It appears whole or not at all.
    only : collection of str, optional
        The kinds of finding to mend; by default all that can be.
    progress : callable, optional
        Called as ``progress(done, total, what)``.
    **reading
        How to read `path`, as in `load_dataset`. Any `labels` and `masks` must lie inside it.
    """
    kinds, report = _kinds(only), as_progress(progress)
    source, target = Path(path).resolve(), Path(out).resolve()
    _check_target(source, target)
    dataset = load_dataset(path, progress=report, **reading)
    _check_target(dataset.root.resolve(), target)
    named = {role: _inside(dataset.root.resolve(), reading[role]) for role in _NAMED_FILES if reading.get(role)}
    findings = _findings(dataset, report)
    changed = Repairer(dataset, findings, report).changed_files(lambda key: key.kind in kinds, report)
    is_whole = source == dataset.root.resolve()
    if is_zip_name(target) and (named or not is_whole):
        raise AugscopeError("A zip can only be made of a whole dataset that is read with no --labels or --masks.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".augscope-", dir=target.parent) as scratch:
            copy = Path(scratch, "copy.zip" if is_zip_name(target) else "copy")
            used = None if dataset.is_whole_folder else {source.name, *leaks.file_users(dataset), *dataset.name_lists}
            copy_changed(dataset.root.resolve(), used, changed.contents, copy, report)
            if target.exists():
                target.rmdir()
            copy.rename(target)
    except OSError as error:
        raise AugscopeError(f"{out} cannot be written: {error.strerror or error}.") from error
    if changed.contents:
        reading |= {role: [target / name for name in names] for role, names in named.items()}
        opened = target if is_whole else target / source.relative_to(dataset.root.resolve())
        findings = _findings(load_dataset(opened, progress=report, **reading), report)
    return Fixed(changed.changes, [*findings, *changed.findings], dataset, changed.repairs)


def _kinds(only: Collection[str] | None) -> Collection[str]:
    known = [kind.key for kind in REPAIRABLE]
    chosen = known if only is None else [only] if isinstance(only, str) else only
    if unknown := sorted(set(chosen).difference(known)):
        raise AugscopeError(f"{unknown[0]!r} is not a kind of fault that can be mended. Those are {', '.join(known)}.")
    return chosen


def _check_target(source: Path, target: Path) -> None:
    if target.is_relative_to(source):
        raise AugscopeError(f"{target} is the dataset or lies inside it, and that is never written to. Choose another.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise AugscopeError(f"{target} exists and is not an empty folder. Choose another: nothing is overwritten.")


def _inside(root: Path, given: _PathLike | Sequence[_PathLike]) -> list[Path]:
    paths = [Path(each).resolve() for each in ([given] if isinstance(given, str | os.PathLike) else given)]
    if outside := next((each for each in paths if not each.is_relative_to(root)), None):
        raise AugscopeError(f"{outside} lies outside {root}, and so has no place in its copy. Move it inside.")
    return [each.relative_to(root) for each in paths]


def _findings(dataset: FileDataset, progress: Progress) -> list[Finding]:
    findings = [*check_labels(dataset, progress), *check_pixels(dataset, progress=progress)]
    return sorted(findings, key=lambda finding: not finding.fault)
