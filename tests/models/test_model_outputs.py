"""A user's function that gives a mask or a class, and its answers in a dataset's numbers."""

import numpy as np
import pytest

from augscope.core.errors import AugscopeError
from augscope.interop.detectors import MatchedModel, load_detector

IMAGE = np.zeros((4, 6, 3), np.uint8)
LABELS = np.array([[0, 1, 1, 0, 2, 0]] * 4)


def model_of(folder, answer, names=None):
    lines = ["import numpy as np", f"L = np.array({LABELS.tolist()})", "def run(image):", f"    return {answer}"]
    (folder / "mine.py").write_text("\n".join([*lines, f"run.names = {names}"]))
    return load_detector(f"{folder}/mine.py:run")


@pytest.mark.parametrize(
    "answer",
    ["L", "dict(mask=L)", "L * 1.0", "np.eye(3)[L]", "dict(mask=np.eye(3)[L].transpose(2, 0, 1)[None] * 9 - 4)"],
)
def test_a_mask_may_be_labels_or_a_channel_for_each(tmp_path, answer):
    output = MatchedModel(model_of(tmp_path, answer), {}, {})(IMAGE)
    assert output.mask.tolist() == LABELS.tolist()
    assert output.detections is None and output.image_label is None


@pytest.mark.parametrize("answer", ["L > 0", "(L > 0) * 1", "(L > 0) * 255", "(L > 0) * 0.6 + 0.1", "(L > 0) - 0.8"])
def test_a_mask_of_one_class_takes_the_foregrounds_label(tmp_path, answer):
    output = MatchedModel(model_of(tmp_path, answer), {}, {}, foreground=255)(IMAGE)
    assert output.mask.tolist() == ((LABELS > 0) * 255).tolist()


def test_a_masks_classes_are_matched_by_name(tmp_path):
    model = MatchedModel(model_of(tmp_path, "L", ["background", "Cat", "dog"]), {}, {3: "dog", 7: "cat"})
    assert model(IMAGE).mask[0].tolist() == [0, 7, 7, 0, 3, 0]


@pytest.mark.parametrize(
    "answer", ["'Dog'", "7", "{'class': 'dog'}", "dict(label=7)", "[0.1, 0.9]", "np.array([[-2.0, 3.0]])"]
)
def test_a_class_may_be_a_name_a_number_or_scores(tmp_path, answer):
    assert MatchedModel(model_of(tmp_path, answer), {3: "cat", 7: "dog"}, {})(IMAGE).image_label == 7


@pytest.mark.parametrize(
    ("answer", "message"),
    [("dict(mask=L[:2])", r"shape \(4, 6\)"), ("None", "got None"), ("0.7", "whole number"), ("L", "no boxes")],
)
def test_an_answer_that_cannot_be_used_is_explained(tmp_path, answer, message):
    with pytest.raises(AugscopeError, match=message):
        model_of(tmp_path, answer)(IMAGE)
