"""The sets that a visitor can open, and the sample that follows them from page to page."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Annotated

from augscope.core.cache import ByteCache, freeze
from augscope.core.errors import DataError
from augscope.core.parameters import Choice, Number
from augscope.core.sample import SPLITS, Dataset, Sample, Split
from augscope.core.settings import Settings
from augscope.formats import FileDataset, load_dataset
from augscope.launch.served import APP_FOLDER, BUNDLED, SERVED, SERVED_SPLITS, UPLOADS
from augscope.steps import RecipeEntry, Step
from augscope.ui.session.edits import EDITS, Edits
from augscope.ui.session.stored import Position, Stored
from augscope.ui.session.visit import Local, first_set, visit

FIRST_PHOTO = "images/citrus.jpg"

SAMPLES = ByteCache(2 << 30)
"""Decoded samples and what operators derive from them. Entries belong to their dataset, and go with it."""

AWAITED: Local[str | None] = Local(lambda: None)
"""The uploaded sample that the visitor's link was for."""

_opening = threading.Lock()


class ViewPosition(Settings):
    """Which draw and which frame a visitor is looking at."""

    seed: Annotated[
        int,
        Number(
            label="Seed",
            help="With the sample's name and the draw's number, it fixes every random choice.",
            low=-(2**53),
            high=2**53,
            usual=(0, 100),
            step=1,
            integer=True,
            drawn=False,
            main=False,
        ),
    ] = 0
    draw: Annotated[
        int,
        Number(
            label="Draw",
            help="Which of this sample's draws is shown. In training, this is the epoch.",
            low=0,
            high=2**53,
            usual=(0, 100),
            step=1,
            integer=True,
            drawn=False,
            main=False,
        ),
    ] = 0
    frame: Annotated[
        int | None,
        Position(
            label="Frame", help="The frame of the clip, or the slice of the volume.", unset="", pace=12, loops=True
        ),
    ] = None


VIEW_POSITION = Stored("at", ViewPosition())


class SplitChoice(Settings):
    """The split that every page works on."""

    split: Annotated[
        str | None,
        Choice(
            label="Split",
            help="Browse and measure only this part of the dataset.",
            options={"all": "All splits", **{split: split for split in SPLITS}},
            unset="as the server was started",
        ),
    ] = None


class Filter(Settings):
    """Which samples the picker, its arrows and the gallery offer."""

    label: Annotated[
        int | None, Number(label="Class", help="", low=-(2**53), high=2**53, integer=True, drawn=False, unset="any")
    ] = None
    finding: str | None = None


PART = Stored("part", SplitChoice(), undoable=False, of_data=("split",))
FILTER = Stored("filter", Filter(), undoable=False, of_data=("label", "finding"))


@cache
def bundled(name: str) -> FileDataset:
    """Return one of the sets that come with the app."""
    return load_dataset(APP_FOLDER / "sample_data" / name)


def set_captions() -> dict[str, str]:
    """Return the sets that this visitor can open: the name in links, and the caption."""
    own = {UPLOADS: "Your files"} if visit().uploads.dataset else {}
    return own | {name: name for name in SERVED} | BUNDLED


def open_set(name: str) -> FileDataset:
    """Return one of those sets."""
    if name in BUNDLED:
        with _opening:
            return bundled(name)
    uploaded = visit().uploads.dataset
    return uploaded if uploaded and name == UPLOADS else SERVED[name]


@dataclass(frozen=True, eq=False)
class VisitorDataset(Dataset):
    """A dataset as one visitor sees it: with their edits, from the cache, and with `frame` one frame of each clip.

    It has every split, so that draws are what they are in training. Pages browse and measure only `indices`.
    """

    name: str
    files: FileDataset
    edits: Edits
    frame: int | None = None
    split: Split | None = None

    @property
    def indices(self) -> Sequence[int]:
        """The samples of the split that the visitor has chosen, or all."""
        return self.files.indices_of(self.split)

    @property
    def splits(self) -> Sequence[Split | None]:
        return self.files.splits

    @property
    def members(self) -> Mapping[Split | None, Sequence[int]]:
        return self.files.members

    @property
    def unknown_labels(self) -> Collection[int]:
        return self.files.unknown_labels

    @property
    def names(self) -> Sequence[str]:
        return self.files.names

    @property
    def positions(self) -> Mapping[str, int]:
        return self.files.positions

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        if image:
            sample = SAMPLES.get(index, lambda: freeze(self.files.read(index)), owner=self.files)
        else:
            sample = self.files.read(index, image=False, mask=mask)
        sample = self.edits.applied(self.name, sample)
        return sample if self.frame is None else sample.frame(self.frame % len(sample.image))


@dataclass(frozen=True, eq=False)
class WithPhotos(Dataset):
    """A set of one image, followed by the sample photos without their labels, so that it has partners to mix with."""

    own: Dataset
    photos: VisitorDataset

    @cached_property
    def names(self) -> list[str]:
        return [*self.own.names, *(f"sample photos/{name}" for name in self.photos.names)]

    @property
    def splits(self) -> Sequence[Split | None]:
        return [self.own.splits[0]] * len(self)

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        if index == 0:
            return self.own.read(0, image=image, mask=mask)
        photo = self.photos.read(index - 1, image=image, mask=False)
        return Sample(self.names[index], photo.image, split=self.own.splits[0])


