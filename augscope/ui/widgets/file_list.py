"""The list of a visitor's files: how each was read, and the ways to change that or to remove it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

from augscope.core.findings import counted
from augscope.formats import FileDataset
from augscope.formats.kinds import AMBIGUOUS_IMAGE, LABELS_WITHOUT_IMAGE, MASK_WITHOUT_IMAGE
from augscope.formats.pairing.tables import TableQuestion
from augscope.formats.predictions import PREDICTIONS_UNPAIRED
from augscope.ui.session import own_files
from augscope.ui.session.accounts import Account
from augscope.ui.session.locker import kept_minutes
from augscope.ui.session.upload import Upload, UploadRole
from augscope.ui.session.visit import visit
from augscope.ui.widgets.findings import in_controls
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.picker import pick, short_names
from augscope.ui.widgets.text import plain
from augscope.ui.widgets.uploader import more_inputs

T = TypeVar("T")

_ON_A_PAGE, _MOST_FINDINGS, _MOST_IMAGES = 8, 3, 500
_ROLES: dict[UploadRole, str] = {
    "auto": "As found",
    "image": "As image",
    "mask": "As mask",
    "prediction": "As prediction",
    "labels": "As labels",
    "detections": "As detections",
}
_UNPAIRED = {kind.key for kind in (MASK_WITHOUT_IMAGE, LABELS_WITHOUT_IMAGE, AMBIGUOUS_IMAGE, PREDICTIONS_UNPAIRED)}


def files_menu(label: str) -> None:
    """Show the menu with the list and the further uploaders. It is called `label` while there are no files."""
    accounts = visit().uploads.accounts
    is_faulty = any(account.has_fault for _, account in accounts)
    menu = st.popover(
        f"Your files ({len(accounts):,})" if accounts else label,
        icon=":material/warning:" if is_faulty else ":material/folder_open:",
        help="See, change and remove your files, or open a folder.",
        key="files menu",
        on_change="rerun",
    )
    with menu, st.container(width=600):
        with st.container():
            if not visit().locker.is_empty:
                _heading("menu")
            if menu.open:
                _rows("menu")
        more_inputs()


def file_list(key: str) -> None:
    """Show the list, if there are any files. Those with a fault come first."""
    if visit().uploads.value:
        _heading(key)
        _rows(key)


def _heading(key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("#### Your files", anchors=False)
        st.space("stretch")
        st.button(
            "Clear my files",
            key=f"{key} clear",
            on_click=own_files.clear,
            icon=":material/delete:",
            help="Delete all that the server has of yours: uploads, predictions, your edits of them, and your recipe.",
        )
    st.caption(
        f"The server keeps your files and your recipe for this browser alone, until {_kept_time()} after you close its "
        "last tab. A link gives nobody access to the files."
    )


def _rows(key: str) -> None:
    uploads = visit().uploads
    listed = sorted(uploads.accounts, key=lambda item: not item[1].has_fault)
    with st.container(gap="xsmall"):
        for upload, account in _paged(f"{key} files", listed):
            _row(f"{key} {upload.path.parent.name}", upload, account, uploads.dataset)


def _kept_time() -> str:
    minutes = round(kept_minutes())
    return counted(minutes // 60, "hour") if minutes and minutes % 60 == 0 else counted(minutes, "minute")


def _paged(key: str, items: Sequence[T]) -> Sequence[T]:
    pages = -(-len(items) // _ON_A_PAGE)
    page = st.pagination(pages, key=f"{key} {pages}") if pages > 1 else 1
    return items[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]


def _row(key: str, upload: Upload, account: Account, dataset: FileDataset | None) -> None:
    with st.container(key=f"file-{key}", border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
            name = f"{upload.name}/" if upload.path.is_dir() else upload.name
            st.markdown(f"**{plain(name)}** · {plain(', '.join(account.uses) or 'not used')}", width="stretch")
            _role_picker(key, upload)
            st.button(
                "",
                key=f"Remove {key}",
                icon=":material/close:",
                type="tertiary",
                help=f"Remove {plain(name)}",
                on_click=own_files.remove,
                args=(upload,),
            )
        _findings(account)
        is_unpaired = not upload.is_bundle and any(each.kind in _UNPAIRED for each in account.findings)
        has_choice = dataset is not None and 1 < len(dataset) <= _MOST_IMAGES and upload.target is None
        if dataset and has_choice and (account.partner or is_unpaired):
            _image_picker(key, upload, account, dataset)
        for table in _paged(f"{key} tables", list(account.tables.values())):
            _table_row(key, table, named=upload.is_bundle)


def _role_picker(key: str, upload: Upload) -> None:
    roles: list[UploadRole] = list(_ROLES)
    if upload.is_picture:
        roles = ["auto", "image", "mask", "prediction"]
    elif not upload.is_bundle:
        roles = ["auto", "labels", "detections"]
    pick(
        f"{key} role",
        "Read as",
        [role for role in _ROLES if role in roles or role == upload.said],
        upload.said,
        lambda role: own_files.read_as([upload], role),
        format_func=_ROLES.get,
        placeholder="Read as",
        width=150,
    )


def _findings(account: Account) -> None:
    for finding in account.findings[:_MOST_FINDINGS]:
        text = f"{finding.message.rstrip('.')}."
        if finding.fault:
            st.markdown(f":small[:red[{plain(in_controls(f'{text} {finding.cause}'.strip(), uploaded=True))}]]")
        else:
            st.caption(plain(in_controls(text, uploaded=True)))
    if len(account.findings) > _MOST_FINDINGS:
        st.caption(f"The Data page lists {len(account.findings) - _MOST_FINDINGS:,} more.")


def _image_picker(key: str, upload: Upload, account: Account, dataset: FileDataset) -> None:
    labels = short_names(dataset.names)
    images = {file.location: labels[name] for at, name in enumerate(dataset.names) if (file := dataset.image_file(at))}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("Goes with", width="content")
        pick(
            f"{key} image",
            "Goes with",
            list(images),
            account.partner,
            lambda image: own_files.pair(upload, image),
            format_func=images.get,
            placeholder="Choose its image",
            width=245,
        )


def _table_row(key: str, table: TableQuestion, *, named: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        how = f"Read as {table.reading}." if table.reading else "Left out."
        st.caption(plain(f"{table.name}: {how}" if named else how), width="content")
        if st.button("Change", key=f"{key} table {table.name}", icon=":material/table_edit:", type="tertiary"):
            own_files.ASKED.set([table.name])
            lift()
