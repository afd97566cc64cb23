"""nnU-Net's dataset.json, which names a dataset's channels, labels and cases, and the folds of splits_final.json."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from augscope.formats.storage.files import suffix_of

_FOLDS = 5


class CaseFiles(NamedTuple):
    """The files of one case: one for each channel, and its mask."""

    images: Sequence[str]
    label: str


def dataset_json(
    channels: Sequence[str],
    classes: Mapping[int, str],
    cases: Mapping[str, CaseFiles],
    regions: Mapping[str, Sequence[int]],
    regions_class_order: Sequence[int],
) -> str:
    """Return the file. A dataset that is trained on `regions`, each made of some labels, keeps them in their order."""
    labels: dict[str, Any] = {"background": 0}
    if regions:
        labels |= {name: list(own) if len(own) > 1 else own[0] for name, own in regions.items()}
    else:
        labels |= {name: label for label, name in sorted(classes.items()) if label}
    document: dict[str, Any] = {"channel_names": dict(enumerate(channels)), "labels": labels}
    if regions_class_order:
        document["regions_class_order"] = list(regions_class_order)
    document["numTraining"] = len(cases)
    document["file_ending"] = next((suffix_of(files.label) for files in cases.values()), "")
    document["dataset"] = {case: files._asdict() for case, files in cases.items()}
    return json.dumps(document, indent=1) + "\n"


def folds(subjects: Sequence[Sequence[str]], held_out: Sequence[str]) -> list[dict[str, list[str]]]:
    """Return the folds. Each of the `subjects` is the cases that were drawn from one source, and so stay together.

    Cases that are `held_out` make one fold, which validates on them alone. One subject cannot be divided.
    """
    everyone = sorted(case for subject in subjects for case in subject)
    if held_out:
        return [{"train": everyone, "val": sorted(held_out)}]
    count = min(_FOLDS, len(subjects)) if len(subjects) > 1 else 0
    validated = [{case for subject in subjects[fold::count] for case in subject} for fold in range(count)]
    return [{"train": [case for case in everyone if case not in val], "val": sorted(val)} for val in validated]
