"""Adding, changing and removing a visitor's files, and what follows from that for their edits and their view."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError, MemoryFull
from augscope.core.findings import some
from augscope.formats import FileDataset, Reading
from augscope.formats.gathering import Given, Role
from augscope.launch.served import UPLOADS
from augscope.ui.session import library
from augscope.ui.session.edits import EDITS, Edits, Which, change_of, set_change
from augscope.ui.session.uploads import Files
from augscope.ui.session.visit import Local, visit

ASKED: Local[list[str]] = Local(list)
"""The tables whose reading the visitor is being asked for, the present one first."""

_MOST_TRIED = 20


def add(files: Files, role: Role = "auto") -> None:
    """Add files, and go to the first sample that they give or speak of."""
    state = visit()
    uploads = state.uploads
    if not uploads.has_room(files):
        state.history.drop(uploads)
        uploads.delete_removed()
    arrivals, refused = uploads.store(files, role, None if role == "auto" else _image_in_view())
    if arrivals:
        _change_to([*uploads.value, *arrivals], {given.path for given in arrivals}, adding=True)
    state.errors += refused


def amend(given: Given, **changes: Any) -> None:
    """Change what is said of one file, zip or folder."""
    if changes.get("role") in ("mask", "labels", "detections") and not given.beside:
        changes["beside"] = _image_in_view(other_than=given.prefix + given.name)
    elif "role" in changes:
        changes |= {"image": None, "beside": None} if changes["role"] in ("auto", "image") else {}
    listed = visit().uploads.value
    _change_to([replace(each, **changes) if each.path == given.path else each for each in listed], {given.path})


def settle(tables: Collection[str], reading: Reading | None) -> None:
    """Say how the tables of those names are read, or with None that they are left out."""
    givens, touched = [], set()
    for given, account in visit().uploads.accounts:
        own = {table.name: reading for table in account.tables if table.name in tables}
        givens.append(replace(given, readings={**given.readings, **own}))
        touched |= {given.path} if own else set()
    _change_to(givens, touched)


def remove(given: Given) -> None:
    """Take one off the list."""
    _change_to([each for each in visit().uploads.value if each.path != given.path], set())


def clear() -> None:
    """Delete the visitor's files, and all that they have drawn, hidden or started on them."""
    state = visit()
    state.uploads.delete()
    ASKED.reset()
    _forget_samples()
    state.history.drop(state.uploads, EDITS)
    state.messages.clear()
    library.leave_if_gone()


def _image_in_view(other_than: str = "") -> str | None:
    state = visit()
    dataset = state.uploads.dataset
    if dataset is None:
        return None
    at = dataset.positions.get(state.sample_name or "", 0) if state.set_name == UPLOADS else 0
    files = (dataset.image_file(index) for index in (at, at - 1, (at + 1) % len(dataset)))
    return next((file.name for file in files if file and file.name != other_than), None)


def _change_to(givens: Sequence[Given], touched: set[Path], *, adding: bool = False) -> None:
    state = visit()
    uploads, before = state.uploads, state.uploads.dataset
    known = {finding for _, account in uploads.accounts for finding in account.findings}
    waiting = {table.name for _, account in uploads.accounts for table in account.tables if table.fitting}
    state.note(uploads)
    try:
        uploads.restore(tuple(givens))
    except (DataError, MemoryFull) as error:
        state.errors.append(f"Your files are as they were. {error}")
        return
    if uploads.dataset is None:
        _forget_samples()
    elif before is not None:
        _carry_edits_over(before, uploads.dataset, adding=adding)
    state.messages.clear()
    accounts = uploads.accounts
    _open([at for given, account in accounts if given.path in touched for at in account.samples[:_MOST_TRIED]])
    sources = uploads.dataset.detection_sources if uploads.dataset else ()
    if before is not None and 0 < len(before.detection_sources) < len(sources):
        state.notices.append(
            f"The detections of {len(sources):,} models now count together: {some(list(sources))}. "
            "Remove any that should not, under Your files."
        )
    tables = [table.name for _, account in accounts for table in account.tables if table.fitting]
    ASKED.set([name for name in tables if name not in waiting or name in ASKED.value])
    for finding in (finding for _, account in accounts for finding in account.findings):
        is_asked = any(finding.message.startswith(name) for name in ASKED.value)
        if finding not in known and not is_asked and (finding.fault or finding.kind == "unused_file"):
            (state.errors if finding.fault else state.notices).append(finding.message)


def _open(indices: Sequence[int]) -> None:
    """Go to the first of some samples that can be read: the one that a link was for, or the one in view, if it can."""
    state, dataset = visit(), visit().uploads.dataset
    library.leave_if_gone()
    if dataset is None or not indices:
        return
    names = [dataset.names[index] for index in indices]
    if (awaited := library.AWAITED.value) and awaited in dataset.positions:
        names.insert(0, awaited)
        library.AWAITED.reset()
    elif state.set_name == UPLOADS and state.sample_name in names:
        return
    visitor_dataset = library.VisitorDataset(UPLOADS, dataset, Edits())
    for name in names[:_MOST_TRIED]:
        with suppress(DataError, MemoryFull):
            visitor_dataset.read(dataset.positions[name])
            break
    library.choose(UPLOADS, name)


def _forget_samples() -> None:
    state, edits = visit(), EDITS.value.carried_over(UPLOADS, {})
    EDITS.set(edits.but(ignore_255={name: on for name, on in edits.ignore_255.items() if name != UPLOADS}))
    state.forget_set(UPLOADS)


def _carry_edits_over(before: FileDataset, after: FileDataset, *, adding: bool) -> None:
    """Keep edits with their images, whose samples may be renamed or gone when files are removed."""
    edited = EDITS.value.samples_of(UPLOADS) & before.positions.keys()
    if not edited:
        return
    by_file = {file.name: name for index, name in enumerate(after.names) if (file := after.image_file(index))}
    names = {}
    for name in edited:
        file = before.image_file(before.positions[name])
        same = name if (adding or file is None) and name in after.positions else None
        if new := by_file.get(file.name if file else "", same):
            names[name] = new
    EDITS.set(EDITS.value.carried_over(UPLOADS, names))
    stale = []
    kinds: tuple[Which, ...] = "boxes", "detections"
    for (old, new), which in product(names.items(), kinds):
        change = change_of(f"{UPLOADS}/{new}", which)
        if (change.removed or change.altered) and not np.array_equal(
            _rows(before, old, which), _rows(after, new, which)
        ):
            set_change(f"{UPLOADS}/{new}", which, change.but(removed=(), altered=()))
            stale.append(new)
    if stale:
        visit().notices.append(
            f"The boxes of {some(stale)} are others now, so your changes to the earlier ones are gone."
        )


def _rows(dataset: FileDataset, name: str, which: Which) -> NDArray[np.float64]:
    table = dataset.box_table(detections=which == "detections")
    return table.xyxy[table.sample == dataset.positions[name]]
