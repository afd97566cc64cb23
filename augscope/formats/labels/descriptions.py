"""Which of the files that describe a dataset speaks for which folder."""

from __future__ import annotations

from dataclasses import replace

from augscope.core.errors import DataError
from augscope.core.findings import Finding, unreadable
from augscope.core.limits import MAX_NAMES_BYTES
from augscope.formats.labels import names
from augscope.formats.labels.names import Names
from augscope.formats.pairing.paths import folder_of, place_of, shared_start
from augscope.formats.storage.files import File

NO_NAMES = Names({})


class Descriptions:
    """The files that name classes, each speaking for the folders at and below its own, if any are there."""

    def __init__(self, files: list[File], pictures: list[File], findings: list[Finding]) -> None:
        self.files: dict[File, Names] = {}
        self.unreadable: set[File] = set()
        places = {place_of(folder) for folder in {folder_of(each.name) for each in pictures}} if files else set()
        self._above_images = {place[:end] for place in places for end in range(len(place) + 1)}
        self._near: dict[tuple[str, bool], Names] = {}
        for file in files:
            earlier = len(findings)
            try:
                parsed = names.parse(file.read_text(MAX_NAMES_BYTES), file.name, findings)
            except DataError as error:
                if file.suffix != ".json":  # That is read as a label file next.
                    findings.append(unreadable(error, file=file.name))
                    self.unreadable.add(file)
                continue
            if not parsed.says_nothing or len(findings) > earlier:
                self.files[file] = parsed

    def near(self, folder: str, *, of_masks: bool = False) -> Names:
        """Return what holds in a folder."""
        if (folder, of_masks) not in self._near:
            self._near[folder, of_masks] = self._find(folder, of_masks)
        return self._near[folder, of_masks]

    def _find(self, folder: str, of_masks: bool) -> Names:
        place = place_of(folder)

        def rank(file: File) -> tuple[bool, int, int, bool]:
            own = folder_of(file.name)
            return own == folder, shared_start(own, folder), len(place_of(own)), file.suffix in (".yaml", ".yml")

        def holds(file: File) -> bool:
            own = place_of(folder_of(file.name))
            return place[: len(own)] == own or own not in self._above_images

        def is_wanted(parsed: Names) -> bool:
            return parsed.of_masks == of_masks or parsed.task == "semantic"

        fitting = [file for file, parsed in self.files.items() if is_wanted(parsed) and holds(file)]
        ranked = [self.files[file] for file in sorted(fitting, key=rank, reverse=True)]
        # The nearest list of names wins, and a data.yaml further off still says what the rows are.
        naming = [each for each in ranked if each.classes or each.aliases]
        named = min(naming, key=lambda each: names.are_placeholders(each.classes, loosely=True), default=NO_NAMES)
        told = next((each for each in ranked if each.kpt_shape or each.task or each.channels), named)
        return named if told is named else replace(told, classes=named.classes, aliases=named.aliases)
