"""Reads a set's label files into sheets, handing each to the module of its format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from augscope.errors import DataError
from augscope.formats.files import File, Progress
from augscope.formats.finder import ImageFinder
from augscope.formats.findings import Finding, unreadable
from augscope.formats.labels import coco, createml, cvat, labelme, labelstudio, names, npz, table, voc, yolo
from augscope.formats.labels.markup import parse_xml
from augscope.formats.labels.names import Names
from augscope.formats.labels.sheet import NotLabels, Sheet
from augscope.formats.paths import folder_of, place_of, role_of, shared_start, stem_of
from augscope.limits import MAX_NAMES_BYTES

SUFFIXES = frozenset({".json", ".xml", ".txt", ".csv", ".tsv", ".npz"})

_NOT_LABELS = re.compile(r"readme.*|licen[cs]e.*|credits|requirements|train|val|valid|test|trainval|default|notes?")
_SIDE_FILE = re.compile(r"(^|/)(?:captions|person_keypoints|stuff|panoptic)(_[^/]+\.json)$")
_PREDICTIONS = re.compile(r"(?<![a-z])(?:pred(?:ict(?:ion)?)?s?|det(?:ection)?s?|candidates|proposals)(?![a-z])")


class ClassNames:
    """The files that name classes, each speaking for the folders at and below its own."""

    def __init__(self, files: list[File], findings: list[Finding]) -> None:
        self.files: dict[File, Names] = {}
        for file in files:
            try:
                parsed = names.parse(file.read_text(MAX_NAMES_BYTES), file.name)
            except DataError as error:
                findings.append(unreadable(error))
                continue
            if any((parsed.classes, parsed.aliases)):
                self.files[file] = parsed

    def near(self, folder: str, *, of_masks: bool = False) -> Names:
        """Return the names that hold in a folder."""
        place = place_of(folder)

        def rank(file: File) -> tuple[bool, int, int, bool]:
            own = folder_of(file.name)
            return own == folder, shared_start(own, folder), len(place_of(own)), file.suffix in (".yaml", ".yml")

        fitting = [
            file
            for file, parsed in self.files.items()
            if parsed.of_masks == of_masks and place[: len(own := place_of(folder_of(file.name)))] == own
        ]
        return self.files[max(fitting, key=rank)] if fitting else Names({})


class SheetReader:
    """Turns files into sheets, and what goes wrong with them into findings."""

    def __init__(self, finder: ImageFinder, class_names: ClassNames, findings: list[Finding]) -> None:
        self._finder, self._class_names, self._findings = finder, class_names, findings
        self._folders: dict[tuple[object, str], Sheet] = {}
        self._keypoints: dict[str, int] = {}

    def read(self, files: list[File], progress: Progress, *, named: bool = False, alone: bool = False) -> list[Sheet]:
        """Read label files that were found, or `named` by the user. A file named `alone` must be readable."""
        self._folders, sheets = {}, []
        present = {file.name for file in files}
        for done, file in enumerate(files):
            if done % 256 == 0 or len(files) < 256:
                progress(done, len(files), "Reading labels")
            side_file = _SIDE_FILE.sub(r"\1instances\2", file.name) if file.suffix == ".json" else file.name
            if side_file != file.name and side_file in present:
                continue
            own = self._finder.named_like(file.name)
            try:
                sheet = self._read(file, expected=alone or bool(own) or self._among_labels(file, named))
            except DataError as error:
                if alone:
                    raise
                self._report(error, file, own)
                continue
            if sheet is not None:
                sheets.append(sheet)
        sheets += [sheet for sheet in self._folders.values() if sheet.pictures]
        for sheet in sheets:
            sheet.only_detections |= sheet.scored and bool(_PREDICTIONS.search(sheet.origin.lower()))
        return sheets

    @staticmethod
    def _among_labels(file: File, named: bool) -> bool:
        inside = named or role_of(folder_of(file.name).rpartition("/")[2]) == "labels" or "labels/" in file.name
        return inside and not _NOT_LABELS.fullmatch(stem_of(file.name))

    def _report(self, error: DataError, file: File, own: list[int]) -> None:
        if not isinstance(error, NotLabels):
            self._findings.append(unreadable(error, self._finder.names[own[0]] if len(own) == 1 else None))
        elif file.suffix != ".txt" and not own:
            cause = "It is about something else, or in a format that is not read."
            self._findings.append(Finding(None, "unused_file", str(error), cause, fault=False))

    def _shared(self, new_sheet: Callable[[str], Sheet], file: File) -> Sheet:
        key = new_sheet, folder_of(file.name)
        if key not in self._folders:
            self._folders[key] = new_sheet(key[1] + "/")
        return self._folders[key]

    def _read(self, file: File, expected: bool) -> Sheet | None:
        """Return the file's sheet, or add it to its folder's."""
        if file.suffix in (".npz", ".npy"):
            return npz.parse(file.read_bytes(), file.name)
        if file.suffix == ".json":
            return self._read_json(file)
        if file.suffix == ".xml":
            root = parse_xml(file.read_text(), file.name)
            if root.tag != "annotation":
                return cvat.parse(root, file.name)
            voc.parse(root, file.name, self._shared(voc.new_sheet, file))
            return None
        if file.suffix == ".txt":
            return self._read_txt(file, expected)
        if file.suffix in SUFFIXES:
            return table.parse(file.read_text(), file.name)
        raise DataError(f"{file.name} is not of a kind that is read. Labels come as {', '.join(sorted(SUFFIXES))}.")

    def _read_txt(self, file: File, expected: bool) -> Sheet | None:
        folder = folder_of(file.name)
        if folder not in self._keypoints:
            self._keypoints[folder] = self._class_names.near(folder).keypoints
        try:
            text = file.read_text()
        except DataError as error:
            raise (error if expected else NotLabels(str(error))) from None
        if table.has_box_header(text):  # A spreadsheet saves tab-separated tables as .txt.
            return table.parse(text, file.name)
        yolo.parse(
            text, file.name, self._shared(yolo.new_sheet, file), keypoints=self._keypoints[folder], expected=expected
        )
        return None

    def _read_json(self, file: File) -> Sheet | None:
        reader = coco.Reader(file.name)
        try:
            document = json.loads(file.read_text(), object_hook=reader.take)
        except RecursionError as error:
            raise DataError(f"{file.name} is nested too deeply to be a label file.") from error
        except DataError:
            raise
        except ValueError as error:
            raise DataError(f"{file.name} cannot be read as JSON: {error}.") from error
        if labelme.recognises(document):
            labelme.parse(document, file.name, self._shared(labelme.new_sheet, file))
            return None
        for module in (createml, labelstudio):
            if module.recognises(document):
                return module.parse(document, file.name)
        return reader.finish(document)
