"""Where the field's images come from: an upload of their own, a split, or an example."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import streamlit as st

from augscope.core.findings import counted
from augscope.core.sample import Dataset, Sample
from augscope.core.settings import Settings
from augscope.recipe import Recipe
from augscope.statistics.pixels import spread
from augscope.ui.session import own_files
from augscope.ui.session.stored import Stored
from augscope.ui.session.uploads import NamedFiles
from augscope.ui.session.visit import visit
from augscope.ui.widgets.picker import pick
from augscope.ui.widgets.text import plain
from augscope.ui.widgets.uploader import file_input

_CAPTIONS = {"upload": "Your upload", "val": "The val split", "test": "The test split", "example": "An example"}
_EXAMPLE_CAMERA = Recipe(steps=[{"op": "color", "value": [0.4, 0.5]}, {"op": "blur", "sigma": [2, 3]}])
_EXAMPLE_IMAGES = 30


class FieldChoice(Settings):
    """Which images stand for the field."""

    source: Literal["upload", "val", "test", "example"] = "upload"


FIELD = Stored("field", FieldChoice(), undoable=False, of_data=("source",))


class FieldImages(NamedTuple):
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


def choose_field(dataset: Dataset) -> FieldImages | None:
    """Show the controls, and return the field once there is one."""
    splits = [split for split in ("val", "test") if split in dataset.members and len(dataset.members) > 1]
    sources = ["upload", *splits, "example"]
    source = FIELD.value.source if FIELD.value.source in sources else "upload"
    pick(
        "field source",
        "Images from where the model must work",
        sources,
        source,
        lambda chosen: FIELD.update(source=chosen),
        format_func=_CAPTIONS.get,
        label_visibility="visible",
    )
    with st.container(key="drop-target"):
        file_input("field", "A few dozen images, a zip or a clip, without labels", _take, accept_multiple_files=True)
    if source == "example":
        st.caption("The example is the dataset's own images, as a darker camera that is out of focus would take them.")
        return FieldImages(_ThroughAnotherCamera(dataset), source)
    return _uploaded() if source == "upload" else FieldImages(source, source)


def _take(files: NamedFiles) -> None:
    own_files.add_field(files)
    FIELD.update(source="upload")


def _uploaded() -> FieldImages | None:
    field = visit().locker.field
    if not field.value:
        return None
    st.button("Remove the field's files", icon=":material/delete:", on_click=own_files.clear_field)
    files = counted(len(field.value), "upload")
    if not field.dataset:
        st.warning(plain(f"No image was found in {files}."))
        return None
    st.caption(f"{counted(len(field.dataset), 'sample')} from {files}.")
    return FieldImages(field.dataset, field.value)
