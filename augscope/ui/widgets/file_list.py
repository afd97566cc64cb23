"""The list of a visitor's files: how each was read, and the ways to change that or to remove it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

from augscope.formats import FileDataset
from augscope.formats.gathering import Account, Given, Table
from augscope.ui.session import own_files
from augscope.ui.session.visit import visit
from augscope.ui.widgets.findings import in_controls
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.picker import pick, short_names
from augscope.ui.widgets.text import plain
from augscope.ui.widgets.uploader import more_inputs

T = TypeVar("T")

_ON_A_PAGE, _MOST_FINDINGS, _MOST_IMAGES = 8, 3, 500
_ROLES = {
    "auto": "As found",
    "image": "As image",
    "mask": "As mask",
    "labels": "As labels",
    "detections": "As detections",
}


def files_menu(label: str) -> None:
    """Show the menu with the list and the further uploaders. It is called `label` while there are no files."""
    accounts = visit().uploads.accounts
    is_faulty = any(finding.fault for _, account in accounts for finding in account.findings)
    menu = st.popover(
        f"Your files ({len(accounts):,})" if accounts else label,
        icon=":material/warning:" if is_faulty else ":material/folder_open:",
        help="See, change and remove your files, or open a folder.",
        key="files menu",
        on_change="rerun",
    )
    with menu, st.container(width=600):
        with st.container():
            file_list("menu", rows=bool(menu.open))
        more_inputs()


def file_list(key: str, *, rows: bool = True) -> None:
    """Show the list, those with a fault first. Without `rows`, show only its heading."""
    uploads = visit().uploads
    if not uploads.value:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("#### Your files", anchors=False)
        st.space("stretch")
        st.button(
            "Clear my files",
            key=f"{key} clear",
            on_click=own_files.clear,
            icon=":material/delete:",
            help="Delete them all from the server, with your edits of them. This cannot be undone.",
        )
    if rows:
        listed = sorted(uploads.accounts, key=lambda item: not any(finding.fault for finding in item[1].findings))
        with st.container(gap="xsmall"):
            for given, account in _paged(f"{key} files", listed):
                _row(f"{key} {given.path.parent.name}", given, account, uploads.dataset)


def _paged(key: str, items: Sequence[T]) -> Sequence[T]:
    pages = -(-len(items) // _ON_A_PAGE)
    page = st.pagination(pages, key=f"{key} {pages}") if pages > 1 else 1
    return items[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]


def _row(key: str, given: Given, account: Account, dataset: FileDataset | None) -> None:
    with st.container(key=f"file-{key}", border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
            name = given.name + "/" * given.path.is_dir()
            st.markdown(f"**{plain(name)}** · {plain(', '.join(account.uses) or 'not used')}", width="stretch")
            kinds = ["image", "mask"] if given.is_picture else ["labels", "detections"]
            pick(
                f"{key} role",
                "Read as",
                list(_ROLES) if given.is_bundle else list(dict.fromkeys(["auto", *kinds, given.role])),
                given.role,
                lambda role: own_files.amend(given, role=role),
                format_func=_ROLES.get,
                width=140,
            )
            remove = {"help": f"Remove {plain(name)}", "on_click": own_files.remove, "args": (given,)}
            st.button("", key=f"Remove {key}", icon=":material/close:", type="tertiary", **remove)  # type: ignore[arg-type]
        for finding in account.findings[:_MOST_FINDINGS]:
            text = plain(in_controls(f"{finding.message.rstrip('.')}. {finding.cause * finding.fault}", uploaded=True))
            if finding.fault:
                st.markdown(f":small[:red[{text}]]")
            else:
                st.caption(text)
        if len(account.findings) > _MOST_FINDINGS:
            st.caption(f"The Data page lists {len(account.findings) - _MOST_FINDINGS:,} more.")
        is_unpaired = any(each.kind.endswith("without_image") for each in account.findings) and not given.is_bundle
        if dataset and 1 < len(dataset) <= _MOST_IMAGES and (account.partner or is_unpaired):
            _image_picker(key, given, account, dataset)
        for table in _paged(f"{key} tables", account.tables):
            _table_row(key, table, named=given.is_bundle)


def _image_picker(key: str, given: Given, account: Account, dataset: FileDataset) -> None:
    labels = short_names(dataset.names)
    images = {file.name: labels[name] for at, name in enumerate(dataset.names) if (file := dataset.image_file(at))}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("Goes with", width="content")
        pick(
            f"{key} image",
            "Goes with",
            list(images),
            account.partner,
            lambda image: own_files.amend(given, image=image),
            format_func=images.get,
            placeholder="Choose its image",
            width=245,
        )


def _table_row(key: str, table: Table, *, named: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        how = f"Read as {table.reading}." if table.reading else "Left out."
        st.caption(plain(f"{table.name}: " * named + how), width="content")
        if st.button("Change", key=f"{key} table {table.name}", icon=":material/table_edit:", type="tertiary"):
            own_files.ASKED.set([table.name])
            lift()
