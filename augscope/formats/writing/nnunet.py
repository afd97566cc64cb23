"""nnU-Net's dataset.json, which names a dataset's channels and labels, and lists its training cases."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence

from augscope.formats.storage.files import suffix_of


def dataset_json(channels: Sequence[str], classes: Mapping[int, str], cases: Iterable[Sequence[str]]) -> str:
    """Return the file. Each of the `cases` is the names of a sample's files; one without a mask is not listed."""
    listed, ending = {}, ""
    for files in cases:
        if mask := next((name for name in files if name.startswith("masks/")), None):
            ending = suffix_of(mask)
            case = mask.removeprefix("masks/").removeprefix("train/").removesuffix(ending).replace("/", "_")
            listed[case] = {"images": [name for name in files if name.startswith("images/")], "label": mask}
    document = {
        "channel_names": dict(enumerate(channels)),
        "labels": {"background": 0} | {name: label for label, name in sorted(classes.items()) if label},
        "numTraining": len(listed),
        "file_ending": ending,
        "dataset": listed,
    }
    return json.dumps(document, indent=1) + "\n"
