"""A detector's candidates for a whole dataset, as a COCO results file in the dataset's own class numbers."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from augscope.core.errors import DataError, Failure
from augscope.core.findings import Finding, FindingKind, counted
from augscope.core.progress import Progress, as_progress
from augscope.core.sample import Sample
from augscope.formats import FileDataset
from augscope.formats.writing import coco
from augscope.formats.writing.objects import finite
from augscope.interop.detectors.base import Detector
from augscope.interop.detectors.classes import ClassMatching
from augscope.interop.detectors.journal import DetectedImage, DetectionJournal

RESUMED = FindingKind("detect_resumed", "an interrupted run of a detector was taken up again", fault=False)
NOT_FINITE = FindingKind("candidates_not_finite", "candidates with numbers that are not finite", fault=False)


@dataclass
class Detected:
    """What a run wrote, what it left out, and what the user should know."""

    images: int = 0
    candidates: int = 0
    failures: list[Failure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def notices(self) -> list[str]:
        """The findings' messages."""
        return [finding.message for finding in self.findings]

    def __str__(self) -> str:
        return f"{counted(self.candidates, 'candidate')} of {counted(self.images, 'image')}"


def write_candidates(
    detector: Detector,
    dataset: FileDataset,
    out: str | os.PathLike[str],
    *,
    indices: Sequence[int] | None = None,
    progress: Callable[..., object] | None = None,
) -> Detected:
    """Run a detector over a dataset, or its `indices`, and write the candidates to `out`: whole or not at all.

    An interrupted run leaves its work in a hidden file beside `out`. The same model with the same options resumes it.
    """
    out = Path(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    ids = _image_ids(dataset)
    keys = {index: _key(dataset, index, ids[index]) for index in (range(len(dataset)) if indices is None else indices)}
    fingerprint = detector.fingerprint()
    maker = fingerprint and f"{fingerprint} {sorted(dataset.all_classes.items())}"
    journal = DetectionJournal(out.with_name(f".{out.name}.unfinished"), maker)
    is_written = False
    try:
        done = _detect(detector, dataset, keys, journal, as_progress(progress))
        if not done.images:
            raise DataError(" ".join(["The model could be run on no image.", *map(": ".join, done.failures[:3])]))
        _write(out, journal.results([key for key in keys.values() if key in journal.images]))
        is_written = True
    finally:
        journal.close(keep=not is_written)
    return done


def _image_ids(dataset: FileDataset) -> Sequence[int | str | None]:
    """The dataset's own ids if they tell all its images apart, or else their names."""
    ids = dataset.image_ids
    return dataset.names if None in ids or len(set(ids)) < len(ids) else ids


def _key(dataset: FileDataset, index: int, image_id: int | str | None) -> str:
    return repr((dataset.names[index], image_id, [file.stamp() for file in dataset.image_files(index)]))


def _detect(
    detector: Detector,
    dataset: FileDataset,
    keys: Mapping[int, str],
    journal: DetectionJournal,
    progress: Progress,
) -> Detected:
    """Run the detector on each image that the journal lacks."""
    done = Detected()
    ids = _image_ids(dataset)
    classes = ClassMatching(detector, dataset.all_classes)
    for image in journal.images.values():
        classes.new.update(image.new_classes)
    wanted = [index for index, key in keys.items() if key not in journal.images]
    resumed = len(keys) - len(wanted)
    if resumed:
        done.findings.append(RESUMED(f"Resumed an interrupted run, which had finished {counted(resumed, 'image')}."))
    for place, (index, reading) in enumerate(_read_ahead(dataset, wanted), resumed):
        progress(place, len(keys), "Detecting")
        try:
            sample = reading.result()
            with detector.lock:
                raw = detector(detector.in_trained_order(sample.image, dataset.image_file(index)))
        except DataError as error:
            done.failures.append(Failure(dataset.names[index], str(error)))
            continue
        found = finite(raw)
        found = found[np.argsort(-found.scores, kind="stable")]
        found = found.but(labels=classes.of(found.labels))
        new_classes = [(label, name) for label, name in classes.new.items() if label in found.labels]
        image = DetectedImage(keys[index], len(found), len(raw) - len(found), new_classes)
        journal.add(image, _as_json(sample.but(detections=found), ids[index], classes.new))

    images = [journal.images[key] for key in keys.values() if key in journal.images]
    done.images = len(images)
    done.candidates = sum(image.candidates for image in images)
    if not_finite := sum(image.not_finite for image in images):
        message = f"Left out for a corner or a score that is not finite: {counted(not_finite, 'candidate')}."
        done.findings.append(NOT_FINITE(message))
    done.findings += [*detector.findings, *classes.findings()]
    return done


def _read_ahead(dataset: FileDataset, indices: Sequence[int]) -> Iterator[tuple[int, Future[Sample]]]:
    """Yield each index with its sample. The next image is decoded while the model runs."""
    with ThreadPoolExecutor(1) as reader:
        waiting = []
        for index in indices:
            waiting.append((index, reader.submit(_read, dataset, index)))
            if len(waiting) > 1:
                yield waiting.pop(0)
        yield from waiting


def _read(dataset: FileDataset, index: int) -> Sample:
    if dataset.image_file(index) is None:
        raise DataError("Its image is missing.")
    if (kind := dataset.header(index).kind) != "image":
        raise DataError(f"It is a {kind}, and a detector takes single images.")
    return dataset.read(index, mask=False)


def _as_json(sample: Sample, image_id: int | str | None, names: Mapping[int, str]) -> list[str]:
    found = sample.detections
    heads: dict[int, dict[str, Any]] = {}
    for label in np.unique(found.labels).tolist():
        heads[label] = {"image_id": image_id, "category_id": label}
        if label in names:
            heads[label]["category_name"] = names[label]
    if any(found.segments):
        return [json.dumps(heads[entry["category_id"]] | entry) for entry in coco.results(sample)]
    # A dict for each of thousands of candidates would cost a quarter of the model's own time.
    starts = {label: json.dumps(head)[:-1] for label, head in heads.items()}
    columns: list[Any] = [found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2], found.scores[:, None]]
    form = ', "bbox": [%.3f, %.3f, %.3f, %.3f], "score": %.9g'
    if found.corners is not None:
        columns.append(found.corners.reshape(-1, 8))
        form += f', "corners": [{", ".join(["%.3f"] * 8)}]'
    rows = zip(found.labels.tolist(), np.hstack(columns).tolist(), strict=True)
    return [starts[label] + form % tuple(numbers) + "}" for label, numbers in rows]


def _write(out: Path, results: Iterator[list[bytes]]) -> None:
    part = out.with_name(f".{out.name}.part")
    try:
        with part.open("wb") as file:
            file.write(b"[")
            for number, entries in enumerate(filter(None, results)):
                file.write((b",\n" if number else b"\n") + b",\n".join(entries))
            file.write(b"\n]\n")
        part.replace(out)
    finally:
        part.unlink(missing_ok=True)
