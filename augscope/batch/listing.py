"""The files that speak of the whole output, made from its journal."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from augscope.batch.folder import Journal, Record
from augscope.batch.job import ApplyJob
from augscope.batch.parts import OutputSplit, shuffled_place
from augscope.formats.pairing.paths import SOURCES_FILE
from augscope.formats.writing import coco, nnunet, table, yolo

TextFiles = dict[str, Iterable[str]]
"""Each file's text, in pieces, by its name."""


def whole_set_files(job: ApplyJob, journal: Journal) -> TextFiles:
    """Return the files that are written once all images are."""
    files: TextFiles = {}
    if job.has_pictures:
        files[SOURCES_FILE] = (json.dumps(_origin(job, record)) + "\n" for record in journal)
    if job.format == "folders":
        return files | _class_lists(job, journal)
    if job.has_pictures:
        names = _mask_classes(job, journal)
        if names and any(map(_mask_file, journal)):
            files["masks/_classes.csv"] = [table.mask_classes(names)]
        files |= _nnunet_files(job, journal, names)
    if job.format == "yolo":
        return files | {"data.yaml": [_data_yaml(job, journal)]}
    for part in job.parts:
        files |= _coco_files(job, part, journal)
    return files


def _origin(job: ApplyJob, record: Record) -> coco.CocoEntry:
    index, draw = divmod(record["item"], job.draws)
    part, name = job.part(index), job.dataset.names[index]
    origin = {"file": record["files"][0], "source": name, "draw": draw if part.augmented else None}
    if part.augmented and job.drawn_as(index) != name:
        origin["drawn_as"] = job.drawn_as(index)
    origin |= {"weights": record["weights"], "split": part.split}
    if "classes" in record:
        origin["classes"] = record["classes"]
    return origin


def _class_lists(job: ApplyJob, journal: Journal) -> TextFiles:
    """Where an image has several classes, each split gets the metadata.jsonl of Hugging Face's imagefolder."""

    def lines(part: OutputSplit) -> Iterator[str]:
        for record in journal:
            index = record["item"] // job.draws
            if job.part(index) is part and index not in job.unlabelled:
                entry = {"file_name": record["files"][0].partition("/")[2], "labels": list(record.get("classes", ()))}
                yield json.dumps(entry) + "\n"

    labelled = (part for part in job.parts if not job.unlabelled.issuperset(part.indices))
    return {f"{part.folder or 'train'}/metadata.jsonl": lines(part) for part in labelled if job.has_several_classes}


def _mask_file(record: Record) -> str | None:
    return next((name for name in record["files"] if name.startswith("masks/")), None)


def _mask_classes(job: ApplyJob, journal: Journal) -> Mapping[int, str]:
    if job.semantic:
        return job.semantic.names
    names = dict(pair for record in journal for pair in record.get("mask classes", ())) | job.contents.mask_classes
    return {job.mask_numbers.get(label, label): name for label, name in names.items()}


def _channel_names(job: ApplyJob) -> Sequence[str]:
    """Channels in separate files need a dataset.json to be read as one image, so they get numbers for lack of names."""
    indices = (index for part in job.parts for index in part.indices if job.has_channel_files(index))
    most = max((len(job.dataset.image_files(index)) for index in indices), default=0)
    return job.dataset.channel_names or [str(at) for at in range(most)]


def _nnunet_files(job: ApplyJob, journal: Journal, classes: Mapping[int, str]) -> TextFiles:
    channels = _channel_names(job)
    if not channels:
        return {}
    cases: dict[str, nnunet.CaseFiles] = {}
    draws_of: dict[str, list[str]] = defaultdict(list)
    held_out = []
    for record in journal:
        index = record["item"] // job.draws
        part = job.part(index)
        mask = _mask_file(record)
        if mask is None or not (part.is_training or part.split == "val"):
            continue
        stem = job.stem(record["item"]).replace("/", "_")
        case = stem if part.is_training else f"val_{stem}"
        cases[case] = nnunet.CaseFiles([name for name in record["files"] if name.startswith("images/")], mask)
        if part.is_training:
            draws_of[job.drawn_as(index)].append(case)
        else:
            held_out.append(case)
    dataset = job.dataset
    description = nnunet.dataset_json(channels, classes, cases, dataset.mask_regions, dataset.regions_class_order)
    files: TextFiles = {"dataset.json": [description]}
    subjects = [draws_of[name] for name in sorted(draws_of, key=shuffled_place)]
    if folds := nnunet.folds(subjects, held_out):
        files["splits_final.json"] = [json.dumps(folds, indent=1) + "\n"]
    return files


def _data_yaml(job: ApplyJob, journal: Journal) -> str:
    """Ultralytics demands the keys train and val. One that has no images of its own stays empty."""
    folders: dict[str, str | None] = {"train": None, "val": None}
    written = {job.part(item // job.draws).folder for item in journal.items}
    for part in job.parts:
        if part.folder in written and (part.split or part.augmented):
            folders[part.split or "train"] = f"images/{part.folder}".removesuffix("/")
    layout = job.label_rows
    names = job.semantic.names if job.semantic else {layout.numbers[label]: name for label, name in job.classes.items()}
    return yolo.data_yaml(folders, names, layout, job.contents.skeletons, job.contents.channels)


def _coco_files(job: ApplyJob, part: OutputSplit, journal: Journal) -> TextFiles:
    image_id = _numbering(job, part)

    def records(key: str, only_draw: int | None = None) -> Iterator[Record]:
        for record in journal:
            index, draw = divmod(record["item"], job.draws)
            if key in record and job.part(index) is part and only_draw in (None, draw):
                yield record

    def entries(key: str, only_draw: int | None = None) -> Iterator[coco.CocoEntry]:
        for record in records(key, only_draw):
            yield from coco.of_image(record[key], image_id(record["item"]), job.category_shift)

    def images() -> Iterator[coco.CocoEntry]:
        folder = f"images/{part.folder}/" if part.folder else "images/"
        for record in records("annotations"):
            height, width = record["size"]
            file_name = record["files"][0].removeprefix(folder)
            yield {"id": image_id(record["item"]), "file_name": file_name, "height": height, "width": width}

    files: TextFiles = {}
    if any(records("annotations")):
        contents = job.contents
        classes = coco.categories(job.classes, contents.skeletons, contents.labels.keypoints, job.category_shift)
        name = f"annotations/instances_{part.folder}.json" if part.folder else "annotations.json"
        files[name] = coco.document(images(), entries("annotations"), classes)
    if job.has_detections and (job.has_pictures or job.draws == 1):
        files[f"detections_{part.folder}.json" if part.folder else "detections.json"] = coco.listing(entries("results"))
    elif job.has_detections:
        for draw in range(job.draws):
            files[f"detections_{draw}.json"] = coco.listing(entries("results", draw))
    return files


def _numbering(job: ApplyJob, part: OutputSplit) -> Callable[[int], int | str]:
    """Return what gives an item its image id. The input's own images keep theirs, so that its results still fit."""
    ids, names = job.dataset.image_ids, job.dataset.names
    if not job.has_pictures:
        return lambda item: names[item // job.draws] if (own := ids[item // job.draws]) is None else own
    own_ids = {index: own for index in part.indices if (own := ids[index]) is not None}
    if not part.augmented and len(set(own_ids.values())) == len(part.indices):
        return lambda item: own_ids[item // job.draws]
    return lambda item: item + 1
