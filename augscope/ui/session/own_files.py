"""Adding, changing and removing a visitor's files, and what follows from that for their edits and their view."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError, MemoryFull
from augscope.core.findings import Finding, some
from augscope.formats import FileDataset, Reading
from augscope.formats.kinds import OPEN_TABLE, UNUSED_FILE
from augscope.formats.pairing.paths import base_of
from augscope.formats.predictions import Predictions
from augscope.formats.storage.files import Location
from augscope.launch.served import SERVED_PREDICTIONS, UPLOADS
from augscope.ui.runtime.server import rerun_sessions
from augscope.ui.session import library
from augscope.ui.session.edits import EDITS, Edits, Which, change_of, set_change
from augscope.ui.session.screen import clear_screen
from augscope.ui.session.stored import forget_kept_settings
from augscope.ui.session.upload import Upload, UploadRole
from augscope.ui.session.uploaded_predictions import is_named_as_prediction, would_replace_masks
from augscope.ui.session.uploads import NamedFiles
from augscope.ui.session.visit import Local, visit

ASKED: Local[list[str]] = Local(list)
"""The tables whose reading the visitor is being asked for, the present one first."""

_MOST_TRIED = 20


class _SeenFiles(NamedTuple):
    listed: tuple[Upload, ...]
    dataset: FileDataset | None


_SEEN: Local[_SeenFiles | None] = Local(lambda: None)
"""The browser's files as this tab last saw them."""


def predictions_of(set_name: str) -> Predictions | None:
    """Return the visitor's own predictions for a dataset, or else those from the command line."""
    return visit().uploads.predictions.get(library.open_set(set_name)) or SERVED_PREDICTIONS.get(set_name)


@contextmanager
def changing() -> Iterator[None]:
    """Change the browser's files as they now stand, and then have its other tabs follow."""
    state = visit()
    locker = state.locker
    with state.lock, locker.lock:
        catch_up()
        before = locker.uploads.value, locker.field.value, locker.clearings
        try:
            yield
        finally:
            _SEEN.set(_SeenFiles(locker.uploads.value, locker.uploads.dataset))
    if before != (locker.uploads.value, locker.field.value, locker.clearings):
        rerun_sessions(lambda _, other: other is not state and other.browser == state.browser)


def catch_up() -> None:
    """Follow what has become of the browser's files since this tab last looked: put away, changed or cleared."""
    state = visit()
    locker, uploads = state.locker, state.uploads
    with state.lock, locker.lock:
        try:
            uploads.reopen()
            locker.field.reopen()
        except (DataError, MemoryFull) as error:
            state.errors.append(f"Your files are kept, but cannot be opened now. {error}")
        seen = _SEEN.value
        if state.clearings != locker.clearings:
            _forget_everything()
        elif seen and seen.listed != uploads.value:
            state.history.drop(uploads)
            _follow(seen.dataset, adding=set(seen.listed) <= set(uploads.value))
            library.leave_if_gone()
        _SEEN.set(_SeenFiles(uploads.value, uploads.dataset))


@changing()
def add(files: NamedFiles, role: UploadRole = "auto") -> None:
    """Add files, and go to the first sample that they give or speak of."""
    state = visit()
    uploads = state.uploads
    if not uploads.has_room(files):
        state.history.drop(uploads)
        uploads.delete_removed()
    stored, refused = uploads.store(files)
    arrivals = []
    for upload in stored:
        said = _in_role(upload, _likely_role(upload, alone=len(stored) == 1) if role == "auto" else role)
        if uploads.drop_if_repeated(said):
            refused.append(f"{said.name} is among your files already.")
        else:
            arrivals.append(said)
    if arrivals:
        _change_to([*uploads.value, *arrivals], {upload.path for upload in arrivals}, adding=True)
    state.errors += refused


@changing()
def read_as(chosen: Collection[Upload], role: UploadRole) -> None:
    """Say what some files, zips or folders are."""
    paths = {upload.path for upload in chosen}
    _change_to([_in_role(each, role) if each.path in paths else each for each in visit().uploads.value], paths)


@changing()
def pair(upload: Upload, image: Location) -> None:
    """Say which image a mask, a label file or a prediction is about."""
    listed = visit().uploads.value
    _change_to([replace(each, image=image) if each.path == upload.path else each for each in listed], {upload.path})


@changing()
def settle(tables: Collection[str], reading: Reading | None) -> None:
    """Say how the tables of those names are read, or with None that they are left out."""
    listed, touched = [], set()
    for upload, account in visit().uploads.accounts:
        own = {inner_name: reading for inner_name, table in account.tables.items() if table.name in tables}
        if own:
            touched.add(upload.path)
        listed.append(replace(upload, readings={**upload.readings, **own}) if own else upload)
    _change_to(listed, touched)


@changing()
def remove(*gone: Upload) -> None:
    """Take some off the list."""
    paths = {upload.path for upload in gone}
    _change_to([each for each in visit().uploads.value if each.path not in paths], set())


@changing()
def add_field(files: NamedFiles) -> None:
    """Add images from where the visitor's model must work. They are no part of their dataset."""
    field = visit().locker.field
    arrivals, refused = field.store(files)
    visit().errors += refused
    field.restore((*field.value, *(each for each in arrivals if not field.drop_if_repeated(each))))


@changing()
def clear_field() -> None:
    """Delete those images."""
    visit().locker.field.delete()


