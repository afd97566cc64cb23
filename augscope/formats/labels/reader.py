"""Reads a set's label files into sheets, handing each to the module of its format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from augscope.errors import DataError
from augscope.formats.findings import Finding, unreadable
from augscope.formats.labels import coco, createml, cvat, labelme, labelstudio, names, npz, table, voc, yolo
from augscope.formats.labels.markup import parse_xml
from augscope.formats.labels.names import Names
from augscope.formats.labels.sheet import NotLabels, Sheet
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.paths import folder_of, place_of, role_of, shared_start
from augscope.formats.storage.files import TEXT_SUFFIXES, File, Progress
from augscope.limits import MAX_BOXES, MAX_NAMES_BYTES

SUFFIXES = TEXT_SUFFIXES | {".npz", ".xlsx", ".xls"}

_ABOUT_LABELS = re.compile(r'"(?:bbox|annotations|images|image_id|shapes|categories|info|licenses)"')
_SIDE_FILE = re.compile(r"(^|/)(?:captions|person_keypoints|stuff|panoptic)(_[^/]+\.json)$")
_PREDICTIONS = re.compile(r"(?<![a-z])(?:pred(?:ict(?:ion)?)?s?|det(?:ection)?s?|candidates|proposals)(?![a-z])")


class ClassNames:
    """The files that name classes, each speaking for the folders at and below its own, if any are there."""

    def __init__(self, files: list[File], images: list[File], findings: list[Finding]) -> None:
        self.files: dict[File, Names] = {}
        places = {place_of(folder_of(image.name)) for image in images} if files else set()
        self._above_images = {place[:end] for place in places for end in range(len(place) + 1)}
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

        def holds(file: File) -> bool:
            own = place_of(folder_of(file.name))
            return place[: len(own)] == own or own not in self._above_images

        fitting = [file for file, parsed in self.files.items() if parsed.of_masks == of_masks and holds(file)]
        return self.files[max(fitting, key=rank)] if fitting else Names({})


class SheetReader:
    """Turns files into sheets, and what goes wrong with them into findings."""

    def __init__(self, finder: ImageFinder, class_names: ClassNames, findings: list[Finding]) -> None:
        self._finder, self._class_names, self._findings = finder, class_names, findings
        self._folders: dict[tuple[object, str], Sheet] = {}
        self._keypoints: dict[str, int] = {}
        self.passed_over: dict[File, str] = {}
        """The files that hold something other than labels, with the reason."""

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
                sheet = self._read(file, expected=alone or bool(own), named=named)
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

    def _report(self, error: DataError, file: File, own: list[int]) -> None:
        if isinstance(error, NotLabels):
            self.passed_over[file] = str(error)
        else:
            self._findings.append(unreadable(error, self._finder.names[own[0]] if len(own) == 1 else None))

    def _shared(self, new_sheet: Callable[[str], Sheet], file: File) -> Sheet:
        key = new_sheet, folder_of(file.name)
        if key not in self._folders:
            self._folders[key] = new_sheet(key[1] + "/")
        return self._folders[key]

    def _read(self, file: File, expected: bool, named: bool) -> Sheet | None:
        """Return the file's sheet, or add it to its folder's."""
        if file.suffix in (".npz", ".npy"):
            return npz.parse(file.read_bytes(), file.name)
        if file.suffix == ".json":
            return self._read_json(file, expected)
        if file.suffix == ".xml":
            root = parse_xml(_filled(file), file.name)
            if root.tag != "annotation":
                return cvat.parse(root, file.name)
            voc.parse(root, file.name, self._shared(voc.new_sheet, file))
            return None
        if file.suffix == ".txt":
            return self._read_txt(file, expected, named)
        if file.suffix in (".csv", ".tsv"):
            return table.parse(_lines(file), file.name)
        if file.suffix in (".xlsx", ".xls"):
            raise NotLabels(f"{file.name} is a workbook. Save its sheet of boxes as CSV UTF-8.")
        raise DataError(f"{file.name} is of no kind that is read: JSON, XML, YOLO text, CSV, .npz or a picture.")

    def _read_txt(self, file: File, expected: bool, named: bool) -> Sheet | None:
        folder = folder_of(file.name)
        if folder not in self._keypoints:
            self._keypoints[folder] = self._class_names.near(folder).keypoints
        among_labels = (named or role_of(folder) == "labels") and "imagesets" not in folder.lower()
        try:
            text = _lines(file)
        except DataError as error:
            raise (error if expected or among_labels else NotLabels(str(error))) from None
        # Its image is missing, but what is blank or starts like a box, in a folder of labels, is a label file still.
        expected = expected or (among_labels and bool(re.match(r"\s*$|\s*\d+ +[\d.]+ +[\d.]", text)))
        if table.has_box_header(text):  # A spreadsheet saves tab-separated tables as .txt.
            return table.parse(text, file.name)
        yolo.parse(
            text, file.name, self._shared(yolo.new_sheet, file), keypoints=self._keypoints[folder], expected=expected
        )
        return None

    def _read_json(self, file: File, expected: bool) -> Sheet | None:
        reader, text = coco.Reader(file.name), _filled(file)
        try:
            document = json.loads(text, object_hook=reader.take)
        except RecursionError as error:
            raise DataError(f"{file.name} is nested too deeply to be a label file.") from error
        except ValueError as error:
            stray = not expected and len(text) > 16 and text.lstrip()[:1] in "[{/" and not _ABOUT_LABELS.search(text)
            raise (NotLabels if stray else DataError)(f"{file.name} cannot be read as JSON: {error}.") from error
        del text
        if labelme.recognises(document):
            labelme.parse(document, file.name, self._shared(labelme.new_sheet, file))
            return None
        for module in (createml, labelstudio):
            if module.recognises(document):
                return module.parse(document, file.name)
        return reader.finish(document)


def _filled(file: File) -> str:
    text = file.read_text()
    if not text or text.isspace():
        raise DataError(f"{file.name} is empty.")
    return text


def _lines(file: File) -> str:
    text = file.read_text()
    if text.count("\n") > MAX_BOXES:
        raise DataError(f"{file.name} has more lines than the limit of {MAX_BOXES:,}.")
    return text
