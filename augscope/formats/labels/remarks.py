"""What a reader has to say of many shapes alike: that it left them out, or had to guess."""

from __future__ import annotations

from typing import NamedTuple

from augscope.core.findings import Finding, FindingKind, counted
from augscope.formats.labels import kinds


class Spot(NamedTuple):
    """A file, and a place in it, such as "line 3". The place is empty where the whole file is meant."""

    file: str
    place: str

    def __str__(self) -> str:
        return f"{self.file}, {self.place}" if self.place else self.file


class Remark(NamedTuple):
    """Reads as "12 `noun`s were `fate`". Equal remarks on one sheet are counted together."""

    kind: FindingKind
    noun: str
    fate: str
    cause: str

    def finding(self, count: int, spots: list[Spot]) -> Finding:
        """Say it of `count` shapes, the first of which are at `spots`."""
        lead = "See"
        if count > len(spots):
            lead = "The first is in" if len(spots) == 1 else "The first are in"
        verb = "was" if count == 1 else "were"
        message = f"{counted(count, self.noun)} {verb} {self.fate}. {lead} {'; '.join(map(str, spots))}."
        left_out = count if self.kind in (kinds.NOT_READ, kinds.NO_OBJECT) else 0
        return self.kind(message, cause=self.cause, file=spots[0].file, left_out=left_out)


def not_read(noun: str, cause: str = "Only boxes, areas and keypoints are objects here.") -> Remark:
    """Of shapes that are left out."""
    return Remark(kinds.NOT_READ, noun, "not read", cause)


def not_kept(noun: str) -> Remark:
    """Of what an object has beside its class and its shape."""
    return Remark(kinds.NOT_KEPT, noun, "not kept", "An object keeps its class, score and shape, and nothing else.")


def guessed(noun: str, fate: str, remedy: str) -> Remark:
    """Of a choice between two readings, with how to settle it."""
    return Remark(kinds.GUESS, noun, fate, f"The file does not say. {remedy}")


def class_from(heading: str) -> Remark:
    """Of a table whose column of classes has an unusual name."""
    fate = f'given the class in the column "{heading.strip():.40}"'
    return guessed("row", fate, 'Head the right column "class".')


def ignored(noun: str, mark: str) -> Remark:
    """Of rows that a format marks as not to be trained on."""
    cause = f"The format marks them with {mark}. Crowd regions are not counted as objects."
    return Remark(kinds.CROWD_REGION, noun, "read as crowd regions", cause)


PREDICTED = Remark(kinds.PREDICTIONS, "predicted region", "read as detections", "Nobody has submitted them as labels.")
CLASSLESS = Remark(kinds.NO_CLASS, "shape", 'drawn with no class, and given the class "object"', "No label was picked.")
TRACK_IDS = not_kept("track id")
ATTRIBUTES = not_kept("attribute")
