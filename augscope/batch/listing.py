"""The files that speak of the whole output, made from its journal."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence

from augscope.batch.folder import Journal, Record
from augscope.batch.job import Job, Part
from augscope.formats.pairing.paths import SOURCES_FILE
from augscope.formats.writing import coco, nnunet, table


def whole_set_files(job: Job, journal: Journal) -> dict[str, Iterable[str]]:
    """Return each such file's text, in pieces, by its name."""
    files: dict[str, Iterable[str]] = {}
    if job.has_pictures:
        files[SOURCES_FILE] = (json.dumps(_origin(job, record)) + "\n" for record in journal)
        names = dict(pair for record in journal for pair in record.get("mask classes", ())) | job.contents.mask_classes
        names = {job.mask_numbers.get(label, label): name for label, name in names.items()}
        if names:
            files["masks/_classes.csv"] = [table.mask_classes(names)]
        if channels := _channel_names(job):
            training = (each["files"] for each in journal if _is_training_case(job, each))
            files["dataset.json"] = [nnunet.dataset_json(channels, names, training)]
    if job.format == "yolo":
        return files | {
            "data.yaml": [job.label_rows.data_yaml(_folders(job), job.contents.skeletons, job.contents.channels)]
        }
    for part in job.parts:
        files |= _coco_files(job, part, journal)
    return files


def _channel_names(job: Job) -> Sequence[str]:
    """Channels in separate files need a dataset.json to be read as one image, so they get numbers for lack of names."""
    most = max(len(job.dataset.image_files(index)) for part in job.parts for index in part.indices)
    return job.dataset.channel_names or [str(at) for at in range(most) if most > 1]


def _is_training_case(job: Job, record: Record) -> bool:
    part = job.part(record["item"] // job.draws)
    return part.split == "train" or (part.split is None and part.augmented)


def _origin(job: Job, record: Record) -> coco.Entry:
    index, draw = divmod(record["item"], job.draws)
    part, name = job.part(index), job.dataset.names[index]
    origin = {"file": record["files"][0], "source": name, "draw": draw if part.augmented else None}
    if part.augmented and job.drawn_as(index) != name:
        origin["drawn_as"] = job.drawn_as(index)
    return origin | {"weights": record["weights"], "split": part.split}


def _folders(job: Job) -> dict[str, str | None]:
    """Ultralytics demands the keys train and val. In a dataset with splits, one that is missing stays empty."""
    if not job.has_splits:
        return {"train": "images", "val": "images"}
    folders: dict[str, str | None] = {"train": None, "val": None}
    for part in job.parts:
        if part.split or part.augmented:
            folders[part.split or "train"] = f"images/{part.folder}"
    return folders


def _coco_files(job: Job, part: Part, journal: Journal) -> dict[str, Iterable[str]]:
    image_id = _numbering(job, part)

    def records(key: str, only_draw: int | None = None) -> Iterator[Record]:
        for record in journal:
            index, draw = divmod(record["item"], job.draws)
            if key in record and job.part(index) is part and only_draw in (None, draw):
                yield record

    def entries(key: str, only_draw: int | None = None) -> Iterator[coco.Entry]:
        for record in records(key, only_draw):
            yield from ({"image_id": image_id(record["item"]), **entry} for entry in record[key])

    files: dict[str, Iterable[str]] = {}
    if job.has_pictures and (part.labelled or not job.keeps_unlabelled):
        folder = f"images/{part.folder}/" if part.folder else "images/"
        images = (
            {"id": image_id(each["item"]), "file_name": each["files"][0].removeprefix(folder)}
            | dict(zip(("height", "width"), each["size"], strict=True))
            for each in records("annotations")
        )
        classes = coco.categories(job.classes, job.contents.skeletons, job.contents.labels.keypoints)
        name = f"annotations/instances_{part.folder}.json" if part.folder else "annotations.json"
        files[name] = coco.document(images, entries("annotations"), classes)
    if job.has_detections and (job.has_pictures or job.draws == 1):
        files[f"detections_{part.folder}.json" if part.folder else "detections.json"] = coco.listing(entries("results"))
    elif job.has_detections:
        for draw in range(job.draws):
            files[f"detections_{draw}.json"] = coco.listing(entries("results", draw))
    return files


def _numbering(job: Job, part: Part) -> Callable[[int], int | str]:
    """Return what gives an item its image id. The input's own images keep theirs, so that its results still fit."""
    ids, names = job.dataset.image_ids, job.dataset.names
    if not job.has_pictures:
        return lambda item: names[item // job.draws] if (own := ids[item // job.draws]) is None else own
    own_ids = {index: own for index in part.indices if (own := ids[index]) is not None}
    if not part.augmented and len(set(own_ids.values())) == len(part.indices):
        return lambda item: own_ids[item // job.draws]
    return lambda item: item + 1
