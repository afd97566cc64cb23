"""`augscope detect`, on small ONNX models that answer with known numbers, and on functions."""

import json

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from augscope import load_dataset
from tests.commands import augscope

NAMES = {0: "Dog", 1: "traffic_light", 2: "bus"}
# Two candidates in an input of 64 × 64, where an image of 128 × 64 is halved and starts 16 rows down.
CXCYWH, XYXY = np.array([[20, 30, 10, 8], [40, 36, 20, 4]]), np.array([[15, 26, 25, 34], [30, 34, 50, 38]])
SCORES = np.array([[0.8, 0.1, 0], [0, 0.6, 0.2]])
IN_IMAGE = [[30, 20, 50, 36], [60, 36, 100, 44]]
STRETCHED = np.array([[40, 28, 20, 16], [80, 40, 40, 8]]) / (128, 64, 128, 64)


def padded(rows, count):
    return np.pad(rows, [(0, count - len(rows)), (0, 0)])


V8 = padded(np.hstack([CXCYWH, SCORES]), 84).T
V5 = padded(np.hstack([CXCYWH, [[0.8], [0.8]], SCORES / 0.8]), 252)
END_TO_END = padded(np.hstack([XYXY, [[0.8, 0], [0.6, 1]]]), 300)
RAW_HEADS = [np.zeros((1, 67, side, side)) for side in (8, 4, 2)]


def model(folder, output, *, shape=(1, 3, 64, 64), others=(), dtype=TensorProto.FLOAT, **facts):
    answers = [np.float32(each) for each in (output[None], *others)]
    nodes = [
        helper.make_node("Constant", [], [f"o{at}"], value=numpy_helper.from_array(each))
        for at, each in enumerate(answers)
    ]
    return saved(folder, nodes, shape, len(answers), dtype, facts)


def saved(folder, nodes, shape, outputs, dtype, facts):
    ends = [helper.make_tensor_value_info(f"o{at}", TensorProto.FLOAT, None) for at in range(outputs)]
    graph = helper.make_graph(nodes, "model", [helper.make_tensor_value_info("images", dtype, shape)], ends)
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(made, {key: str(value) for key, value in facts.items()})
    onnx.save(made, folder / "best.onnx")
    return folder / "best.onnx"


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "set"
    folder.mkdir()
    cv2.imwrite(str(folder / "a.png"), np.full((64, 128, 3), (0, 51, 255), np.uint8))
    document = {
        "images": [{"id": 17, "file_name": "a.png", "height": 64, "width": 128}],
        "categories": [{"id": 3, "name": "traffic light"}, {"id": 7, "name": "dog"}, {"id": 9, "name": "cat"}],
        "annotations": [{"id": 1, "image_id": 17, "category_id": 7, "bbox": [30, 20, 20, 16]}],
    }
    (folder / "instances.json").write_text(json.dumps(document))
    return folder


def detected(source, data, *flags):
    out = data.parent / "out.json"
    ran = augscope("detect", source, data, out, *flags)
    assert ran.status == 0, ran.err
    return load_dataset(data, detections=out)[0], ran


@pytest.mark.parametrize(
    ("output", "facts"),
    [
        (V8, {"task": "detect"}),
        (V8, {"shape": ("batch", 3, "height", "width"), "imgsz": [64, 64], "stride": 64}),
        (V8, {"shape": (1, 64, 64, 3), "dtype": TensorProto.FLOAT16}),
        (np.vstack([V8, np.full((32, 84), 5)]), {"task": "segment", "others": [np.zeros((1, 32, 16, 16))]}),
        (np.vstack([V8, np.full((6, 84), 5)]), {"task": "pose", "kpt_shape": [2, 3]}),
        (V5, {"stride": 32}),
        (np.hstack([V5, np.ones((252, 32))]), {"others": [np.zeros((1, 3, 8, 8, 40)), np.zeros((1, 32, 16, 16))]}),
        (V8[:, ::-1] * 0.5, {"others": [V8[None]]}),
        (V8, {"others": RAW_HEADS}),
        (V8[:, ::-1] * 0.5, {"others": [V8[None], *RAW_HEADS, *RAW_HEADS]}),
        (V8, {"description": "Ultralytics YOLOv8n model trained on /runs/rtdetr_vs_yolo/data.yaml"}),
        (END_TO_END, {"description": "Ultralytics rt-detr-rival model", "end2end": True}),
        (END_TO_END, {"end2end": True}),
        (END_TO_END, {}),
        (np.hstack([STRETCHED, [[0.8, 0], [0.6, 1]]]), {"head": "RTDETRDecoder"}),
        (np.hstack([STRETCHED, SCORES]), {"description": "Ultralytics rt-detr-l model trained on pets.yaml"}),
    ],
)
def test_every_layout_gives_boxes_in_the_image_and_classes_by_name(data, output, facts):
    found = detected(model(data.parent, output, names=NAMES, **facts), data)[0].detections
    np.testing.assert_allclose(found.xyxy, IN_IMAGE)
    np.testing.assert_allclose(found.scores, [0.8, 0.6], rtol=1e-6)
    assert found.labels.tolist() == [7, 3]
    assert {row["image_id"] for row in json.loads((data.parent / "out.json").read_text())} == {17}


