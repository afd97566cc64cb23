"""Which split each image is in: as data.yaml says, or else lists of images, label files, or folders."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from augscope.core.errors import DataError
from augscope.core.findings import UNREADABLE, Finding, counted, some
from augscope.core.sample import SPLITS, Split
from augscope.formats.images import SUFFIXES
from augscope.formats.kinds import NO_SPLIT, SPLIT_MISSING, SPLIT_OVERLAP
from augscope.formats.labels.label_sheet import ImageReference
from augscope.formats.labels.names import Names
from augscope.formats.pairing import class_folders
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.pairing.paths import folded, folder_of, in_other_splits, plain_parts, split_named, stem_of
from augscope.formats.storage.files import File, suffix_of

Claims = dict[Split, set[int]]

_UNREAD_LIST = "It lists the images of a split. Those that it may list are in no split until it can be read."


def splits_of_folders(folders: Iterable[str]) -> dict[str, Split | None]:
    """Return the split that each folder's outermost part names, leaving for last the parts that all of them share."""
    paths = {folder: folder.split("/") for folder in folders}
    shared = 0
    for parts in zip(*paths.values(), strict=False):
        if len(set(parts)) > 1:
            break
        shared += 1

    def split_of(parts: list[str], *, loosely: bool) -> Split | None:
        named = (split_named(part, loosely=loosely) for part in (*parts[shared:], *reversed(parts[:shared])))
        return next(filter(None, named), None)

    strict = {folder: split_of(parts, loosely=False) for folder, parts in paths.items()}
    loose = {folder: split_of(parts, loosely=True) for folder, parts in paths.items()}
    # One folder called test_tubes is no split, but beside train_tubes it is.
    if len(set(loose.values()) - {None}) < 2:
        return strict
    return {folder: strict[folder] or loose[folder] for folder in paths}


