"""Reads a dataset's label files into sheets, handing each to the format that recognises it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from augscope.core.errors import DataError
from augscope.core.findings import Finding, unreadable
from augscope.core.progress import Progress
from augscope.formats.images import SUFFIXES as IMAGE_SUFFIXES
from augscope.formats.labels import names
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.labels.label_sheet import LabelSheet, NotLabels, Prose
from augscope.formats.labels.protocol import LabelFile, LabelFormat, ReadContext
from augscope.formats.labels.registry import FORMATS, formats_for
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.paths import folder_of, role_of
from augscope.formats.storage.files import File, suffix_of

_WORKBOOKS = (".xlsx", ".xls")
_ALL_SUFFIXES = frozenset(_WORKBOOKS).union(*(each.SUFFIXES for each in FORMATS))
SUFFIXES = _ALL_SUFFIXES - IMAGE_SUFFIXES
"""The extensions of label files. A .npy file is an image, unless the user names it as labels."""

_NAMES_OR_LABELS = ("labels.txt", "classes.csv", "_classes.csv")
_ABOUT_THE_DATASET = re.compile(r"(?:readme(?:\..*)?|licen[sc]e|credits|citation|copying)\.txt")
_PREDICTIONS = re.compile(r"(?<![a-z])(?:pred(?:ict(?:ion)?)?s?|det(?:ection)?s?|candidates|proposals)(?![a-z])")


def may_hold_labels(name: str) -> bool:
    """Tell by its name whether a file is to be read for labels. Some names are used for lists of classes too."""
    base = name.rpartition("/")[2].lower()
    if suffix_of(name) not in SUFFIXES or _ABOUT_THE_DATASET.fullmatch(base):
        return False
    return base.endswith(".json") or base in _NAMES_OR_LABELS or not names.recognises(name)


class SheetReader:
    """Turns files into sheets, and what goes wrong with them into findings. `images` are those that `finder` names."""

    def __init__(
        self, finder: ImageFinder, descriptions: Descriptions, findings: list[Finding], images: Sequence[File]
    ) -> None:
        self._finder = finder
        self._descriptions = descriptions
        self._findings = findings
        self._images = images
        self._formats = {suffix: formats_for(suffix) for suffix in _ALL_SUFFIXES}
        self.passed_over: dict[File, str] = {}
        """The files that hold something other than labels, with the reason."""

    def read(
        self, files: list[File], progress: Progress, *, named: bool = False, alone: bool = False
    ) -> list[LabelSheet]:
        """Read label files that were found, or `named` by the user. A file named `alone` must be readable."""
        context = ReadContext(self._finder, self._descriptions, self._images)
        formats: dict[LabelSheet, LabelFormat] = {}
        prose: dict[File, Prose] = {}
        for done, file in enumerate(files):
            if done % 256 == 0 or len(files) < 256:
                progress(done, len(files), "Reading labels")
            has_image = bool(self._finder.named_like(file.name))
            label_file = LabelFile(file, has_image=has_image, expected=alone or has_image, named=named)
            try:
                label_format = self._format_of(label_file)
                for sheet in label_format.read(label_file, context):
                    formats[sheet] = label_format
            except DataError as error:
                if alone:
                    raise
                if isinstance(error, Prose) and not named:
                    prose[file] = error
                else:
                    self._report(file, error)
        for finish in context.at_end:
            finish()
        for sheet, label_format in formats.items():
            sheet.preference += FORMATS.index(label_format)
            _settle_scores(sheet)
        sheets = _without_blank_sheets(formats)
        self._report_prose(prose, sheets)
        return sheets

    def _format_of(self, file: LabelFile) -> LabelFormat:
        for each in self._formats.get(file.suffix, ()):
            if each.recognises(file):
                return each
        if file.suffix in _WORKBOOKS:
            raise NotLabels(f"{file.name} is a workbook. Save its sheet of labels as CSV UTF-8.")
        if file.suffix in SUFFIXES:
            raise NotLabels(f"{file.name} holds no labels in a form that is read.")
        raise DataError(f"{file.name} is of no kind that is read: JSON, XML, text, CSV, .npz or an image.")

    def _report(self, file: File, error: DataError) -> None:
        if isinstance(error, NotLabels):
            self.passed_over[file] = str(error)
            return
        images = self._finder.named_like(file.name)
        sample = self._finder.names[images[0]] if len(images) == 1 else None
        self._findings.append(unreadable(error, sample, file.name))

    def _report_prose(self, prose: dict[File, Prose], sheets: list[LabelSheet]) -> None:
        """Captions and calibrations are named after images too. They are faults only among label files."""
        origins = {sheet.origin for sheet in sheets if sheet.keys}
        for file, error in prose.items():
            folder = folder_of(file.name)
            if f"{folder}/" in origins or role_of(folder) == "labels":
                self._report(file, error)
            else:
                self.passed_over[file] = f"{file.name} holds no boxes."


def _settle_scores(sheet: LabelSheet) -> None:
    """Scored boxes in a file called "predictions" are no labels. Elsewhere, scores that are all 1 are no scores."""
    if not sheet.scored or sheet.only_detections or sheet.is_predicted:
        return
    if _PREDICTIONS.search(sheet.origin.lower()):
        sheet.only_detections = True
    elif sheet.keys and sheet.is_certain:
        sheet.scored = False


def _without_blank_sheets(formats: dict[LabelSheet, LabelFormat]) -> list[LabelSheet]:
    """An empty text file shows no format, so it joins the sheet of the text files beside it."""
    of_text = [sheet for sheet, each in formats.items() if ".txt" in each.SUFFIXES and sheet.origin.endswith("/")]
    filled = {sheet.origin: sheet for sheet in of_text if sheet.keys}
    blank = {sheet for sheet in of_text if sheet.origin in filled and not (sheet.keys or sheet.flaws)}
    for sheet in blank:
        filled[sheet.origin].pictures |= sheet.pictures
    return [sheet for sheet in formats if sheet not in blank]
