"""A real detector's candidates, with one mistake planted at a time."""

import json

import pytest

from augscope.checks import check_labels
from augscope.formats import load_dataset
from tests.formats.making import SAMPLE_DATA, folder

PHOTOS = SAMPLE_DATA / "photos"
LABELS, CANDIDATES = (json.loads((PHOTOS / name).read_bytes()) for name in ("instances.json", "candidates.json"))
SIZES = {image["id"]: (image["width"], image["height"]) for image in LABELS["images"]}
PLACES = {label: at for at, label in enumerate(sorted(each["id"] for each in LABELS["categories"]))}
# COCO's own ids, with their gaps, for the same classes.
COCO_IDS = [label for label in range(1, 91) if label not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def letterboxed(side, centred=True):
    def change(entry):
        (x, y, across, down), size = entry["bbox"], SIZES[entry["image_id"]]
        scale = side / max(size)
        left, top = ((side - each * scale) / 2 * centred for each in size)
        return {"bbox": [x * scale + left, y * scale + top, across * scale, down * scale]}

    return change


def found(root, change, labels=LABELS):
    folder(root, {"x.json": labels, "r.json": [each | change(each) for each in CANDIDATES if each["score"] > 0.05]})
    return check_labels(load_dataset(PHOTOS / "images", labels=root / "x.json", detections=root / "r.json"))


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (letterboxed(640), "detection_coordinates", "letterboxed to 640 × 640"),
        (letterboxed(416), "detection_coordinates", "letterboxed to 416 × 416"),
        (letterboxed(1024, False), "detection_coordinates", "long side of 1024"),
        (lambda each: {"category_id": each["category_id"] - 1}, "detection_classes", "numbered from 0"),
        (lambda each: {"category_id": each["category_id"] + 1}, "detection_classes", "one higher"),
    ],
)
def test_the_cause_is_named(change, kind, words, tmp_path):
    (finding,) = found(tmp_path, change)
    assert (finding.kind, finding.fault, finding.file) == (kind, True, "r.json")
    assert words in finding.message


@pytest.mark.parametrize("has_objects", [True, False])
def test_classes_from_0_to_79_against_cocos_ids(has_objects, tmp_path):
    ids = {label: COCO_IDS[3 * at] for label, at in PLACES.items()}
    labels = LABELS | {
        "categories": [{"id": label, "name": f"species {label}"} for label in COCO_IDS],
        "annotations": [each | {"category_id": ids[each["category_id"]]} for each in LABELS["annotations"]]
        * has_objects,
    }
    sound = found(tmp_path, lambda each: {"category_id": ids[each["category_id"]]}, labels)
    assert [each for each in sound if not each.kind.startswith("doubt_")] == []
    (finding,) = found(tmp_path, lambda each: {"category_id": 3 * PLACES[each["category_id"]]}, labels)
    assert (finding.kind, finding.fault, "0 to 79" in finding.message) == ("detection_classes", True, True)
