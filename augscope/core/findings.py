"""What is wrong with a user's data or code, or worth knowing about it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from augscope.core.errors import DataError

if TYPE_CHECKING:
    from augscope.core.sample import Sample


@dataclass(frozen=True)
class Finding:
    """One thing to tell the user. All its text is plain, and may hold names from their files.

    The text is for people. Code decides on `kind` and the other fields.

    Attributes
    ----------
    sample : str or None
        The sample's name; None where the finding concerns the dataset, or a file that belongs to no sample.
    kind : str
        The key of its `FindingKind`, such as ``"box_outside"``.
    message, cause : str
        What was found, and what most likely led to it.
    fault : bool
        False for a mere notice.
    rows : tuple of int
        The rows of ``Sample.boxes`` concerned, counted from 0.
    file : str or None
        The label file concerned.
    left_out : int
        How many of that file's shapes are not among the dataset's objects for this reason.
    seen : tuple of float
        The ``xyxy`` of the detection concerned, if there is one.
    seen_as : str
        That detection's class and score, for its tag.
    count, draws : int
        It was seen in `count` of the `draws` draws that were examined for it.
    transform : str or None
        The stage of a pipeline from which on it shows.
    draw : int or None
        The number of the worst draw.
    evidence : two Samples, or None
        What went into the worst draw, and what came out. ``augscope.show(finding)`` draws them.
    facts : mapping
        Further values that are particular to its kind, as plain JSON values.
    """

    sample: str | None
    kind: str
    message: str
    cause: str = ""
    fault: bool = True
    rows: tuple[int, ...] = ()
    file: str | None = None
    left_out: int = 0
    seen: tuple[float, ...] = ()
    seen_as: str = ""
    count: int = 0
    draws: int = 0
    transform: str | None = None
    draw: int | None = None
    evidence: tuple[Sample, Sample] | None = field(default=None, repr=False, compare=False)
    facts: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def share(self) -> float | None:
        """How often it happens, as a share of the draws."""
        return self.count / self.draws if self.draws else None

    def to_dict(self) -> dict[str, Any]:
        """Return all but the evidence, as plain JSON values."""
        values = {name: value for name, value in vars(self).items() if name != "evidence"}
        values.update(rows=list(self.rows), seen=list(self.seen), facts=dict(self.facts), share=self.share)
        return values


FINDING_KINDS: dict[str, FindingKind] = {}
"""Every kind that the imported modules have declared, by its key."""


@dataclass(frozen=True)
class FindingKind:
    """A kind of finding. Declare it once, as a constant, and call it to make a finding.

    Attributes
    ----------
    key : str
        The stable name that JSON and the manual use.
    meaning : str
        What a finding of this kind says, in a few words.
    fault, cause
        What its findings have, unless a call says otherwise.
    """

    key: str
    meaning: str
    fault: bool = True
    cause: str = ""

    def __post_init__(self) -> None:
        if FINDING_KINDS.setdefault(self.key, self) != self:
            raise ValueError(f"the kind of finding {self.key!r} is declared twice")

    def __call__(self, message: str, *, sample: str | None = None, **fields: Any) -> Finding:
        """Make a finding of this kind, with any further fields of `Finding`."""
        fields.setdefault("fault", self.fault)
        fields.setdefault("cause", self.cause)
        return Finding(sample, self.key, message, **fields)


UNREADABLE = FindingKind(
    "unreadable", "a file cannot be read", cause="The file is damaged, cut short, or not what its name says."
)


def unreadable(error: DataError, sample: str | None = None, file: str | None = None) -> Finding:
    """Report a file that could not be read."""
    return UNREADABLE(str(error), sample=sample, file=file)


def counted(count: int, noun: str) -> str:
    """Write ``1 box`` or ``1,200 boxes``."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith(("x", "s")) else "s")


def some(items: Sequence[object], most: int = 3) -> str:
    """List the first few items, and count the rest."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest
