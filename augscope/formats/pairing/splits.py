"""Which split each image is in: as data.yaml says, or else lists of images, label files, or folders."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from augscope.core.errors import DataError
from augscope.core.findings import Finding, counted, some
from augscope.core.sample import SPLITS, Split
from augscope.formats.images import SUFFIXES
from augscope.formats.labels.label_sheet import ImageReference
from augscope.formats.labels.names import Names
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.matching import Match
from augscope.formats.pairing.paths import folded, folder_of, in_other_splits, place_of, plain_parts, stem_of
from augscope.formats.storage.files import File, suffix_of

Claims = dict[Split, set[int]]

_WORD = re.compile(r"(?:(train(?:ing|val)?)|(val(?:id(?:ation)?)?|eval|dev)|(test(?:ing)?))(?:set|dataset|data|list)?")
_FILLER = re.compile(r"\d+|obj|sets?|dataset|splits?|autosplit|list|files|ids|dev")


@lru_cache(4096)
def split_named(text: str, *, loosely: bool = False) -> Split | None:
    """Return the split that a name such as ``val2017`` or ``imagesTr`` is; `loosely`, that ``plates_val`` holds."""
    words = place_of(text)
    words = tuple(word for word in words if word != "dev") if "test" in words else words  # COCO has test-dev.
    found = {SPLITS[(match.lastindex or 1) - 1] for word in words if (match := _WORD.fullmatch(word))}
    is_all = loosely or all(_WORD.fullmatch(word) or _FILLER.fullmatch(word) for word in words)
    return found.pop() if len(found) == 1 and is_all else None


def splits_of_folders(folders: Iterable[str]) -> dict[str, Split | None]:
    """Return the split that each folder's outermost part names, leaving for last the parts that all of them share."""
    paths = {folder: folder.split("/") for folder in folders}
    shared = next((at for at, parts in enumerate(zip(*paths.values(), strict=False)) if len(set(parts)) > 1), None)
    shared = min(map(len, paths.values()), default=0) if shared is None else shared

    def named(loosely: bool) -> dict[str, Split | None]:
        return {
            folder: next(
                filter(None, (split_named(part, loosely=loosely) for part in (*parts[shared:], *parts[:shared][::-1]))),
                None,
            )
            for folder, parts in paths.items()
        }

    # One folder called test_tubes is no split, but beside train_tubes it is.
    strict, loose = named(False), named(True)
    return (
        {folder: strict[folder] or loose[folder] for folder in paths}
        if len(set(loose.values()) - {None}) > 1
        else strict
    )


class SplitFinder:
    """Gives each of `names` the split of the first source that speaks of it. `lists` are the text files used so."""

    def __init__(self, names: Sequence[str], finder: ImageFinder, findings: list[Finding]) -> None:
        self._names, self._finder, self._findings = names, finder, findings
        self._splits: dict[int, Split | None] = {}
        self._folders: dict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(names):
            self._folders[folder_of(name)].append(at)
        self.lists: set[File] = set()
        self.partly_used: dict[File, str] = {}

    def find(self, descriptions: Mapping[File, Names], texts: list[File], matches: list[Match]) -> list[Split | None]:
        """Return the splits. `texts` are the files that may list images, and `matches` the labels, best first."""
        for file in sorted(descriptions, key=lambda file: stem_of(file.name) not in ("data", "dataset")):
            if descriptions[file].splits:
                self._settle(self._declared(file, descriptions[file], texts), file.name)
        self._from_lists([file for file in texts if file not in self.lists])
        by_folder = splits_of_folders(self._folders)
        self._from_labels(matches, by_folder)
        for folder, split in by_folder.items():
            for at in self._folders[folder] if split else ():
                self._splits.setdefault(at, split)
        per_image = [match for match in matches if match.sheet.origin.endswith("/")]
        by_folder = splits_of_folders(match.sheet.origin[:-1] for match in per_image)
        for match in per_image:
            for at in match.samples.values():
                self._splits.setdefault(at, by_folder[match.sheet.origin[:-1]])
        splits = [self._splits.get(at) for at in range(len(self._names))]
        if any(splits) and (rest := [name for name, split in zip(self._names, splits, strict=True) if not split]):
            message = f"{counted(len(rest), 'image')} in no split: {some(rest)}."
            self._findings.append(Finding(None, "no_split", message, "No list, label file or folder names one.", False))
        return splits

    def _settle(self, claims: Claims, source: str) -> None:
        train, val, test = (claims.get(split, set()) for split in SPLITS)
        if train and train == val and test in (set(), train):
            message = (
                f"{source} names the same {counted(len(train), 'image')} for train and val, so there are no splits."
            )
            cause = "Scores on val say nothing of new images."
            self._findings.append(Finding(None, "split_overlap", message, cause, False, file=source))
            self._splits = dict.fromkeys(train) | self._splits
        for first, second in (("train", "val"), ("train", "test"), ("val", "test")):
            shared = claims.get(first, set()) & claims.get(second, set())  # type: ignore[call-overload]
            if shared := [self._names[at] for at in sorted(shared) if self._splits.get(at, first)]:
                message = (
                    f"{source}: {counted(len(shared), 'image')} in both {first} and {second}, "
                    f"and taken as {first}: {some(shared)}."
                )
                cause = f"Scores on {second} will look better than they are."
                self._findings.append(Finding(None, "split_overlap", message, cause, first == "train", file=source))
        for split in SPLITS:
            for at in claims.get(split, ()):
                self._splits.setdefault(at, split)

    def _declared(self, file: File, names: Names, texts: list[File]) -> Claims:
        claims: Claims = defaultdict(set)
        lists = {folded(text.name): text for text in texts}
        for key, paths in names.splits.items():
            for path in paths:
                found: list[int] = []
                for place in _places(folder_of(file.name), names.root, path):
                    found = self._listed(lists[place]) if place in lists else self._under(place)
                    if found or place in lists:
                        break
                claims[split_named(key) or "val"].update(found)
                if not found and names.classes and self._finder.names:
                    message = f"{file.name} names {path:.200} for {key}, but the dataset has no image there."
                    cause = "That part was not exported or copied, or lies outside the folder that was opened."
                    self._findings.append(Finding(None, "split_missing", message, cause, False, file=file.name))
        return claims

    def _under(self, place: str) -> list[int]:
        inside = (
            at for folder, at in self._folders.items() if not place or f"{folded(folder)}/".startswith(f"{place}/")
        )
        return [at for members in inside for at in members]

    def _from_lists(self, texts: list[File]) -> None:
        folders = defaultdict(list)
        for file in texts:
            if (split := split_named(stem_of(file.name))) and not self._finder.named_like(file.name):
                folders[folder_of(file.name)].append((file, split))
        # Pascal VOC splits its images in one way for each task, and Main has them all.
        for folder in sorted(folders, key=lambda folder: not folder.lower().endswith("main")):
            claims: Claims = defaultdict(set)
            both: set[int] = set()
            for file, split in folders[folder]:
                (both if "trainval" in stem_of(file.name) else claims[split]).update(self._listed(file))
            claims["train"] |= both - claims["val"]
            self._settle(claims, some([file.name for file, _ in folders[folder]]))

    def _listed(self, file: File) -> list[int]:
        """Return the images that a file lists, a line each, perhaps before their masks or something else."""
        try:
            lines = [line.strip() for line in file.read_text().splitlines()]
        except DataError:
            return []
        found, missing, says_more = [], [], False
        for number, line in enumerate(lines, 1):
            if line and not line.startswith("#"):
                first, *rest = line.split()
                images = (self._find(file, line) if rest else []) or self._find(file, first)
                says_more |= any(suffix_of(word) not in SUFFIXES for word in rest[-1:]) and not self._find(file, line)
                found += images
                missing += [] if images else [f"{line:.100} (line {number})"]
        if not says_more and (found or not missing):
            self.lists.add(file)
        elif found:
            self.partly_used[file] = f"{file.name} gives a split by its first column. Its other columns are not read."
        if found and missing:
            message = f"{file.name} lists {counted(len(missing), 'image')} not in the dataset: {some(missing)}."
            cause = "They were moved, renamed or left out of this copy."
            self._findings.append(Finding(None, "split_missing", message, cause, False, file=file.name))
        return found

    def _find(self, file: File, line: str) -> list[int]:
        folder = "/".join(plain_parts(line)[:-1])
        found = self._finder.find(ImageReference(file.name, line))
        return (
            [at for at in found if not in_other_splits(folder, folder_of(self._names[at]))] if len(found) == 1 else []
        )

    def _from_labels(self, matches: list[Match], by_folder: Mapping[str, Split | None]) -> None:
        claims: dict[str, Claims] = defaultdict(lambda: defaultdict(set))
        files = defaultdict(list)
        for match in matches:
            sheet, samples = match.sheet, match.samples
            for key, at in samples.items():
                if (subset := sheet.pictures[key].subset) and (split := split_named(subset, loosely=True)):
                    self._splits.setdefault(at, split)
            split = None if sheet.origin.endswith("/") else split_named(stem_of(sheet.origin), loosely=True)
            # A file for the images of several splits, or of a single image, is not named after a split.
            if split and not any(each.own_file for each in sheet.pictures.values()):
                folders = {by_folder[folder_of(self._names[at])] for at in samples.values()} - {None}
                claims[folder_of(sheet.origin)][split].update(samples.values() if len(folders) < 2 else ())
                files[folder_of(sheet.origin)].append(sheet.origin)
        for folder, each in claims.items():
            self._settle(each, some(files[folder]))


def _places(folder: str, root: str, path: str) -> Iterable[str]:
    """Yield where a path in a data.yaml may lead: it is often from another machine, or starts with a wrong ``..``."""
    own = plain_parts(path)
    parts = [*plain_parts(root), *own]
    # The part that names the split is never dropped, since images/ alone would take in every split.
    last = max((at for at, part in enumerate(own) if split_named(part, loosely=True)), default=max(len(own) - 1, 0))
    for base in dict.fromkeys([folder, folder_of(folder), ""]):
        for start in range(len(parts) - len(own) + last + 1):
            yield folded("/".join(filter(None, [base, *parts[start:]])))
