"""Judging the classes that came back. Code may number them as it likes, so long as it does so alike in every draw."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from augscope.audit import causes
from augscope.audit.complaints import ClassPair, Complaint, DrawObservation
from augscope.audit.kinds import LABELS_MISALIGNED, MASK_NOT_SWAPPED

Numbering = Mapping[tuple[Hashable, Hashable], Hashable]
"""What each of the dataset's classes of objects, masks or images comes back as."""


def _meant(pair: ClassPair) -> tuple[Hashable, Hashable]:
    return (pair.of, pair.pose), pair.opposite if pair.mirrored else pair.label


def _telling(pairs: Iterable[ClassPair]) -> list[ClassPair]:
    return [pair for pair in pairs if pair.mirrored is not None or pair.opposite == pair.label]


def numbering_of(observations: Iterable[DrawObservation]) -> Numbering:
    """Find the numbering that most draws follow. Mirrored draws speak of a sided class only where no others do."""
    pairs = _telling(pair for each in observations for pair in each.pairs)
    votes: dict[tuple[Hashable, Hashable], Counter[Hashable]] = defaultdict(Counter)
    for pair in pairs:
        is_doubtful = pair.mirrored and pair.opposite != pair.label
        # Where every draw is a mirror, a class that keeps its number has not been exchanged.
        is_kept = is_doubtful and pair.pose is None and pair.returned == pair.label
        returned = pair.opposite if is_kept else pair.returned
        votes[_meant(pair)][returned] += 1 if is_doubtful else 1000
    unchanged = sum(pair.returned in (pair.label, pair.opposite) for pair in pairs)
    numbering = {key: each.most_common(1)[0][0] for key, each in votes.items()}
    is_one_to_one = len({(key[0], each) for key, each in numbering.items()}) == len(numbering)
    if unchanged >= 0.4 * len(pairs) and not is_one_to_one and any(len(each) > 1 for each in votes.values()):
        return {key: key[1] if key[1] in each else numbering[key] for key, each in votes.items()}
    return numbering


def judge_numbering(observation: DrawObservation, numbering: Numbering, least: float) -> None:
    """Complain of the classes in a draw that do not follow a numbering."""
    for pair in _telling(observation.pairs):
        usual = numbering.get(_meant(pair), pair.returned)
        if pair.returned == usual:
            continue
        other_side = numbering.get(_meant(pair._replace(mirrored=not pair.mirrored)), pair.label)
        if pair.opposite != pair.label and pair.returned == other_side:
            where = "keeps its number in a mirror" if pair.mirrored else "changes sides without a mirror"
            kind = MASK_NOT_SWAPPED if pair.of == "mask" else LABELS_MISALIGNED
            cause = causes.CLASSES_NOT_SWAPPED if pair.mirrored else ""
            observation.add(Complaint(kind, f"The class {pair.name} {where}.", cause, 3, least=least))
        else:
            what = {"object": "An object", "mask": "A part of the mask", "image": "An image"}[pair.of]
            detail = (
                f"{what} of class {pair.name} came back as {_text(pair.returned)}, and elsewhere as {_text(usual)}."
            )
            cause = causes.LABELS_LEFT if pair.of == "object" else ""
            observation.add(Complaint(LABELS_MISALIGNED, detail, cause, 2, least=least))


def differences(
    first: Sequence[DrawObservation], second: Sequence[DrawObservation]
) -> list[tuple[ClassPair, Hashable]]:
    """Return a pair for each class that the second split numbers otherwise than the first, with the first's number."""
    usual, other = numbering_of(first), numbering_of(second)
    pairs = {_meant(pair): pair for each in second for pair in _telling(each.pairs)}
    return [(pairs[key], usual[key]) for key in other if key in usual and usual[key] != other[key]]


def _text(label: Hashable) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)
