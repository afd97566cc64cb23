"""What a label format is, and what it is handed: a file, and what is known of the dataset around it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, TypeVar
from xml.etree.ElementTree import Element

from augscope.core.errors import DataError
from augscope.core.limits import MAX_BOXES
from augscope.formats.images import read_header
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.markup import parse_xml
from augscope.formats.labels.names import Names
from augscope.formats.pairing.paths import folder_of, role_of
from augscope.formats.storage.files import File

if TYPE_CHECKING:
    from augscope.formats.labels.descriptions import Descriptions
    from augscope.formats.pairing.finder import ImageFinder

_Kept = TypeVar("_Kept")

_ABOUT_LABELS = re.compile(
    r'"(?:bbox|annotations|images|image_id|shapes|categories|info|licenses|regions|geometry|labels?|objects|'
    r'channel_names|modality)"|\.(?:jpe?g|png|tiff?)"',
    re.IGNORECASE,
)
_LINE = re.compile(r"\S[^\r\n]*")
_LINES_JUDGED = 3
_LONGEST_LINE = 400
_JSON_JUDGED = 2**22


class LabelFormat(Protocol):
    """A module that reads one format. `registry.FORMATS` lists them.

    One that `augscope fix` can mend also has ``write(text, edits)``, which returns the file's text with the edits made.
    One whose boxes enclose the whole of an object, even where that is out of view, sets ``IS_AMODAL``.
    """

    @property
    def NAME(self) -> str:
        """What people call the format."""

    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The extensions of its files, in lower case."""

    def recognises(self, file: LabelFile) -> bool:
        """Tell whether a file with one of those extensions is in this format."""

    def read(self, file: LabelFile, context: ReadContext) -> list[LabelSheet]:
        """Return the sheets that hold the file's labels, which is nearly always one.

        A row that cannot be read is noted in its sheet. A file that cannot be read raises `DataError`, and one that
        turns out to hold something else raises `NotLabels`.
        """


class LabelFile:
    """A file that may hold labels. Its content is read and parsed once, when a format first asks for it.

    Attributes
    ----------
    has_image : bool
        Whether an image is named like it.
    expected : bool
        Whether it must hold labels, since it has an image or the user named this one file.
    named : bool
        Whether the user named it, or its folder, as labels or detections.
    """

    def __init__(self, file: File, *, has_image: bool = False, expected: bool = False, named: bool = False) -> None:
        self._file = file
        self.name = file.name
        self.suffix = file.suffix
        self.folder = folder_of(file.name)
        self.has_image = has_image
        self.expected = expected
        self.named = named

    @property
    def is_among_labels(self) -> bool:
        """Whether it lies in a folder of labels. Pascal VOC's ImageSets is none."""
        return (self.named or role_of(self.folder) == "labels") and "imagesets" not in self.folder.lower()

    def read_bytes(self) -> bytes:
        """Return the content of a file that is not text."""
        return self._file.read_bytes()

    @cached_property
    def text(self) -> str:
        """The content. Only a .txt file may be empty, which says that its image has no objects."""
        text = self._file.read_text()
        if self.suffix != ".txt" and (not text or text.isspace()):
            raise DataError(f"{self.name} is empty.")
        if self.suffix not in (".json", ".xml") and text.count("\n") > MAX_BOXES:
            raise DataError(f"{self.name} has more lines than the limit of {MAX_BOXES:,}.")
        return text

    @cached_property
    def first_lines(self) -> list[str]:
        """The few short lines by which a format of rows is told, up to the first that is plainly YOLO's."""
        lines = []
        for found in islice(_LINE.finditer(self.text), _LINES_JUDGED):
            line = found[0]
            if len(line) >= _LONGEST_LINE:
                continue
            if line[0].isdigit() and len(line.replace(",", " ").split()) == 5:
                break
            lines.append(line)
        return lines

    @cached_property
    def xml(self) -> Element:
        """The root of an XML file, with its tags in lower case."""
        return parse_xml(self.text, self.name)

    def mentions(self, *keys: str) -> bool:
        """Tell whether the start of a JSON file has any of these keys.

        Ask this before `document`, since parsing a large COCO file in the plain way takes gigabytes.
        """
        return any(self.text.find(f'"{key}"', 0, _JSON_JUDGED) >= 0 for key in keys)

    @cached_property
    def document(self) -> Any:
        """The content of a JSON file."""
        return self.parse_json()

    def parse_json(self, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
        """Parse the file anew. A malformed one is a fault unless it is plainly about something else."""
        text = self.text
        try:
            return json.loads(text, object_hook=object_hook)
        except RecursionError as error:
            raise DataError(f"{self.name} is nested too deeply to be a label file.") from error
        except ValueError as error:
            message = f"{self.name} cannot be read as JSON: {error}."
            is_json = len(text) > 16 and text.lstrip()[:1] in "[{/"
            if is_json and not (self.expected or self.is_among_labels or _ABOUT_LABELS.search(text)):
                raise NotLabels(message) from error
            raise DataError(message) from error


class ReadContext:
    """What a format may ask about the dataset, and what it keeps from one file to the next."""

    def __init__(self, finder: ImageFinder, descriptions: Descriptions, images: Sequence[File]) -> None:
        self._finder = finder
        self._descriptions = descriptions
        self._images = images
        self._shared: dict[Hashable, Any] = {}
        self.at_end: list[Callable[[], None]] = []
        """Functions to call once all files have been read."""

    def names_near(self, file: LabelFile) -> Names:
        """Return what data.yaml, classes.txt or their like say of a file's folder."""
        return self._descriptions.near(file.folder)

    def frames_of(self, file: LabelFile) -> dict[int, str]:
        """Return, by their numbers, the images of the sequence that a file labels."""
        return self._finder.frames_of(file.name)

    def has_image(self, picture: ImageReference) -> bool:
        """Tell whether the dataset has an image that is called so."""
        return bool(self._finder.find(picture))

    def size_of(self, picture: ImageReference) -> tuple[int, int] | None:
        """Return an image's height and width, or None if it is not there. One that is damaged raises `DataError`."""
        found = self._finder.find(picture)
        if len(found) != 1:
            return None
        height, width = read_header(self._images[found[0]]).extents[-2:]
        return height, width

    def shared(self, key: Hashable, make: Callable[[], _Kept]) -> _Kept:
        """Return what was made for this key while an earlier file was read, or else make it."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def folder_sheet(self, file: LabelFile, format_name: str, **fields: Any) -> LabelSheet:
        """Return the one sheet of a folder, for a format with a file for each image. The files' names are its keys."""
        return self.shared((format_name, file.folder), lambda: LabelSheet(format_name, f"{file.folder}/", **fields))


def json_lines(file: LabelFile, sheet: LabelSheet) -> list[tuple[int, dict[str, Any]]]:
    """Return the number and the object of each line of a JSON Lines file. A malformed line is noted in the sheet."""
    records = []
    for line, content in enumerate(re.split(r"\r\n?|\n", file.text), 1):
        if not content.strip():
            continue
        with sheet.row(None, line):
            try:
                record = json.loads(content)
            except json.JSONDecodeError as error:
                raise ValueError(f"it is not one whole JSON object ({error.msg} at column {error.colno})") from None
            if not isinstance(record, dict):
                raise ValueError("it is no JSON object")
            records.append((line, record))
    return records
