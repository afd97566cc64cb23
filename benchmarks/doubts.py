"""How well doubted labels find faults that were planted in a labelled dataset with detections.

Run ``python -m benchmarks.doubts [PATH [DETECTIONS]]``; the default is the sample photos. In each round a tenth of the
objects are deleted, given another of the dataset's classes, or moved by 30 to 60% of their size. A doubt is right if it
names a planted fault by its kind. All others count as wrong, even where the original labels deserve them.
"""

import sys
from collections import Counter
from itertools import compress
from pathlib import Path

import numpy as np

from augscope.checks.doubts import CLASS, MISSING, PLACE, Doubt, find_doubts
from augscope.formats import BoxTable, FileDataset, load_dataset
from augscope_ops.explain import box_overlaps
from benchmarks.timing import table

KINDS = (MISSING, CLASS, PLACE)
GROUPS = ("all", "the first half", "new since planting")
SHARE, ROUNDS = 0.1, 200


def planted(labels: BoxTable, rng: np.random.Generator) -> tuple[BoxTable, np.ndarray]:
    """Spoilt labels, and the fault of each original row, or an empty string."""
    count, classes = len(labels.sample), np.unique(labels.labels)
    faults = np.where((rng.random(count) < SHARE) & ~labels.crowd, rng.choice(KINDS, count), "")
    others = classes[(np.searchsorted(classes, labels.labels) + rng.integers(1, len(classes), count)) % len(classes)]
    angles = rng.uniform(0, 2 * np.pi, count)
    moves = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.3, 0.6, (count, 1))
    moves *= (labels.xyxy[:, 2:] - labels.xyxy[:, :2]) * (faults == PLACE)[:, None]
    spoilt = labels._replace(
        xyxy=labels.xyxy + np.tile(moves, 2), labels=np.where(faults == CLASS, others, labels.labels)
    )
    return BoxTable(*(column[faults != MISSING] for column in spoilt)), faults


def fault_named(doubt: Doubt, labels: BoxTable, faults: np.ndarray) -> int | None:
    """The original row whose planted fault a doubt names."""
    own = labels.sample == doubt.sample
    if doubt.row is not None:
        row = np.flatnonzero(own & (faults != MISSING))[doubt.row]
        return int(row) if faults[row] == doubt.kind else None
    overlaps = box_overlaps([doubt.xyxy], labels.xyxy)[0] * (own & (faults == MISSING))
    return int(overlaps.argmax()) if overlaps.max() >= 0.5 else None


def measure(dataset: FileDataset, rounds: int = ROUNDS) -> dict[str, tuple[float, float]]:
    """Precision and recall by kind, for all, for the first half of each ranking, and for those that planting caused."""
    labels, detections = dataset.box_table(), dataset.box_table(detections=True)
    raised, right, wanted = Counter[str](), Counter[str](), Counter[str]()
    usual = {(doubt.sample, doubt.kind, doubt.xyxy) for doubt in find_doubts(labels, detections, dataset.labelled)}
    for seed in range(rounds):
        spoilt, faults = planted(labels, np.random.default_rng(seed))
        doubts, named = find_doubts(spoilt, detections, dataset.labelled), set[int | None]([None])
        wanted.update(key for kind in faults[faults != ""].tolist() for key in (kind, *GROUPS))
        for rank, doubt in enumerate(doubts):
            within = True, 2 * rank < len(doubts), (doubt.sample, doubt.kind, doubt.xyxy) not in usual
            keys, row = [doubt.kind, *compress(GROUPS, within)], fault_named(doubt, labels, faults)
            raised.update(keys)
            right.update(keys * (row not in named))
            named.add(row)
    return {key: (right[key] / max(raised[key], 1), right[key] / wanted[key]) for key in (*KINDS, *GROUPS)}


def main() -> None:
    path, *detections = sys.argv[1:] or [str(Path(__file__).parents[1] / "sample_data" / "photos")]
    dataset = load_dataset(path, detections=detections or None)
    labels = dataset.box_table()
    untouched = find_doubts(labels, dataset.box_table(detections=True), dataset.labelled)
    print(f"{len(dataset)} images, {len(labels.sample)} boxes, {ROUNDS} rounds.")
    print(f"Doubts with nothing planted: {len(untouched)}.\n")
    rows = [[key, f"{precision:.0%}", f"{recall:.0%}"] for key, (precision, recall) in measure(dataset).items()]
    print(table(["Doubts", "Precision", "Recall"], rows))


if __name__ == "__main__":
    main()
