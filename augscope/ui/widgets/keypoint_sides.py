"""The switch by which a visitor says that keypoints have no left and right, so that they can be mirrored."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from augscope.core.parameters import Flag
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.ui.session.stored import Section

NO_SIDES = Flag(
    label="Keypoints have no sides",
    help="A mirror then exchanges only those keypoints that the labels pair, instead of refusing unpaired ones.",
)


class KeypointSides(Settings):
    """Whether a recipe's ``keypoint_pairs`` is an empty list."""

    no_sides: Annotated[bool, NO_SIDES] = False


def sides_sections(sample: Sample, pairs: object, save: Callable[..., None]) -> list[Section]:
    """Return the switch, if a sample has keypoints and no `pairs` are listed. `save` takes ``keypoint_pairs``."""
    if sample.boxes.keypoints is None or pairs:
        return []

    def switch(no_sides: bool) -> None:
        save(keypoint_pairs=[] if no_sides else None)

    return [Section("keypoint sides", KeypointSides(no_sides=pairs is not None), switch)]