def test_yolov5_with_one_class_is_not_taken_for_end_to_end(data):
    rows = padded(np.hstack([CXCYWH, [[0.8, 1], [0.6, 1]]]), 252)
    np.testing.assert_allclose(detected(model(data.parent, rows, names={0: "dog"}), data)[0].detections.xyxy, IN_IMAGE)


@pytest.mark.parametrize(
    "output", [np.c_[CXCYWH, SCORES, [np.pi / 2, 0]].T, np.c_[CXCYWH, [0.8, 0.6], [0, 1], [np.pi / 2, 0]]]
)
def test_rotated_boxes_keep_their_corners(data, output):
    found = detected(model(data.parent, output, names=NAMES, task="obb"), data)[0].detections
    np.testing.assert_allclose(found.xyxy, [[32, 18, 48, 38], IN_IMAGE[1]], atol=1e-3)
    np.testing.assert_allclose(found.corners[0], [[32, 38], [48, 38], [48, 18], [32, 18]], atol=1e-3)


@pytest.mark.parametrize(
    ("output", "facts"),
    [(np.vstack([V8, np.eye(2, 84)]), {"task": "segment"}), (np.hstack([V5, np.eye(252, 2)]), {"stride": 32})],
)
def test_a_segmentation_model_s_masks_are_kept_on_request(data, output, facts):
    """One prototype is positive above the input's row 28, and the other everywhere."""
    prototypes = np.ones((1, 2, 16, 16))
    prototypes[0, 0, 7:] = -1
    source = model(data.parent, output, names=NAMES, others=[prototypes], **facts)
    patches = [each.patch() for each in detected(source, data, "--keep-masks")[0].detections.segments]
    assert [(bitmap.all(), box) for bitmap, box in patches] == [(True, (30, 20, 50, 24)), (True, (60, 36, 100, 44))]
    ran = augscope("detect", model(data.parent, V8, names=NAMES), data, data.parent / "other.json", "--keep-masks")
    assert (ran.status, "no segmentation model" in ran.err) == (2, True)


def channel_means(folder, names):
    """A model whose scores are the means of its input's channels."""
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["means"], axes=[2, 3]),
        helper.make_node("Constant", [], ["axis"], value_ints=[3]),
        helper.make_node("Squeeze", ["means", "axis"], ["scores"]),
        helper.make_node("Constant", [], ["box"], value=numpy_helper.from_array(np.float32(CXCYWH[:1, :, None]))),
        helper.make_node("Concat", ["box", "scores"], ["o0"], axis=1),
    ]
    return saved(folder, nodes, (1, len(names), 64, 64), 1, TensorProto.FLOAT, {"names": names})


@pytest.mark.parametrize(("name", "place"), [("colour.png", 2), ("colour.tif", 2), ("pages.tif", 0)])
def test_four_bands_come_in_the_order_that_ultralytics_trains_on(tmp_path, name, place):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/data.yaml").write_text("channels: 4\nnames: [a, b, c, d]")
    image = np.full((64, 64, 4), (250, 70, 20, 200), np.uint8)
    if name == "pages.tif":
        cv2.imwritemulti(str(tmp_path / "set" / name), cv2.split(image))
    else:
        cv2.imwrite(str(tmp_path / "set" / name), image[..., [2, 1, 0, 3]])
    found = detected(channel_means(tmp_path, dict(enumerate("abcd"))), tmp_path / "set")[0].detections
    assert found.labels.tolist() == [place]


