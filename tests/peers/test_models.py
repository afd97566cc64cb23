"""Detectors against Ultralytics, rotated overlaps against Shapely, and fusion against ensemble-boxes."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from ensemble_boxes import weighted_boxes_fusion

from augscope import Recipe, load_dataset
from augscope.core.boxes import clip
from augscope.interop.detectors import load_detector
from augscope_ops import explain, fuse_boxes, nms_overlaps, nms_rotated
from benchmarks import workloads
from benchmarks.yolo_models import YOLO, exported
from tests.commands import augscope

pytestmark = pytest.mark.peers

PHOTOS = Path(__file__).parents[2] / "sample_data" / "photos" / "images"


@pytest.fixture
def nms_in_float64(monkeypatch):
    """Ultralytics parts the classes by moving boxes 7,680 pixels a class, where float32 rounds their overlaps."""
    from ultralytics.utils import nms

    def suppress(prediction, *arguments, theirs=nms.non_max_suppression, **options):
        first = prediction[0] if isinstance(prediction, list | tuple) else prediction
        return [rows.float() for rows in theirs(first.double(), *arguments, **options)]

    monkeypatch.setattr(nms, "non_max_suppression", suppress)


@pytest.mark.usefixtures("nms_in_float64")
@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        *((name, {}) for name in ("yolov8n", "yolo11n-seg", "yolo11n-pose", "yolov8n-obb", "yolov9t")),
        *((name, {}) for name in ("yolov10n", "yolo26n", "yolo26n-obb", "yolov8n-rtdetr")),
        ("yolo11n", {"dynamic": True}),
        ("yolo11n", {"nms": True}),
    ],
)
def test_our_candidates_and_our_nms_are_the_predictions_of_ultralytics(tmp_path, architecture, options):
    model, out = exported(architecture, tmp_path, size=160, bias=-5, **options), tmp_path / "out.json"
    ran = augscope("detect", model, PHOTOS, out)
    assert ran.status == 0, ran.err
    scores = sorted(row["score"] for row in json.loads(out.read_text()))
    least, theirs, count = np.mean(scores[-1001:][:2]), YOLO(model), 0
    # End-to-end models are not suppressed. Rotated boxes are compared before it, as their overlap there is approximate.
    iou = 1 if "end-to-end" in ran.err or "obb" in architecture else 0.45
    recipe = Recipe(steps=[{"op": "nms", "iou_threshold": iou, "score_threshold": least}])
    for sample in load_dataset(PHOTOS, detections=out):
        result = theirs.predict(PHOTOS / sample.name, conf=least, iou=iou, max_det=3000, imgsz=160)[0]
        found, expected = recipe(sample).detections, result.boxes or result.obb
        count += len(found)
        assert len(found) == len(expected or ())
        if not len(found):
            continue
        np.testing.assert_allclose(found.scores, expected.conf, atol=1e-6)
        assert list(map(sample.class_name, found.labels)) == [result.names[int(label)] for label in expected.cls]
        if result.obb is None:
            inside = (clip(np.asarray(xyxy), sample.bounds) for xyxy in (found.xyxy, expected.xyxy))
            np.testing.assert_allclose(*inside, atol=0.01)
        else:
            assert np.diag(explain.rotated_overlaps(found.corners, expected.xyxyxyxy)).min() > 0.99
    assert count > 100


def test_masks_are_those_of_ultralytics(tmp_path):
    model, photo = exported("yolo11n-seg", tmp_path, size=160, bias=-5, mask_bias=0), PHOTOS / "astronaut.jpg"
    expected = YOLO(model).predict(photo, conf=0.05, iou=1, max_det=50, retina_masks=True)[0]
    assert augscope("detect", model, photo, tmp_path / "out.json", "--keep-masks").status == 0
    sample, overlaps = load_dataset(photo, detections=tmp_path / "out.json")[0], []
    ours = np.c_[clip(sample.detections.xyxy, sample.bounds), sample.detections.scores]
    for box, theirs in zip(expected.boxes.data[:, :5].numpy(), expected.masks.data.numpy() > 0, strict=True):
        row = np.abs(ours - box).sum(1).argmin()
        bitmap, rectangle = sample.detections.segments[row].patch()
        left, top, right, bottom = map(int, rectangle)
        shared = (theirs[top:bottom, left:right] & bitmap).sum()
        overlaps.append(shared / (theirs.sum() + bitmap.sum() - shared))
    assert len(overlaps) > 20 and np.median(overlaps) > 0.98 and min(overlaps) > 0.9


def test_classes_and_semantic_masks_are_those_of_ultralytics(tmp_path):
    classifier, segmenter = (exported(name, tmp_path, size=160) for name in ("yolo11n-cls", "yolo26n-sem"))
    classes = set()
    for sample in load_dataset(PHOTOS):
        theirs = YOLO(classifier).predict(PHOTOS / sample.name, imgsz=160)[0].probs.top1
        assert load_detector(classifier).predict(sample.image).image_label == theirs
        classes.add(theirs)
        mask = YOLO(segmenter).predict(PHOTOS / sample.name, imgsz=160)[0].semantic_mask.data.numpy()
        assert len(np.unique(mask)) > 1
        assert np.mean(load_detector(segmenter).predict(sample.image).mask == mask) > 0.99
    assert len(classes) > 1


@pytest.mark.parametrize("on_grid", [False, True])
def test_rotated_overlaps_are_shapely_s(on_grid):
    corners, scores = workloads.rotated_detections(400)
    if on_grid:  # Any quadrilaterals, with many shared corners and edges.
        corners = np.random.default_rng(0).integers(0, 6, (1000, 4, 2)).astype(np.float32)
        corners = corners[shapely.is_valid(shapely.polygons(corners))][:400]
    polygons, scores = shapely.polygons(corners), scores[: len(corners)]
    shared = shapely.area(shapely.intersection(polygons[:, None], polygons))
    expected = shared / (np.add.outer(shapely.area(polygons), shapely.area(polygons)) - shared)
    np.testing.assert_allclose(explain.rotated_overlaps(corners, corners), expected, atol=1e-7)
    for threshold in (0, 0.25, 0.5):
        kept = nms_rotated(corners, scores, iou_threshold=threshold)
        np.testing.assert_array_equal(kept, nms_overlaps(expected.round(12), scores, overlap_threshold=threshold))


@pytest.mark.parametrize("weights", [None, [2, 1, 0.7]])
@pytest.mark.parametrize("threshold", [0.3, 0.55, 0.8])
def test_fusion_is_that_of_ensemble_boxes(weights, threshold):
    boxes, _ = workloads.detections(900)
    rng = np.random.default_rng(0)
    scores, labels, sources = rng.random(900), rng.integers(0, 3, 900), np.arange(900) % 3
    lists = ([column[model::3] for model in range(3)] for column in (boxes / 1000, scores, labels))
    expected = weighted_boxes_fusion(*lists, weights=weights, iou_thr=threshold, skip_box_thr=0.1)
    found = fuse_boxes(
        boxes, scores, labels=labels, sources=sources, weights=weights, iou_threshold=threshold, score_threshold=0.1
    )
    for ours, theirs in zip((found[0] / 1000, *found[1:]), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