@dataclass(frozen=True, eq=False)
class Selection:
    """The sample that a visitor has chosen."""

    visitor_dataset: VisitorDataset
    index: int

    @property
    def name(self) -> str:
        """Its name within its dataset."""
        return self.visitor_dataset.names[self.index]

    @property
    def subject(self) -> str:
        """Its name among all sets."""
        return f"{self.visitor_dataset.name}/{self.name}"

    @property
    def version(self) -> tuple[object, ...]:
        """Stays equal for as long as the dataset looks the same to the visitor."""
        return self.visitor_dataset.files, self.visitor_dataset.edits, self.frame

    @cached_property
    def all_frames(self) -> Sample:
        """All of it. An image that cannot be read raises a DataError, and such a mask is named on the page."""
        dataset = self.visitor_dataset
        try:
            return dataset.read(self.index)
        except DataError as error:
            if not dataset.files.has_mask(self.index):
                raise
            sample = dataset.files.read(self.index, mask=False)
            visit().errors.append(f"{self.name} is shown without its mask. {error}")
            return dataset.edits.applied(dataset.name, sample)

    @cached_property
    def frame(self) -> int:
        """The frame in view: at first a clip's first, and a volume's middle slice."""
        if self.all_frames.kind == "image":
            return 0
        count = len(self.all_frames.image)
        if VIEW_POSITION.value.frame is not None:
            return min(VIEW_POSITION.value.frame, count - 1)
        return count // 2 if self.all_frames.kind == "volume" else 0

    @cached_property
    def flat(self) -> Sample:
        """The image, or the frame in view."""
        return self.all_frames.frame(self.frame)

    def input_of(self, steps: Iterable[RecipeEntry]) -> Sample:
        """Return what some steps are run on: the frame in view, unless that cannot stand for the others."""
        masked = self.all_frames.mask is not None
        traits = [step.traits for step in steps if isinstance(step, Step)]
        deep = any(each.uses_depth or (masked and each.reads == "mask") for each in traits)
        return self.all_frames if deep else self.flat

    def partners(self, *, flat: bool = True) -> Dataset:
        """Return the dataset in which mixing steps find their partners."""
        visitor_dataset = replace(self.visitor_dataset, frame=self.frame) if flat else self.visitor_dataset
        return (
            visitor_dataset
            if len(visitor_dataset) > 1
            else WithPhotos(visitor_dataset, VisitorDataset("photos", open_set("photos"), Edits()))
        )


def choose(set_name: str, sample_name: str | None = None) -> None:
    """Go to a sample, or with no name to a dataset's first."""
    state = visit()
    state.set_name, state.sample_name = set_name, sample_name
    state.has_chosen = sample_name is not None
    state.messages.clear()
    show_frame(frame=None)


def start_on(photo: str) -> None:
    """Go to one of the sample photos, unless the visitor or their link has chosen a sample, or they drew on one."""
    state = visit()
    if state.set_name == "photos" and not state.has_chosen and not EDITS.value.samples_of("photos"):
        state.sample_name = photo


def leave_if_gone() -> None:
    """Go to another sample if the one in view was uploaded, and is no longer there."""
    state, dataset = visit(), visit().uploads.dataset
    if state.set_name == UPLOADS and not (dataset and state.sample_name in dataset.positions):
        choose(UPLOADS if dataset else first_set())


def show_frame(frame: int | None) -> None:
    """Go to a frame of a clip, or a slice of a volume. Like going to a sample, that is nothing to undo."""
    VIEW_POSITION.restore(VIEW_POSITION.value.but(frame=frame))


def chosen(first_photo: str = FIRST_PHOTO) -> Selection:
    """Return the visitor's sample. If their link names one that is not here, say so and take the default."""
    state = visit()
    if state.set_name not in set_captions():
        if state.set_name == UPLOADS:
            AWAITED.set(state.sample_name)
            state.notices.append(
                f"This link is for an uploaded file. Open {state.sample_name or 'it'} again to see it."
            )
        else:
            state.notices.append(f"This server has no dataset named {state.set_name}, so another is shown.")
        state.set_name, state.sample_name = first_set(), None
    files, wanted = open_set(state.set_name), PART.value.split or SERVED_SPLITS.get(state.set_name)
    split = next((each for each in files.members if each == wanted), None)
    if state.sample_name not in files.positions:
        if state.sample_name is not None:
            state.notices.append(f"This dataset has no sample named {state.sample_name}, so another is shown.")
        state.sample_name = first_photo if state.set_name == "photos" else files.names[files.indices_of(split)[0]]
    assert state.sample_name is not None
    return Selection(
        VisitorDataset(state.set_name, files, EDITS.value, split=split), files.positions[state.sample_name]
    )
