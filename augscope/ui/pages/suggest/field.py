"""Where the field's images come from: an upload of their own, a split, or an example."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import streamlit as st

from augscope.core.findings import counted
from augscope.core.sample import Dataset, Sample
from augscope.recipe import Recipe
from augscope.statistics.pixels import spread
from augscope.ui.session.uploads import Files, Uploads
from augscope.ui.session.visit import Local, visit
from augscope.ui.widgets.text import plain
from augscope.ui.widgets.uploader import file_input

_UPLOAD, _EXAMPLE = "Your upload", "An example"
_EXAMPLE_CAMERA = Recipe(steps=[{"op": "color", "value": [0.4, 0.5]}, {"op": "blur", "sigma": [2, 3]}])
_EXAMPLE_IMAGES = 30

_FILES = Local(Uploads)
_SOURCE = Local(lambda: _UPLOAD)


class Field(NamedTuple):
    """What `suggest` takes as ``like``, and a value that changes whenever that does."""

    images: Sequence[Sample] | str
    version: Hashable


class _ThroughAnotherCamera(Dataset):
    """Some of a dataset's images, darker and out of focus, and without their labels."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._indices = spread(len(dataset), _EXAMPLE_IMAGES)

    @property
    def names(self) -> list[str]:
        return [self._dataset.names[index] for index in self._indices]

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        sample = self._dataset.read(self._indices[index], image=image, mask=False)
        return _EXAMPLE_CAMERA(Sample(sample.name, sample.image, kind=sample.kind))


def _take(files: Files) -> None:
    uploads = _FILES.value
    arrivals, refused = uploads.store(files)
    visit().errors += refused
    uploads.restore((*uploads.value, *(each for each in arrivals if not uploads.drop_if_repeated(each))))
    _SOURCE.set(_UPLOAD)


def choose_field(dataset: Dataset) -> Field | None:
    """Show the controls, and return the field once there is one."""
    splits = {f"The {split} split": split for split in ("val", "test") if split in dataset.members}
    sources = [_UPLOAD, *(splits if len(dataset.members) > 1 else ()), _EXAMPLE]
    st.session_state["field source"] = _SOURCE.value if _SOURCE.value in sources else _UPLOAD
    source = st.radio(
        "Images from where the model must work",
        sources,
        key="field source",
        on_change=lambda: _SOURCE.set(st.session_state["field source"]),
    )
    if source == _EXAMPLE:
        st.caption("The dataset's own images, as a darker camera that is out of focus would take them.")
        return Field(_ThroughAnotherCamera(dataset), source)
    if source != _UPLOAD:
        return Field(splits[source], source)
    file_input("field", "A few dozen images, a zip or a clip. They need no labels.", _take, accept_multiple_files=True)
    uploads = _FILES.value
    if uploads.value:
        st.button("Remove the field's files", icon=":material/delete:", on_click=uploads.delete)
    if uploads.dataset is None or not len(uploads.dataset):
        if uploads.value:
            st.warning(plain(f"No image was found in {counted(len(uploads.value), 'file')}."))
        return None
    st.caption(f"{counted(len(uploads.dataset), 'sample')} from {counted(len(uploads.value), 'file')}.")
    return Field(uploads.dataset, uploads.value)
