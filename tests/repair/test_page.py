"""The Data page offers the repairs, and hands over the files of those that are ticked."""

import io
import zipfile

import streamlit as st

from tests.formats.making import BOX, JPEG, voc, zipped
from tests.ui import driving as ui

FLIPPED, EMPTY = [60, 50, 40, 30], [7, 7, 7, 7]


def test_only_ticked_repairs_are_downloaded(monkeypatch):
    contents = {}
    monkeypatch.setattr(st, "download_button", lambda label, data, *_, **options: contents.update({label: data}))
    files = {"a.jpg": JPEG, "a.xml": voc(boxes=[BOX, FLIPPED, EMPTY]), "b.jpg": JPEG, "b.xml": voc("b.jpg")}
    app = ui.upload(ui.open_page("data"), ("set.zip", zipped(files)))
    ui.finish_jobs(app)
    captions = [image.caption for each in app.get("image") for image in each.proto.imgs if image.caption]
    assert captions == ["Before", "After"]

    app.checkbox(key="repair box_flipped 0").uncheck()
    ui.run(app)
    for label, boxes in (("(1 repair)", [BOX, FLIPPED]), ("(2 repairs)", [BOX, [40, 30, 60, 50]])):
        with zipfile.ZipFile(io.BytesIO(contents[f"Download the changed files {label}"]())) as archive:
            assert archive.namelist() == ["augscope-changes.txt", "a.xml"]
            assert archive.read("a.xml").decode() == voc(boxes=boxes)
