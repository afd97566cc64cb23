"""What a user must know of the output before it is written."""

from __future__ import annotations

from collections.abc import Iterator

from augscope.batch.job import UNSPLIT, Job
from augscope.core.findings import counted
from augscope.recipe import left_out

_KEPT_BY_COCO = "--format coco keeps them."


def notices(job: Job) -> Iterator[str]:
    """Yield, as plain sentences, what is augmented and what the output cannot hold."""
    if job.has_pictures:
        yield from left_out(job.contents.left_out)
        yield from sorted(job.contents.cautions) if any(part.augmented for part in job.parts) else ()
        yield from _splits(job)
        yield from _unlabelled(job)
        yield from _yolo(job) if job.format == "yolo" else _coco(job)
    if faults := [each for each in job.dataset.findings if each.fault and each.kind != "unreadable"]:
        yield (
            f"The dataset was read with {counted(len(faults), 'fault')}, and what was not read is not written. "
            f"augscope check lists them; the first is: {faults[0].message}"
        )


def _splits(job: Job) -> Iterator[str]:
    def listed(*, augmented: bool) -> str:
        chosen = (part for part in job.parts if part.augmented == augmented)
        return ", ".join(f"{part.folder} ({counted(len(part.indices), 'image')})" for part in chosen)

    if not job.has_splits:
        if job.format == "yolo":
            yield (
                "The dataset has no splits, so data.yaml names one folder as both train and val. "
                "Point val at images that were held out before you trust a score."
            )
        return
    if not listed(augmented=True):
        yield f"Nothing is augmented: there is no training split. --augment {job.parts[0].folder} augments that one."
    if carried := listed(augmented=False):
        yield f"Carried over unchanged: {carried}."
    if any(part.split is None for part in job.parts):
        yield f"The images that are in no split go to images/{UNSPLIT}."
    if job.format == "yolo" and not any(part.split == "val" for part in job.parts):
        yield "No val split is written, so val is empty in data.yaml. Fill it in before you train."


def _unlabelled(job: Job) -> Iterator[str]:
    if not job.dataset.labelled.any():
        return
    for part in job.parts:
        names = (job.dataset.names[index] for index in part.indices if not job.dataset.labelled[index])
        if count := sum(name not in job.unread for name in names):
            if not job.keeps_unlabelled:
                fate = "They are written as backgrounds."
            elif job.format == "coco":
                fate = "No annotation file lists them."
            else:
                fate = "They get no label file" + (
                    "." if part.split == "test" else ", which YOLO takes for background."
                )
            yield f"No label file speaks of {counted(count, 'image')}{part.folder and ' in '}{part.folder}. {fate}"


def _coco(job: Job) -> Iterator[str]:
    shapes = job.contents.labels
    if shapes.rotated:
        yield 'COCO has no rotated boxes. Each is written as its upright box, with its "corners" beside that.'
    if shapes.outlines and (bare := shapes.objects - shapes.outlines - shapes.rotated) > 0:
        yield f"{_of(bare, shapes.objects)} have no outline, and a loader that draws masks stops at those."


def _yolo(job: Job) -> Iterator[str]:
    shapes, skeletons, task = job.contents.labels, job.contents.skeletons, job.task
    if job.dataset.has_masks and not shapes.objects:
        yield "The dataset has masks and no objects, so YOLO's label files are empty. The masks are written to masks/."
    if shapes.crowds:
        yield f"YOLO has no crowd regions, so they are left out. {_KEPT_BY_COCO}"
    kinds = ("segment", "outlines", shapes.outlines), ("pose", "keypoints", shapes.posed)
    for holder, what, count in (*kinds, ("obb", "rotated boxes", shapes.rotated)):
        if count and task != holder:
            yield (
                f"YOLO's {task} rows hold no {what}, so those of {counted(count, 'object')} are left out. "
                f"--task {holder} or {_KEPT_BY_COCO}"
            )
    if task == "segment":
        yield "YOLO's segment rows have no box of their own: it is read as the bounds of the outline."
        if shapes.bitmaps:
            yield f"YOLO has no bitmaps, so those of {counted(shapes.bitmaps, 'object')} are traced as polygons."
        if bare := shapes.objects - shapes.outlines:
            yield f"{_of(bare, shapes.objects)} have no outline, and get their box as one. --task detect writes boxes."
    if task == "pose" and any(skeleton.edges for skeleton in skeletons.values()):
        yield f"YOLO has no place for a skeleton's lines, so they are left out. {_KEPT_BY_COCO}"
    if task == "pose" and not job.label_rows.flip_idx(skeletons):
        yield "No one pairing of left and right keypoints is known, so data.yaml has no flip_idx."
    for kind in ("clip", "volume"):
        if count := job.contents.kinds[kind]:
            yield f"YOLO's loaders take flat images, and will not read {counted(count, kind)} as such."


def _of(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'object')}"
