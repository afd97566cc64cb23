"""What a reader has to say of many shapes alike: that it left them out, or had to guess."""

from __future__ import annotations

from typing import NamedTuple

from augscope.core.findings import Finding, counted


class Remark(NamedTuple):
    """Reads as "12 `noun`s were `fate`". Equal remarks on one sheet are counted together."""

    kind: str
    noun: str
    fate: str
    cause: str
    fault: bool = False

    def finding(self, count: int, spots: list[tuple[str, str]]) -> Finding:
        """Say it of `count` shapes, the first of which are at `spots`: each a file, and a place in it."""
        places = "; ".join(", ".join(filter(None, spot)) for spot in spots)
        lead = "The first are in" if count > len(spots) > 1 else "The first is in" if count > len(spots) else "See"
        message = f"{counted(count, self.noun)} {'was' if count == 1 else 'were'} {self.fate}. {lead} {places}."
        left_out = count if self.kind in ("not_read", "no_object") else 0
        return Finding(None, self.kind, message, self.cause, self.fault, file=spots[0][0], left_out=left_out)


def not_read(noun: str, cause: str = "Only boxes, areas and keypoints are objects here.") -> Remark:
    """Of shapes that are left out."""
    return Remark("not_read", noun, "not read", cause)


def not_kept(noun: str) -> Remark:
    """Of what an object has beside its class and its shape."""
    return Remark("not_kept", noun, "not kept", "An object keeps its class, score and shape, and nothing else.")


def guessed(noun: str, fate: str, remedy: str) -> Remark:
    """Of a choice between two readings, with how to settle it."""
    return Remark("guess", noun, fate, f"The file does not say. {remedy}")


def ignored(noun: str, mark: str) -> Remark:
    """Of rows that a format marks as not to be trained on."""
    cause = f"The format marks them with {mark}. Crowd regions are not counted as objects."
    return Remark("crowd_region", noun, "read as crowd regions", cause)


PREDICTED = Remark("predictions", "predicted region", "read as detections", "Nobody has submitted them as labels.")
CLASSLESS = Remark("no_class", "shape", 'drawn with no class, and given the class "object"', "No label was picked.")
TRACK_IDS, DIFFICULT, ATTRIBUTES = not_kept("track id"), not_kept('"difficult" flag'), not_kept("attribute")
