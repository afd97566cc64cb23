"""A detector's candidates for a whole dataset, as a COCO results file in the dataset's own class numbers."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from augscope.core.errors import DataError, Failure
from augscope.core.findings import counted
from augscope.core.progress import Progress, silent
from augscope.core.sample import Sample
from augscope.formats import FileDataset
from augscope.formats.writing import coco
from augscope.formats.writing.objects import finite
from augscope.interop.detectors.base import Detector
from augscope.interop.detectors.classes import ClassNumbers


@dataclass
class Detected:
    """What a run wrote, what it left out, and what the user should know."""

    images: int = 0
    candidates: int = 0
    failures: list[Failure] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{counted(self.candidates, 'candidate')} of {counted(self.images, 'image')}"


def write_candidates(
    detector: Detector,
    dataset: FileDataset,
    out: str | os.PathLike[str],
    *,
    indices: Sequence[int] | None = None,
    progress: Progress | None = None,
) -> Detected:
    """Run a detector over a dataset, or its `indices`, and write the candidates to `out`: whole or not at all."""
    indices = range(len(dataset)) if indices is None else indices
    out, done = Path(out), Detected()
    classes = ClassNumbers(detector, dataset.all_classes)
    part = out.with_name(f".{out.name}.{uuid.uuid4().hex}")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with part.open("w", encoding="utf-8") as file:
            file.write("[")
            for number, text in enumerate(
                filter(None, _entries(detector, dataset, indices, classes, done, progress or silent))
            ):
                file.write((",\n" if number else "\n") + text)
            file.write("\n]\n")
        if not done.images:
            raise DataError(" ".join(["The model could be run on no image.", *map(": ".join, done.failures[:3])]))
        part.replace(out)
    finally:
        part.unlink(missing_ok=True)
    done.notices += [finding.message for finding in (*detector.findings, *classes.findings())]
    return done


def _entries(
    detector: Detector,
    dataset: FileDataset,
    indices: Sequence[int],
    classes: ClassNumbers,
    done: Detected,
    progress: Progress,
) -> Iterator[str]:
    """Yield each image's results as JSON."""
    ids, broken = dataset.image_ids, 0
    ids = dataset.names if None in ids or len(set(ids)) < len(ids) else ids
    with ThreadPoolExecutor(1) as reader:  # The next image is decoded while the model runs.
        coming = reader.submit(_read, dataset, indices[0])
        for place, index in enumerate(indices):
            progress(place, len(indices), "Detecting")
            current = coming
            if place + 1 < len(indices):
                coming = reader.submit(_read, dataset, indices[place + 1])
            try:
                sample = current.result()
                with detector.lock:
                    raw = detector(sample.image)
            except DataError as error:
                done.failures.append(Failure(dataset.names[index], str(error)))
                continue
            found = finite(raw)
            found = found[np.argsort(-found.scores, kind="stable")]
            labels = classes.of(found.labels)
            yield _as_json(sample.but(detections=found.but(labels=labels)), ids[index], classes.new)
            done.images, done.candidates = done.images + 1, done.candidates + len(found)
            broken += len(raw) - len(found)
    if broken:
        done.notices.append(f"Left out for a corner or a score that is not finite: {counted(broken, 'candidate')}.")


def _as_json(sample: Sample, image_id: int | str | None, names: Mapping[int, str]) -> str:
    found = sample.detections
    heads = {
        label: {"image_id": image_id, "category_id": label}
        | ({"category_name": names[label]} if label in names else {})
        for label in np.unique(found.labels).tolist()
    }
    if any(found.segments):
        return ",\n".join(json.dumps(heads[entry["category_id"]] | entry) for entry in coco.results(sample))
    # A dict for each of thousands of candidates would cost a quarter of the model's own time.
    starts = {label: json.dumps(head)[:-1] for label, head in heads.items()}
    columns: list[Any] = [found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2], found.scores[:, None]]
    form = ', "bbox": [%.3f, %.3f, %.3f, %.3f], "score": %.9g'
    if found.corners is not None:
        columns, form = [*columns, found.corners.reshape(-1, 8)], f'{form}, "corners": [{", ".join(["%.3f"] * 8)}]'
    rows = zip(found.labels.tolist(), np.hstack(columns).tolist(), strict=True)
    return ",\n".join(starts[label] + form % tuple(numbers) + "}" for label, numbers in rows)


def _read(dataset: FileDataset, index: int) -> Sample:
    if dataset.image_file(index) is None:
        raise DataError("Its image is missing.")
    if (kind := dataset.header(index).kind) != "image":
        raise DataError(f"It is a {kind}, and a detector takes single images.")
    return dataset.read(index, mask=False)