def test_the_model_sees_rgb_from_0_to_1_on_a_grey_canvas(data):
    """The image fills a half of the input."""
    found = detected(channel_means(data.parent, NAMES), data)[0]
    assert found.detections.labels.tolist() == [7]
    assert found.detections.scores[0] == pytest.approx((1 + 114 / 255) / 2, abs=1e-4)


def test_a_class_that_the_dataset_lacks_is_kept_under_a_new_number(data):
    sample, ran = detected(model(data.parent, V8, names={0: "dog", 1: "bus", 2: "cat"}), data)
    assert [sample.class_name(label) for label in sample.detections.labels] == ["dog", "bus"]
    assert "no class named bus" in ran.err


@pytest.mark.parametrize("output", [V8, V5])
def test_a_model_without_names_is_matched_by_order(data, output):
    sample, ran = detected(model(data.parent, output), data, "--score-threshold", 0.7)
    assert sample.detections.labels.tolist() == [3]
    assert "matched by their order" in ran.err


@pytest.mark.parametrize(
    ("output", "facts"),
    [
        (np.zeros(1000), {}),
        (np.zeros((7, 13)), {}),
        (np.full((84, 8), 0.5), {}),
        (V8[:6], {"names": NAMES}),
        (V8 * 9, {"names": NAMES}),
        (V8 / 64, {"names": NAMES}),
    ],
)
def test_an_unknown_layout_is_refused_with_its_shape(data, output, facts):
    ran = augscope("detect", model(data.parent, output, **facts), data, data.parent / "out.json")
    assert ran.status == 2
    assert str((1, *output.shape)) in ran.err
    assert not list(data.parent.glob("*.json*"))


@pytest.mark.parametrize("has_coco", [False, True])
def test_candidates_return_to_their_own_image_where_names_or_ids_repeat(tmp_path, has_coco):
    names = ["1.png", "train/1.png", "train/001.png", "val/1.png", "val/1.bmp", "old/val/1.png"]
    for level, name in enumerate(names):
        path = tmp_path / "set" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), np.full((20, 20), level + 1, np.uint8))
        if has_coco and path.name == "1.png":
            box = {"id": 1, "image_id": 1, "category_id": 0, "bbox": [0, 0, 5, 5]}
            document = {"images": [{"id": 1, "file_name": "1.png"}], "annotations": [box]}
            path.with_name("instances.json").write_text(json.dumps(document))
    (tmp_path / "mine.py").write_text("def find(image):\n    return [[0, 0, 9, image.max(), 0.9, 0]]\n")
    detected(f"{tmp_path}/mine.py:find", tmp_path / "set")
    dataset = load_dataset(tmp_path / "set", detections=tmp_path / "out.json")
    found = {sample.name: sample.detections.xyxy[:, 3].tolist() for sample in dataset}
    assert found == {name: [level + 1] for level, name in enumerate(names)}


def test_nothing_is_overwritten_and_a_damaged_file_is_named(data):
    source = model(data.parent, V8, names=NAMES)
    assert "exists" in augscope("detect", source, data, data / "instances.json").err
    (data / "b.png").write_bytes(b"no image")
    ran = augscope("detect", source, data, data.parent / "out.json")
    assert (ran.status, "b.png" in ran.err, "2 candidates of 1 image" in ran.out) == (1, True, True)
    source.write_bytes(b"no model")
    assert "best.onnx cannot be read" in augscope("detect", source, data, data.parent / "other.json").err


@pytest.mark.parametrize(
    "answer",
    [
        "dict(boxes=B, scores=S, labels=['Dog', 'cat'])",
        "B, S, [7, 9]",
        "np.c_[B, S, [7, 9]]",
        "[dict(boxes=B, scores=S, labels=[7, 9])]",
    ],
)
def test_a_function_serves_as_a_detector(data, answer):
    source = data.parent / "mine.py"
    source.write_text(f"import numpy as np\nB, S = {IN_IMAGE}, [0.8, 0.6]\ndef find(image):\n    return {answer}\n")
    found = detected(f"{source}:find", data)[0].detections
    assert (found.xyxy.tolist(), found.labels.tolist()) == (IN_IMAGE, [7, 9])