@changing()
def clear() -> None:
    """Delete the browser's files and its recipe, and all that has been drawn, hidden or started on the files."""
    visit().locker.clear()
    _forget_everything()


def _forget_everything() -> None:
    state = visit()
    state.clearings = state.locker.clearings
    ASKED.reset()
    _forget_samples()
    state.history.drop(state.uploads, EDITS)
    forget_kept_settings()
    state.messages.clear()
    library.leave_if_gone()


def _set_in_view() -> str | None:
    name = visit().set_name
    return name if name in library.set_captions() else None


def _image_in_view(*, of_any_set: bool, other_than: Path) -> Location | None:
    """Return the image that the visitor is looking at, or one next to it if that is the file in question."""
    state, name = visit(), _set_in_view()
    dataset = library.open_set(name) if name and of_any_set else state.uploads.dataset
    if dataset is None:
        return None
    at = dataset.positions.get(state.sample_name or "", 0) if of_any_set or name == UPLOADS else len(dataset) - 1
    files = (dataset.image_file(index) for index in (at, at - 1, (at + 1) % len(dataset)))
    return next((file.location for file in files if file and file.path != other_than.resolve()), None)


def _likely_role(upload: Upload, *, alone: bool) -> UploadRole:
    """Keep what may be a model's output from taking the place of true masks."""
    name = _set_in_view()
    if name is None:
        return "auto"
    is_named = is_named_as_prediction(upload)
    if not is_named and predictions_of(name) is None:
        return "auto"
    beside = _image_in_view(of_any_set=True, other_than=upload.path) if alone else None
    if not would_replace_masks(replace(upload, beside=beside), library.open_set(name)):
        return "auto"
    return "prediction" if is_named else "undecided"


def _in_role(upload: Upload, role: UploadRole) -> Upload:
    """Return an upload as the visitor says it is. A prediction is for the dataset in view, unless it was data."""
    if role in ("prediction", "undecided"):
        name = _set_in_view()
        was_listed = any(each.path == upload.path for each in visit().uploads.value)
        target = upload.target if was_listed or name in (None, UPLOADS) else library.open_set(name or UPLOADS)
        beside = upload.beside or _image_in_view(of_any_set=True, other_than=upload.path)
        return replace(upload, role="auto", purpose=role, target=target, beside=beside)
    beside = upload.beside if upload.target is None else None
    beside = beside or _image_in_view(of_any_set=False, other_than=upload.path)
    image = None if role in ("auto", "image") else upload.image
    return replace(upload, role=role, purpose="data", target=None, image=image, beside=beside)


def _change_to(listed: Sequence[Upload], touched: set[Path], *, adding: bool = False) -> None:
    state = visit()
    uploads, before = state.uploads, state.uploads.dataset
    known = {(upload.path, _gist(finding)) for upload, account in uploads.accounts for finding in account.findings}
    waiting = set(_open_tables())
    state.note(uploads)
    try:
        uploads.restore(tuple(listed))
    except (DataError, MemoryFull) as error:
        state.errors.append(f"Your files are as they were. {error}")
        return
    _follow(before, adding=adding)
    after = uploads.dataset
    if before is not None and after is not None and 0 < len(before.detection_sources) < len(after.detection_sources):
        state.notices.append(
            f"The detections of {len(after.detection_sources):,} models now count together: "
            f"{some(list(after.detection_sources))}. Remove any that should not, under Your files."
        )
    state.messages.clear()
    _open([at for each, account in uploads.accounts if each.path in touched for at in account.samples[:_MOST_TRIED]])
    ASKED.set([name for name in _open_tables() if name not in waiting or name in ASKED.value])
    for upload, account in uploads.accounts:
        for finding in account.findings:
            if (upload.path, _gist(finding)) in known or finding.kind == OPEN_TABLE.key:
                continue
            if finding.fault:
                state.errors.append(finding.message)
            elif finding.kind == UNUSED_FILE.key:
                state.notices.append(finding.message)


def _follow(before: FileDataset | None, *, adding: bool) -> None:
    """Keep of what the visitor has done on their earlier dataset what still holds for the present one."""
    state = visit()
    after = state.uploads.dataset
    if before is None or after is before:
        return
    if after is None:
        _forget_samples()
    else:
        _carry_edits_over(before, after, adding=adding)
        state.forget_locals_of(UPLOADS)


def _gist(finding: Finding) -> tuple[str, str]:
    """Return what stays of a finding when further uploads put its zip's name before its paths."""
    return finding.kind, base_of(finding.file) if finding.file else finding.message


def _open_tables() -> list[str]:
    tables = (table for _, account in visit().uploads.accounts for table in account.tables.values())
    return [table.name for table in tables if table.fitting]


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
    state.end_jobs()
    state.forget_locals_of(UPLOADS)
    clear_screen()


def _carry_edits_over(before: FileDataset, after: FileDataset, *, adding: bool) -> None:
    """Keep edits with their images, whose samples may be renamed or gone when files are removed."""
    edited = EDITS.value.samples_of(UPLOADS) & before.positions.keys()
    if not edited:
        return
    by_file = {file.location: name for index, name in enumerate(after.names) if (file := after.image_file(index))}
    names = {}
    for name in edited:
        file = before.image_file(before.positions[name])
        same = name if (adding or file is None) and name in after.positions else None
        if new := (by_file.get(file.location, same) if file else same):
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
