"""The files that speak of the whole output, made from its journal."""

from __future__ import annotations

import json
from collections.abc import Iterator

from augscope.batch.folder import Journal, Record
from augscope.batch.rendering import Job
from augscope.formats.pairing.paths import SOURCES_FILE
from augscope.formats.writing import coco, yolo


def whole_set_files(job: Job, journal: Journal) -> dict[str, Iterator[str]]:
    """Return each such file's text, in pieces, by its name."""
    files: dict[str, Iterator[str]] = {}
    if job.has_pictures:
        files[SOURCES_FILE] = (json.dumps(_origin(job, record)) + "\n" for record in journal)
    if job.format == "yolo":
        return files | {"data.yaml": iter([yolo.data_yaml(job.classes)])}
    if job.has_pictures:
        images = (
            {"id": each["item"] + 1, "file_name": each["files"][0].removeprefix("images/")}
            | dict(zip(("height", "width"), each["size"], strict=True))
            for each in journal
        )
        files["annotations.json"] = coco.document(images, _entries(job, journal, "annotations"), job.classes)
    if job.has_detections and (job.has_pictures or job.draws == 1):
        files["detections.json"] = coco.listing(_entries(job, journal, "results"))
    elif job.has_detections:
        for draw in range(job.draws):
            files[f"detections_{draw}.json"] = coco.listing(_entries(job, journal, "results", draw))
    return files


def _origin(job: Job, record: Record) -> coco.Entry:
    index, draw = divmod(record["item"], job.draws)
    return {"file": record["files"][0], "source": job.dataset.names[index], "draw": draw, "weights": record["weights"]}


def _entries(job: Job, journal: Journal, kind: str, only_draw: int | None = None) -> Iterator[coco.Entry]:
    """Detections alone are about the input's images, so they keep its ids, or else name them."""
    for record in journal:
        index, draw = divmod(record["item"], job.draws)
        own = job.dataset.image_ids[index]
        image_id = record["item"] + 1 if job.has_pictures else job.dataset.names[index] if own is None else own
        if only_draw in (None, draw):
            yield from ({"image_id": image_id, **entry} for entry in record[kind])