class SplitFinder:
    """Gives each of `names` the split of the first source that speaks of it.

    Attributes
    ----------
    lists : set of File
        The text files that were read, or could not be read, as lists of images.
    partly_used : dict
        The lists that say more than was read, each with a sentence on that.
    """

    def __init__(self, names: Sequence[str], finder: ImageFinder) -> None:
        self._names = names
        self._finder = finder
        self._splits: dict[int, Split | None] = {}
        self._lacks_held_out_list = False
        self._folders: dict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(names):
            self._folders[folder_of(name)].append(at)
        self.findings: list[Finding] = []
        self.lists: set[File] = set()
        self.partly_used: dict[File, str] = {}

    def find(
        self, descriptions: Mapping[File, Names], texts: list[File], matches: list[SheetMatch]
    ) -> list[Split | None]:
        """Return the splits. `texts` are the files that may list images, and `matches` the labels."""
        for file in sorted(descriptions, key=lambda file: stem_of(file.name) not in ("data", "dataset")):
            if descriptions[file].splits:
                self._settle(self._declared(file, descriptions[file], texts), [file.name])
        self._from_lists([file for file in texts if file not in self.lists])
        listed = set(self._splits) if self._lacks_held_out_list else set()
        by_folder = self._named_by_folders(matches)
        self._from_labels(matches, by_folder)
        self._from_folders(matches, by_folder)
        splits = [self._splits.get(at) for at in range(len(self._names))]
        if self._lacks_held_out_list:  # An image that it lists must not be trained on for lying in train/.
            splits = [None if split == "train" and at not in listed else split for at, split in enumerate(splits)]
        if any(splits) and not all(splits):
            rest = [name for name, split in zip(self._names, splits, strict=True) if not split]
            self.findings.append(NO_SPLIT(f"{counted(len(rest), 'image')} in no split: {some(rest)}."))
        return splits

    def _named_by_folders(self, matches: list[SheetMatch]) -> dict[str, Split | None]:
        """Return each folder's split. The folder of a class is none, although the class may be called "train"."""
        classes = next((each.sheet.image_labels for each in matches if each.sheet.format == class_folders.FORMAT), {})
        telling = {}
        for folder, members in self._folders.items():
            telling[folder] = folder
            for name in classes.get(members[0], ()):
                above, _, below = f"/{folder}/".rpartition(f"/{name}/")
                telling[folder] = f"{above}/{below}".strip("/")
        splits = splits_of_folders(telling.values())
        return {folder: splits[telling[folder]] for folder in self._folders}

    def _settle(self, claims: Claims, sources: Sequence[str]) -> None:
        source = some(sources)
        train, val, test = (claims.get(split, set()) for split in SPLITS)
        if train and train == val and test in (set(), train):
            images = counted(len(train), "image")
            message = f"{source} names the same {images} for train and val, so there are no splits."
            cause = "Scores on val say nothing of new images."
            self.findings.append(SPLIT_OVERLAP(message, cause=cause, fault=False, file=sources[0]))
            self._splits = dict.fromkeys(train) | self._splits
        for first, second in combinations(SPLITS, 2):
            both = claims.get(first, set()) & claims.get(second, set())
            shared = [self._names[at] for at in sorted(both) if self._splits.get(at, first)]
            if not shared:
                continue
            # What is held out is not trained on, unless that would leave nothing to train on.
            is_held_out = first == "train" and both != train
            if is_held_out:
                train -= both
            message = (
                f"{source}: {counted(len(shared), 'image')} in both {first} and {second}, "
                f"and taken as {second if is_held_out else first}: {some(shared)}."
            )
            cause = f"A loader that follows these files gives better scores on {second} than the model deserves."
            self.findings.append(SPLIT_OVERLAP(message, cause=cause, fault=first == "train", file=sources[0]))
        for split in SPLITS:
            for at in claims.get(split, ()):
                self._splits.setdefault(at, split)

    def _declared(self, file: File, names: Names, texts: list[File]) -> Claims:
        claims: Claims = defaultdict(set)
        lists = {folded(text.name): text for text in texts}
        for key, paths in names.splits.items():
            split = split_named(key) or "val"
            for path in paths:
                found = self._at_path(_places(folder_of(file.name), names.root, path), lists, split)
                claims[split].update(found or ())
                if found == [] and names.classes and self._finder.names:
                    message = f"{file.name} names {path:.200} for {key}, but the dataset has no image there."
                    cause = "That part was not exported or copied, or lies outside the folder that was opened."
                    self.findings.append(SPLIT_MISSING(message, cause=cause, file=file.name))
        return claims

    def _at_path(self, places: Iterable[str], lists: Mapping[str, File], split: Split) -> list[int] | None:
        for place in places:
            if place in lists:
                return self._listed(lists[place], split)
            inside = (folder for folder in self._folders if not place or f"{folded(folder)}/".startswith(f"{place}/"))
            if found := [at for folder in inside for at in self._folders[folder]]:
                return found
        return []

    def _from_lists(self, texts: list[File]) -> None:
        folders = defaultdict(list)
        for file in texts:
            if (split := split_named(stem_of(file.name))) and not self._finder.named_like(file.name):
                folders[folder_of(file.name)].append((file, split))
        # Pascal VOC splits its images in one way for each task, and Main has them all.
        for folder in sorted(folders, key=lambda folder: not folder.lower().endswith("main")):
            claims: Claims = defaultdict(set)
            train_or_val: set[int] = set()
            for file, split in folders[folder]:
                members = train_or_val if "trainval" in stem_of(file.name) else claims[split]
                members.update(self._listed(file, split) or ())
            if not self._lacks_held_out_list:
                claims["train"] |= train_or_val - claims["val"]
            self._settle(claims, [file.name for file, _ in folders[folder]])

    def _listed(self, file: File, split: Split) -> list[int] | None:
        """Return the images that a file lists, a line each, perhaps before something else. None if it is unreadable."""
        try:
            lines = file.read_text().splitlines()
        except DataError as error:
            self.findings.append(UNREADABLE(str(error), cause=_UNREAD_LIST, file=file.name, facts={"split": split}))
            self.lists.add(file)
            self._lacks_held_out_list |= split != "train"
            return None
        found: list[int] = []
        missing = []
        says_more = False
        for number, written in enumerate(lines, 1):
            line = written.strip().strip(",;").strip().strip("\"'")
            if not line or line.startswith("#"):
                continue
            images = self._find(file, line)
            first, *rest = line.split()
            if not images and rest:
                images = self._find(file, first)
                says_more |= bool(images) and suffix_of(rest[-1]) not in SUFFIXES
            found += images
            if not images:
                missing.append(f"{line:.100} (line {number})")
        if says_more:
            self.partly_used[file] = f"{file.name} gives a split by its first column. Its other columns are not read."
        elif found or not missing:
            self.lists.add(file)
        if found and missing:
            message = f"{file.name} lists {counted(len(missing), 'image')} not in the dataset: {some(missing)}."
            cause = "They were moved, renamed or left out of this copy."
            self.findings.append(SPLIT_MISSING(message, cause=cause, file=file.name))
        return found

    def _find(self, file: File, line: str) -> list[int]:
        found = self._finder.find(ImageReference(file.name, line))
        if len(found) != 1 or in_other_splits("/".join(plain_parts(line)[:-1]), folder_of(self._names[found[0]])):
            return []
        return found

    def _from_labels(self, matches: list[SheetMatch], by_folder: Mapping[str, Split | None]) -> None:
        claims: dict[str, Claims] = defaultdict(lambda: defaultdict(set))
        files = defaultdict(list)
        for match in matches:
            sheet = match.sheet
            for key, at in match.samples.items():
                if (subset := sheet.pictures[key].subset) and (split := split_named(subset, loosely=True)):
                    self._splits.setdefault(at, split)
            split = None if sheet.origin.endswith("/") else split_named(stem_of(sheet.origin), loosely=True)
            # A file for the images of several splits, or of a single image, is not named after a split.
            if split is None or any(each.own_file for each in sheet.pictures.values()):
                continue
            if len({by_folder[folder_of(self._names[at])] for at in match.samples.values()} - {None}) < 2:
                claims[folder_of(sheet.origin)][split].update(match.samples.values())
                files[folder_of(sheet.origin)].append(sheet.origin)
        for folder, each in claims.items():
            self._settle(each, files[folder])

    def _from_folders(self, matches: list[SheetMatch], by_folder: Mapping[str, Split | None]) -> None:
        """Go by the image's folder, or else by that of its own label file."""
        for folder, split in by_folder.items():
            for at in self._folders[folder] if split else ():
                self._splits.setdefault(at, split)
        per_image = [match for match in matches if match.sheet.origin.endswith("/")]
        by_label_folder = splits_of_folders(match.sheet.origin[:-1] for match in per_image)
        for match in per_image:
            for at in match.samples.values():
                self._splits.setdefault(at, by_label_folder[match.sheet.origin[:-1]])


def _places(folder: str, root: str, path: str) -> Iterator[str]:
    """Yield where a path in a data.yaml may lead: it is often from another machine, or starts with a wrong ``..``."""
    own = plain_parts(path)
    parts = [*plain_parts(root), *own]
    # The part that names the split is never dropped, since images/ alone would take in every split.
    last = max((at for at, part in enumerate(own) if split_named(part, loosely=True)), default=max(len(own) - 1, 0))
    for base in dict.fromkeys([folder, folder_of(folder), ""]):
        for start in range(len(parts) - len(own) + last + 1):
            yield folded("/".join(filter(None, [base, *parts[start:]])))
