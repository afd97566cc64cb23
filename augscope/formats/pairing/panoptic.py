"""Finds the images in which COCO's panoptic format keeps its segments."""

from __future__ import annotations

from augscope.core.findings import Finding, counted, some
from augscope.formats.kinds import IMAGE_WITHOUT_MASK
from augscope.formats.labels.label_sheet import LabelSheet
from augscope.formats.labels.segments import Coloured
from augscope.formats.pairing.finder import Lookup
from augscope.formats.pairing.paths import closeness, folded, folder_of, in_other_splits, plain_parts, role_of, stem_of
from augscope.formats.storage.files import File


def find_id_maps(sheets: list[LabelSheet], pictures: list[File], findings: list[Finding]) -> set[File]:
    """Turn the sheets' segment ids into segments. Return the images that hold them, which are no masks."""
    taken: set[File] = set()
    for sheet in (sheet for sheet in sheets if sheet.id_maps):
        files = _files(sheet, [file for file in pictures if file.suffix == ".png"])
        for row, (key, shape) in enumerate(zip(sheet.keys, sheet.shapes, strict=True)):
            if isinstance(shape, int):
                sheet.shapes[row] = Coloured(shape, files[key]) if key in files else None
        taken.update(files.values())
        if missing := [name for key, name in sheet.id_maps.items() if key not in files]:
            message = (
                f"{sheet.origin} names {counted(len(missing), 'PNG')} of segments not in the dataset: {some(missing)}."
            )
            cause = "They belong in a folder named like that file. Only their boxes are read."
            findings.append(IMAGE_WITHOUT_MASK(message, cause=cause, file=sheet.origin))
    return taken


def _files(sheet: LabelSheet, pictures: list[File]) -> dict[object, File]:
    lookup = Lookup([file.name for file in pictures], stem_of)
    files = {}
    usual = sheet.origin.rpartition(".")[0]

    def rank(at: int) -> tuple[object, ...]:
        folder = folder_of(pictures[at].name)
        is_usual = folded(folder) == folded(usual)
        return is_usual, "panoptic" in folder, role_of(folder) == "labels", closeness(usual, folder)

    for key, name in sheet.id_maps.items():
        stem = stem_of("/".join(plain_parts(name)))
        image = sheet.pictures.get(key)
        folders = {at: folder_of(pictures[at].name) for at in lookup.get(stem, usual)}
        # An image that is a PNG too has the same name.
        is_rival = image is not None and stem_of(image.name or "") == stem and (image.name or "").endswith(".png")
        found = [
            at
            for at, each in folders.items()
            if not in_other_splits(usual, each) and (not is_rival or role_of(each) == "labels")
        ]
        if found:
            files[key] = pictures[max(found, key=rank)]
    return files
