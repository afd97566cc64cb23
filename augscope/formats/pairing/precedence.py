"""Where label files that arrived at different times speak of one image, the later is used.

Detections give way only to a later version of their own file. Any other is taken for another model's.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from augscope.core.findings import UNREADABLE, Finding, counted, some
from augscope.formats.kinds import UNUSED_FILE
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.pairing.paths import base_of, without_copy_number
from augscope.formats.storage.tree import DataInput, FileTree

SheetUse = Literal["objects", "classes", "detections"]


class _Claim(NamedTuple):
    """One sheet's entry for an image. A guess has the turn -1, and so gives way to any other."""

    turn: int
    match: SheetMatch
    key: Hashable

    @property
    def file(self) -> str:
        return self.match.sheet.pictures[self.key].origin


@dataclass
class _Coverage:
    """The images that a file speaks of, or would if it could be read."""

    use: SheetUse | None = None
    samples: set[int] = field(default_factory=set)


def outdated_files(
    tree: FileTree, matches: Sequence[SheetMatch], findings: Sequence[Finding], names: Sequence[str]
) -> dict[str, DataInput]:
    """Return the label files that later ones replace as a whole, each with the input of such a one."""
    outdated = {}
    losses = Counter[str]()
    winners = {}
    for lost, won in _contests(tree, matches):
        if lost.turn >= 0:
            losses[lost.file] += 1
            winners[lost.file] = won.file
    entries = Counter(match.sheet.pictures[key].origin for match in matches for key in match.samples)
    for name, count in losses.items():
        if count == entries[name]:
            outdated[name] = tree.input_of(winners[name])

    namesakes: dict[str, list[str]] = defaultdict(list)
    files = _label_files(matches, findings, names)
    for name in sorted(files, key=lambda name: tree.input_of(name).turn):
        key = without_copy_number(base_of(name))
        for earlier in namesakes[key]:
            if _is_new_version(tree, name, files[name], earlier, files[earlier], names):
                outdated[earlier] = tree.input_of(name)
        namesakes[key].append(name)
    return outdated


def prefer_later(tree: FileTree, matches: Sequence[SheetMatch]) -> list[Finding]:
    """Take single images away from the files that a later one also labels, and say so."""
    losses: dict[str, Counter[str]] = defaultdict(Counter)
    taken: dict[SheetMatch, set[Hashable]] = defaultdict(set)
    for lost, won in list(_contests(tree, matches)):
        kept = won.match.sheet.pictures[won.key]
        if kept.id is None:  # The image keeps the id that detections and pycocotools know it by.
            won.match.sheet.pictures[won.key] = kept._replace(id=lost.match.sheet.pictures[lost.key].id)
        losses[lost.file][won.file] += 1
        taken[lost.match].add(lost.key)
        del lost.match.samples[lost.key]
    for match, keys in taken.items():
        match.sheet.flaws = [flaw for flaw in match.sheet.flaws if flaw.key not in keys]
    findings = []
    for name, winners in losses.items():
        message = f"For {counted(winners.total(), 'image')}, {some(list(winners))} is used instead of {name}."
        findings.append(UNUSED_FILE(message, cause="Of two label files for one image, the later is used.", file=name))
    return findings


def number_models(tree: FileTree, matches: Sequence[SheetMatch]) -> None:
    """Put detections of the same images that arrived apart in different groups, so that they add up."""
    models: list[dict[int, DataInput]] = []
    for match in matches:
        if _use_of(match) != "detections" or not match.samples:
            continue
        inputs = {at: tree.input_of(match.sheet.pictures[key].origin) for key, at in match.samples.items()}
        match.group = next((number for number, model in enumerate(models) if _agree(model, inputs)), len(models))
        if match.group == len(models):
            models.append({})
        models[match.group].update(inputs)
        if match.group > 0:
            match.as_labels = False


def _agree(model: dict[int, DataInput], inputs: dict[int, DataInput]) -> bool:
    return all(model.get(sample, given) is given for sample, given in inputs.items())


def _use_of(match: SheetMatch) -> SheetUse:
    if not match.is_truth:
        return "detections"
    return "classes" if match.sheet.only_image_labels else "objects"


def _contests(tree: FileTree, matches: Sequence[SheetMatch]) -> Iterator[tuple[_Claim, _Claim]]:
    """Yield each entry that gives way, with the one that is used instead."""
    claims: dict[tuple[SheetUse, int], list[_Claim]] = defaultdict(list)
    for match in matches:
        use = _use_of(match)
        for key, sample in match.samples.items():
            claims[use, sample].append(_Claim(-1 if key in match.guessed else match.turn, match, key))
    for (use, _), rivals in claims.items():
        rivals.sort(key=lambda claim: (-claim.turn, -claim.match.turn))
        for at, lost in enumerate(rivals):
            for won in rivals[:at]:
                is_later = (won.turn, won.match.turn) > (lost.turn, lost.match.turn)
                if is_later and (use != "detections" or _is_same_model(tree, won, lost)):
                    yield lost, won
                    break


def _is_same_model(tree: FileTree, won: _Claim, lost: _Claim) -> bool:
    if lost.turn < 0 <= won.turn:
        return True
    return _have_one_name(tree, won.file, lost.file)


def _have_one_name(tree: FileTree, name: str, other: str) -> bool:
    """Whether two files are called the same, and so are any zips or folders that both lie in."""
    first, second = tree.input_of(name), tree.input_of(other)
    if first.is_bundle and second.is_bundle and without_copy_number(first.name) != without_copy_number(second.name):
        return False
    return without_copy_number(base_of(name)) == without_copy_number(base_of(other))


def _label_files(
    matches: Sequence[SheetMatch], findings: Sequence[Finding], names: Sequence[str]
) -> dict[str, _Coverage]:
    files: dict[str, _Coverage] = defaultdict(_Coverage)
    for match in matches:
        use = _use_of(match)
        for key, picture in match.sheet.pictures.items():
            files[picture.origin].use = use
            if key in match.samples:
                files[picture.origin].samples.add(match.samples[key])
    positions = {name: at for at, name in enumerate(names)}
    for finding in findings:
        if finding.kind == UNREADABLE.key and finding.file:
            own = positions.get(finding.sample or "")
            files[finding.file].samples.update(() if own is None else [own])
    return files


def _is_new_version(
    tree: FileTree, name: str, later: _Coverage, earlier_name: str, earlier: _Coverage, names: Sequence[str]
) -> bool:
    """Tell whether a file corrects an earlier one of its name, and is not the labels of other images."""
    given, before = tree.input_of(name), tree.input_of(earlier_name)
    if given.turn == before.turn:
        return False
    if later.use is None:
        return earlier.use is None and not given.is_bundle and later.samples == earlier.samples
    if earlier.use not in (None, later.use):
        return False
    if earlier.use == "detections" and not _have_one_name(tree, name, earlier_name):
        return False
    if earlier.samples:
        return 2 * len(earlier.samples & later.samples) > len(earlier.samples)
    if not given.is_bundle and not before.is_bundle:
        return True
    return any(tree.input_of(names[at]).turn <= before.turn for at in later.samples)
