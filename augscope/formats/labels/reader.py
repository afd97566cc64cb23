"""Reads a dataset's label files into sheets, handing each to the module of its format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from itertools import islice

from augscope.core.errors import DataError
from augscope.core.findings import Finding, unreadable
from augscope.core.limits import MAX_BOXES
from augscope.core.progress import Progress
from augscope.formats.labels import (
    coco,
    createml,
    cvat,
    dota,
    keras,
    kitti,
    labelme,
    labelstudio,
    mot,
    named_boxes,
    npz,
    table,
    via,
    visdrone,
    voc,
    yolo,
)
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.labels.label_sheet import LabelSheet, NotLabels
from augscope.formats.labels.markup import parse_xml
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.paths import folder_of, role_of
from augscope.formats.storage.files import TEXT_SUFFIXES, File

SUFFIXES = TEXT_SUFFIXES | {".npz", ".xlsx", ".xls"}

_ABOUT_LABELS = re.compile(r'"(?:bbox|annotations|images|image_id|shapes|categories|info|licenses|regions)"')
_PREDICTIONS = re.compile(r"(?<![a-z])(?:pred(?:ict(?:ion)?)?s?|det(?:ection)?s?|candidates|proposals)(?![a-z])")
_TEXT_FORMATS = dota, kitti, visdrone, named_boxes
_LINE = re.compile(r"\S[^\r\n]*")
# These formats' rows are short, and one of a file's first few tells which it is.
_LINES_JUDGED, _LONGEST_LINE = 3, 400


class SheetReader:
    """Turns files into sheets, and what goes wrong with them into findings."""

    def __init__(self, finder: ImageFinder, descriptions: Descriptions, findings: list[Finding]) -> None:
        self._finder, self._descriptions, self._findings = finder, descriptions, findings
        self._folders: dict[tuple[object, str], LabelSheet] = {}
        self._yolo: dict[object, yolo.Reader] = {}
        self.passed_over: dict[File, str] = {}
        """The files that hold something other than labels, with the reason."""

    def read(
        self, files: list[File], progress: Progress, *, named: bool = False, alone: bool = False
    ) -> list[LabelSheet]:
        """Read label files that were found, or `named` by the user. A file named `alone` must be readable."""
        self._folders, self._yolo, sheets, prose = {}, {}, [], []
        for done, file in enumerate(files):
            if done % 256 == 0 or len(files) < 256:
                progress(done, len(files), "Reading labels")
            own = self._finder.named_like(file.name)
            try:
                sheets += self._read(file, has_image=bool(own), expected=alone or bool(own), named=named)
            except DataError as error:
                if alone:
                    raise
                if isinstance(error, yolo.Prose) and not named:
                    prose.append((error, file, own))
                else:
                    self._report(error, file, own)
        of_text = {module.new_sheet for module in _TEXT_FORMATS}
        others = {sheet.origin: sheet for (maker, _), sheet in self._folders.items() if maker in of_text}
        for sheet in (sheet for reader in self._yolo.values() for sheet in reader.finish()):
            if sheet.origin in others and not sheet.keys:  # An empty file is of its neighbours' format.
                others[sheet.origin].pictures |= sheet.pictures
            else:
                sheets.append(sheet)
        sheets += self._folders.values()
        origins = {sheet.origin for sheet in sheets if sheet.keys}
        for reason, file, own in prose:  # Captions and calibrations are named after images too.
            among_labels = f"{folder_of(file.name)}/" in origins or role_of(folder_of(file.name)) == "labels"
            self._report(reason if among_labels else NotLabels(f"{file.name} holds no boxes."), file, own)
        for sheet in sheets:
            sheet.only_detections |= sheet.scored and bool(_PREDICTIONS.search(sheet.origin.lower()))
            if sheet.format == "VisDrone" and not self._descriptions.near(folder_of(sheet.origin)).classes:
                sheet.classes = visdrone.usual_classes()
        return sheets

    def _report(self, error: DataError, file: File, own: list[int]) -> None:
        if isinstance(error, NotLabels):
            self.passed_over[file] = str(error)
        else:
            self._findings.append(unreadable(error, self._finder.names[own[0]] if len(own) == 1 else None, file.name))

    def _shared(self, new_sheet: Callable[[str], LabelSheet], file: File) -> LabelSheet:
        key = new_sheet, folder_of(file.name)
        if key not in self._folders:
            self._folders[key] = new_sheet(key[1] + "/")
        return self._folders[key]

    def _read(self, file: File, *, has_image: bool, expected: bool, named: bool) -> list[LabelSheet]:
        """Return the file's sheets, or add it to its folder's."""
        if file.suffix in (".npz", ".npy"):
            return [npz.parse(file.read_bytes(), file.name)]
        if file.suffix == ".json":
            return self._read_json(file, expected)
        if file.suffix == ".xml":
            root = parse_xml(_filled(file), file.name)
            if root.tag != "annotation":
                return [cvat.parse(root, file.name, lambda: self._finder.frames_of(file.name))]
            voc.parse(root, file.name, self._shared(voc.new_sheet, file))
            return []
        if file.suffix == ".txt":
            return self._read_txt(file, has_image, expected, named)
        if file.suffix in (".csv", ".tsv"):
            text = _lines(file)
            return [via.parse_table(text, file.name) if via.is_table(text) else table.parse(text, file.name)]
        if file.suffix in (".xlsx", ".xls"):
            raise NotLabels(f"{file.name} is a workbook. Save its sheet of boxes as CSV UTF-8.")
        raise DataError(f"{file.name} is of no kind that is read: JSON, XML, text, CSV, .npz or an image.")

    def _read_txt(self, file: File, has_image: bool, expected: bool, named: bool) -> list[LabelSheet]:
        name, folder = file.name, folder_of(file.name)
        among_labels = (named or role_of(folder) == "labels") and "imagesets" not in folder.lower()
        try:
            text = _lines(file)
        except DataError as error:
            raise (error if expected or among_labels else NotLabels(str(error))) from None
        if table.has_box_header(text):  # A spreadsheet saves tab-separated tables as .txt.
            return [table.parse(text, name)]
        if not has_image and keras.recognises(text):
            return [keras.parse(text, name)]
        described = self._descriptions.near(folder)
        for line in (
            found[0] for found in islice(_LINE.finditer(text), _LINES_JUDGED) if len(found[0]) < _LONGEST_LINE
        ):
            if line[0].isdigit() and len(line.replace(",", " ").split()) == 5:
                break
            if kitti.recognises_sequence(line):
                return [kitti.parse_sequence(text, name, self._finder.frames_of(name))]
            for module in _TEXT_FORMATS:
                if module.recognises(line, name) and (expected or among_labels or module is not named_boxes):
                    module.parse(text, name, self._shared(module.new_sheet, file))
                    return []
            if not has_image and mot.recognises(line, name):
                return [mot.parse(text, name, self._finder.frames_of(name), described.classes)]
        # Its image is missing, but what is blank or starts like a box, in a folder of labels, is a label file still.
        expected = expected or (among_labels and bool(re.match(r"\s*$|\s*\d+ +[\d.]+ +[\d.]", text)))
        if described not in self._yolo:
            self._yolo[described] = yolo.Reader(described)
        self._yolo[described].read(text, name, expected=expected)
        return []

    def _read_json(self, file: File, expected: bool) -> list[LabelSheet]:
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
            return []
        for module in (createml, via):
            if module.recognises(document):
                return [module.parse(document, file.name)]
        if labelstudio.recognises(document):
            return labelstudio.parse(document, file.name)
        return [reader.finish(document)]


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
