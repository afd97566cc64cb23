"""Makes one tree of files, zips and folders that have arrived one after another, such as a visitor's uploads.

Each zip or folder lies in the tree under its own name, and single files lie at the top. An input that is alone is the
whole tree, just as if it were opened from the disk. What has come again in a later version is left out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.findings import unreadable
from augscope.core.limits import MAX_NAMES_BYTES
from augscope.core.progress import Progress, silent
from augscope.formats import images
from augscope.formats.labels import names, reader
from augscope.formats.pairing.paths import (
    base_of,
    in_other_splits,
    is_only_mask_words,
    split_named,
    stem_of,
    without_copy_number,
)
from augscope.formats.storage.files import File, Folder
from augscope.formats.storage.listing import source_of
from augscope.formats.storage.tree import Branch, DataInput, FileTree

# A zip or a folder is a new version of an earlier one if it has this share of that one's pictures, byte for byte.
_SHARE_UNDER_ONE_NAME, _SHARE_UNDER_ANOTHER = 0.5, 0.9
_PICTURES_COMPARED = 50


def tree_of_arrivals(inputs: Sequence[DataInput], progress: Progress) -> FileTree:
    """List inputs, which are in the order of their turns. One that cannot be read is a finding of its branch."""
    branches = [list_arrival(given, prefix, progress) for given, prefix in zip(inputs, _prefixes(inputs), strict=True)]
    tree = FileTree(inputs[0].path.parent, branches)
    _replace_whole_inputs(tree)
    _replace_pictures(tree)
    _replace_descriptions(tree)
    live = [branch for branch in branches if branch.replaced_by is None]
    if len(live) == 1 and live[0].prefix:
        alone = list_arrival(live[0].input, "", progress)
        tree.branches = [alone if branch is live[0] else branch for branch in branches]
        tree.first_turns = {}
    return tree


def list_arrival(given: DataInput, prefix: str, progress: Progress = silent, *, decode: bool = True) -> Branch:
    """List one input. With `decode`, a single picture that is damaged is left out, as a zip that is cut short is."""
    branch = Branch(given, prefix)
    try:
        if given.is_bundle:
            source = source_of(given.path, prefix)
            branch.add(File(source, name) for name in source.names(branch.findings, progress))
        else:
            branch.add([File(Folder(given.path.parent, prefix=prefix), prefix + given.name)])
            if decode and branch.pictures and (damage := _damage_at(given.path)):
                raise DataError(damage)
    except DataError as error:
        return Branch(given, prefix, findings=[unreadable(error, file=given.name)])
    return branch


def _prefixes(inputs: Sequence[DataInput]) -> list[str]:
    """A single file whose name is taken goes to a folder of its turn, with the files of its stem that came with it."""
    if len(inputs) == 1:
        return [""]
    first_turns: dict[str, int] = {}
    clashing = set()
    for given in inputs:
        is_taken = first_turns.setdefault(given.name, given.turn) < given.turn
        if is_taken and not given.is_bundle and not names.recognises(given.name):
            clashing.add((given.turn, stem_of(given.name)))
    prefixes = []
    taken: set[str] = set()
    for given in inputs:
        moves = not given.is_bundle and (given.turn, stem_of(given.name)) in clashing
        folder = f"upload {given.turn}/" if moves else ""
        copies = 1
        while folder + given.name in taken:
            folder = f"upload {given.turn}/" if copies == 1 else f"upload {given.turn} ({copies})/"
            copies += 1
        taken.add(folder + given.name)
        prefixes.append(f"{folder}{given.name}/" if given.is_bundle else folder)
    return prefixes


@lru_cache(4096)
def _damage_at(path: Path) -> str:
    return damage_of(File(Folder(path.parent), path.name))


def damage_of(file: File, *, decode: bool = True) -> str:
    """Say why a picture cannot be decoded, or without `decode` why its header cannot be read. Empty if it can."""
    try:
        if decode:
            images.read_pixels(file, at_least=64)
        else:
            images.read_header(file)
    except DataError as error:
        return str(error)
    return ""


def _replace_whole_inputs(tree: FileTree) -> None:
    for at, earlier in enumerate(tree.branches):
        if earlier.files and not earlier.input.is_bundle:
            continue
        later = next((branch for branch in tree.branches[at + 1 :] if _is_new_version(branch, earlier)), None)
        if later is not None:
            first_turns = (tree.first_turns.get(file.name, earlier.input.turn) for file in earlier.pictures)
            first_turn = min(first_turns, default=earlier.input.turn)
            tree.first_turns.update({file.name: first_turn for file in later.pictures})
            tree.branches[at] = Branch(earlier.input, earlier.prefix, replaced_by=later.input)


def _is_new_version(later: Branch, earlier: Branch) -> bool:
    if later.input.turn == earlier.input.turn or later.input.is_bundle != earlier.input.is_bundle:
        return False
    has_its_name = without_copy_number(later.input.name) == without_copy_number(earlier.input.name)
    if not earlier.files:
        return has_its_name
    if later.input.role != earlier.input.role or in_other_splits(later.prefix, earlier.prefix):
        return False
    if earlier.labels and not later.labels:
        return False
    if not earlier.pictures:
        return has_its_name and not later.pictures and _inner_names(earlier) <= _inner_names(later)
    if has_its_name:
        return _share_of_pictures(earlier, later) >= _SHARE_UNDER_ONE_NAME
    return _share_of_pictures(earlier, later) >= _SHARE_UNDER_ANOTHER


def _inner_names(branch: Branch) -> set[str]:
    return {file.inner_name for file in branch.files}


def _share_of_pictures(earlier: Branch, later: Branch) -> float:
    """Estimate how many of a branch's pictures the other has too, in whatever folder."""
    namesakes = defaultdict(list)
    for file in later.pictures:
        namesakes[base_of(file.name)].append(file)
    compared = earlier.pictures[:: len(earlier.pictures) // _PICTURES_COMPARED + 1]
    shared = [file for file in compared if any(_are_equal(file, other) for other in namesakes[base_of(file.name)])]
    return len(shared) / len(compared)


def _are_equal(file: File, other: File) -> bool:
    try:
        return file.source.size(file.name) == other.source.size(other.name) and file.read_bytes() == other.read_bytes()
    except DataError:
        return False


def _replace_pictures(tree: FileTree) -> None:
    """A picture that comes again under its name, unchanged or mended, is the one that it was."""
    namesakes: dict[str, list[tuple[Branch, File]]] = defaultdict(list)
    replaced: dict[Branch, dict[File, DataInput]] = defaultdict(dict)
    for branch in tree.branches:
        for file in branch.pictures:
            key = base_of(file.name)
            for owner, earlier in namesakes[key]:
                if _is_picture_again(branch, file, owner, earlier):
                    replaced[owner][earlier] = branch.input
                    tree.first_turns[file.name] = tree.first_turns.get(earlier.name, owner.input.turn)
                    namesakes[key].remove((owner, earlier))
                    break
        for file in branch.pictures:
            namesakes[base_of(file.name)].append((branch, file))
    for branch, files in replaced.items():
        branch.replace(files)


def _is_picture_again(branch: Branch, file: File, owner: Branch, earlier: File) -> bool:
    if file.inner_name != earlier.inner_name or branch.input.role != owner.input.role:
        return False
    if branch.input.turn == owner.input.turn or in_other_splits(branch.prefix, owner.prefix):
        return False
    if branch.input.beside != owner.input.beside and is_only_mask_words(stem_of(file.name)):
        return False  # Two photos may well have equal masks, both called mask.png.
    return _are_equal(file, earlier) or bool(damage_of(earlier, decode=False))


def _replace_descriptions(tree: FileTree) -> None:
    """A list of classes, or of a split, that comes without images takes the place of the last one of its name."""
    turns_with_pictures = {branch.input.turn for branch in tree.branches if branch.pictures}
    places: list[tuple[Branch, File]] = []
    for branch in tree.branches:
        lists = [file for file in branch.labels if file.suffix == ".txt" and split_named(stem_of(file.name))]
        for file in dict.fromkeys([*filter(_describes, branch.descriptions), *lists]):
            earlier = [place for place in places if _is_description_again(branch, file, *place)]
            if earlier and branch.input.turn not in turns_with_pictures:
                owner, replaced = earlier[-1]
                owner.replace({replaced: branch.input})
                places.remove(earlier[-1])
                branch.remove({file})
                file = file.under(replaced.name.removesuffix(file.inner_name))
                branch.add([file])
            places.append((branch, file))


def _describes(file: File) -> bool:
    """labels.txt may be a list of classes, or the boxes of one image."""
    if not reader.may_hold_labels(file.name):
        return True
    try:
        return not names.parse(file.read_text(MAX_NAMES_BYTES), file.name, []).says_nothing
    except DataError:  # It is read as a label file, and reported then.
        return False


def _is_description_again(branch: Branch, file: File, owner: Branch, earlier: File) -> bool:
    if owner is branch or branch.input.role == "detections":
        return False
    return f"/{earlier.name}".endswith(f"/{file.inner_name}")