def test_a_function_may_give_masks(data):
    source = data.parent / "mine.py"
    lines = [
        "mask = image[..., 0] * 0",
        "mask[:4, :9] = 1",
        "return dict(boxes=[[0, 0, 9, 4]], scores=[1], masks=[mask])",
    ]
    source.write_text("\n    ".join(["def find(image):", *lines]))
    bitmap, rectangle = detected(f"{source}:find", data)[0].detections.segments[0].patch()
    assert (bitmap.all(), rectangle) == (True, (0, 0, 9, 4))


@pytest.mark.parametrize(("line", "message"), [("1 / 0", "mine.py, line 2"), ("return [[1, 2, 3]]", "shape (1, 3)")])
def test_a_failing_function_is_blamed(data, line, message):
    source = data.parent / "mine.py"
    source.write_text(f"def find(image):\n    {line}\n")
    ran = augscope("detect", f"{source}:find", data, data.parent / "out.json")
    assert (ran.status, message in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        ("dict(boxes=[[1, 2, 30, 40]], scores=[1], classes=[7])", 2, "not 'classes'"),
        ("[[[0.1, 0.2, 0.3, 0.4]], [1], [7]]", 0, "Multiply them"),
        ("[[50, 20, 9, 9, 1, 7]]", 0, "second corner"),
    ],
)
def test_an_answer_in_another_convention_is_named(data, answer, status, message):
    source = data.parent / "mine.py"
    source.write_text(f"def find(image):\n    return {answer}\n")
    ran = augscope("detect", f"{source}:find", data, data.parent / "out.json")
    assert (ran.status, message in ran.err) == (status, True)


COUNTING = """
from pathlib import Path
WEIGHTS = "best.pt"
def find(image):
    level, here = int(image.max()), Path(__file__).parent
    if (here / f"stop at {level}").exists():
        raise KeyboardInterrupt
    with (here / "seen").open("a") as seen:
        seen.write(str(level))
    return dict(boxes=[[0, 0, 9, level]], scores=[0.5], labels=["odd" if level % 2 else "even"])
"""


@pytest.fixture
def interrupted(tmp_path):
    """The arguments of a run that was stopped after three of its five images."""
    (tmp_path / "set").mkdir()
    for level in range(1, 6):
        cv2.imwrite(str(tmp_path / f"set/{level}.png"), np.full((20, 20), level, np.uint8))
    (tmp_path / "mine.py").write_text(COUNTING)
    (tmp_path / "best.pt").write_text("trained")
    arguments = "detect", f"{tmp_path}/mine.py:find", tmp_path / "set", tmp_path / "out.json"
    (tmp_path / "stop at 4").touch()
    assert augscope(*arguments).status != 0 and not (tmp_path / "out.json").exists()
    (tmp_path / "stop at 4").unlink()
    (tmp_path / "seen").unlink()
    return arguments


@pytest.mark.parametrize(("cut", "seen"), [(0, "45"), (9, "345")])
def test_an_interrupted_run_resumes_and_writes_the_same_file(tmp_path, interrupted, cut, seen):
    journal = tmp_path / ".out.json.unfinished"
    journal.write_bytes(journal.read_bytes()[: -cut or None])
    assert "Resumed" in augscope(*interrupted).err
    assert (tmp_path / "seen").read_text() == seen
    assert not list(tmp_path.glob(".out*"))
    augscope(*interrupted[:3], tmp_path / "whole.json")
    assert (tmp_path / "out.json").read_bytes() == (tmp_path / "whole.json").read_bytes()


@pytest.mark.parametrize(
    ("change", "seen"), [("image", "945"), ("model", "12345"), ("weights", "12345"), ("option", "12345")]
)
def test_what_has_changed_since_the_interruption_is_detected_again(tmp_path, interrupted, change, seen):
    if change == "image":
        cv2.imwrite(str(tmp_path / "set/2.png"), np.full((30, 20), 9, np.uint8))
    if change == "weights":
        (tmp_path / "best.pt").write_text("retrained")
    if change == "model":
        (tmp_path / "mine.py").write_text(COUNTING.replace("0.5", "0.75"))
    assert augscope(*interrupted, "--score-threshold", 0.2 if change == "option" else 0.001).status == 0
    assert (tmp_path / "seen").read_text() == seen
    assert len(json.loads((tmp_path / "out.json").read_text())) == 5
