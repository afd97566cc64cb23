"""What a user must know of the output before it is written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from augscope.batch.folder import OutputFolder
from augscope.batch.job import ApplyJob
from augscope.batch.kinds import EARLIER_OUTPUT, FAULT_COPIED, NOT_WRITTEN, SPLITS_WRITTEN, UNLABELLED_IMAGES
from augscope.batch.parts import UNSPLIT
from augscope.core.findings import Finding, counted, some
from augscope.formats.writing import yolo
from augscope.recipe import left_out
from augscope.recipe.definition import OUTLINES_UNUSED

_KEPT_BY_COCO = "--format coco keeps them."
_MOST_FAULTS = 10


def notices(job: ApplyJob) -> Iterator[Finding]:
    """Yield what is augmented, what the output cannot hold, and the faults that are copied."""
    if not job.has_pictures:
        return
    yield from map(NOT_WRITTEN, left_out(job.contents.left_out))
    if any(part.augmented for part in job.parts):
        # A row that is a polygon has no box of its own.
        moot = OUTLINES_UNUSED.key if job.task == "segment" else None
        yield from sorted((each for each in job.contents.findings if each.kind != moot), key=lambda each: each.message)
    yield from map(SPLITS_WRITTEN, _splits(job))
    yield from map(UNLABELLED_IMAGES, _unlabelled(job))
    yield from map(NOT_WRITTEN, {"coco": _coco, "yolo": _yolo, "folders": _folders}[job.format](job))
    if job.dataset.has_image_labels and job.format != "folders":
        yield NOT_WRITTEN("The classes of whole images are only in sources.jsonl. --format folders sorts by them.")
    yield from job.screening.copied[:_MOST_FAULTS]
    if more := len(job.screening.copied[_MOST_FAULTS:]):
        yield FAULT_COPIED(f"And {counted(more, 'more fault')}, which augscope check lists.")


def renewal_notices(folder: OutputFolder) -> Iterator[Finding]:
    """Say what becomes of a folder that an earlier version began."""
    if folder.is_being_renewed:
        yield EARLIER_OUTPUT(
            "An earlier version began this folder, so each file is compared with what is right today. "
            f"One that differs is replaced, and kept in {folder.replaced}."
        )


def mask_notices(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Name the faults of masks that were written as they are read, with one example of each kind."""
    for kind, count in Counter(finding.kind for finding in findings).items():
        first = next(finding for finding in findings if finding.kind == kind)
        yield FAULT_COPIED(f"Written as read, with the fault {kind}: {counted(count, 'mask')}. {first.message}")


def _splits(job: ApplyJob) -> Iterator[str]:
    def listed(*, augmented: bool) -> str:
        chosen = (part for part in job.parts if part.augmented == augmented)
        return ", ".join(f"{part.folder} ({counted(len(part.indices), 'image')})" for part in chosen)

    if not any(part.augmented for part in job.parts):
        yield f"Nothing is augmented: there is no training split. --augment {job.parts[0].folder} augments that one."
    if carried := listed(augmented=False):
        yield f"Carried over unchanged: {carried}."
    if job.has_splits and any(part.split is None for part in job.parts):
        yield f"The images that are in no split go to a folder called {UNSPLIT}."
    if job.format == "yolo" and not any(part.split == "val" for part in job.parts):
        remedy = "Fill it in" if job.options.split else "Give --val-share 0.2 to hold images out, or fill it in"
        yield f"No val split is written, so val is empty in data.yaml. {remedy} before you train."
    if job.dataset.channel_names and job.dataset.has_masks:
        yield "Copy splits_final.json to the dataset's folder in nnUNet_preprocessed, or folds will share cases."


def _unlabelled(job: ApplyJob) -> Iterator[str]:
    for part in job.parts:
        indices = (index for index in part.indices if index in job.unlabelled and index not in job.screening.refused)
        if not (names := [job.dataset.names[index] for index in indices]):
            continue
        if job.keeps_unlabelled(part):
            fate = "They are copied without labels."
        else:
            fate = "They are left out, since their objects would count as background. An empty label keeps one."
        where = f" in {part.folder}" if part.folder else ""
        yield f"No labels are given for {counted(len(names), 'image')}{where}: {some(names)}. {fate}"


def _folders(job: ApplyJob) -> Iterator[str]:
    if job.has_several_classes:
        yield "Some images have several classes, so each split's metadata.jsonl lists them in place of folders."
    elif any(step.traits.partners for step in job.recipe.augmentations):
        yield "A mixed image goes to the class that fills most of it. sources.jsonl has its soft targets."
    if not job.has_several_classes:
        yield from _missing_folders(job)
    if job.dataset.has_boxes or job.dataset.has_masks:
        yield f"Class folders hold no boxes or masks, so they are left out. {_KEPT_BY_COCO}"


def _missing_folders(job: ApplyJob) -> Iterator[str]:
    dataset = job.dataset
    held = {part.folder: {label for at in part.indices for label in dataset.image_labels[at]} for part in job.parts}
    for folder, labels in held.items():
        missing = [dataset.classes.get(label, label) for label in sorted(set().union(*held.values()) - labels)]
        if labels and missing:
            yield (
                f"{folder} has no image of {some(missing)}, so torchvision's ImageFolder numbers its classes otherwise "
                "than those of the other splits. Number them from one list."
            )


def _coco(job: ApplyJob) -> Iterator[str]:
    shapes = job.contents.labels
    if shapes.rotated:
        yield 'COCO has no rotated boxes. Each is written as its upright box, with its "corners" beside that.'
    if shapes.outlines and shapes.bare:
        yield f"{_of(shapes.bare, shapes.objects)} have no outline, and a loader that draws masks stops at those."


def _yolo(job: ApplyJob) -> Iterator[str]:
    shapes, skeletons, task = job.contents.labels, job.contents.skeletons, job.task
    if task == "semantic":
        if shapes.objects:
            yield f"YOLO's semantic task holds no objects, so they are left out. {_KEPT_BY_COCO}"
        return
    if job.dataset.rows().difficult:
        yield f"YOLO has no marks for difficult objects, so they count as any other. {_KEPT_BY_COCO}"
    if shapes.crowds:
        yield f"YOLO has no crowd regions, so they are left out. {_KEPT_BY_COCO}"
    for holders, what, count in (
        (["segment"], "outlines", shapes.outlines),
        (["pose"], "keypoints", shapes.posed),
        (["obb", "segment"], "rotated boxes", shapes.rotated),
    ):
        if count and task not in holders:
            yield (
                f"YOLO's {task} rows hold no {what}, so those of {counted(count, 'object')} are left out. "
                f"--task {holders[0]} or {_KEPT_BY_COCO}"
            )
    if task == "segment" and shapes.bitmaps:
        yield f"YOLO has no bitmaps, so those of {counted(shapes.bitmaps, 'object')} are traced as polygons."
    if task == "segment" and shapes.bare:
        yield f"{_of(shapes.bare, shapes.objects)} have no outline, and get their box. --task detect writes boxes."
    if task == "pose" and any(skeleton.edges for skeleton in skeletons.values()):
        yield f"YOLO has no place for a skeleton's lines, so they are left out. {_KEPT_BY_COCO}"
    if task == "pose" and not yolo.flip_idx(skeletons, shapes.keypoints):
        yield "No one pairing of left and right keypoints is known, so data.yaml has no flip_idx."
    for kind in ("clip", "volume"):
        if count := job.contents.kinds[kind]:
            yield f"YOLO's loaders take flat images, and will not read {counted(count, kind)} as such."


def _of(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'object')}"
