"""The NMS page's ways to suppress and its thresholds, and the Data page's predicted masks and doubts."""

import io
import json

import numpy as np
import pytest

from augscope.interop.detectors import load_detector
from augscope.launch.served import SERVED_MODELS
from augscope.ui.pages.nms.lesson import NmsLesson
from augscope.ui.pages.nms.page import reasons_of
from augscope.ui.session.visit import acting_for
from tests.ui import driving as ui
from tests.ui.test_lessons import frames

BLANK = ui.png(np.zeros((40, 40, 3), np.uint8))
RISING, FALLING = [0, 2, 2, 0, 20, 18, 18, 20], [0, 18, 18, 0, 20, 2, 2, 20]


def results(*entries):
    return json.dumps([{"image_id": "a", "category_id": 0, "bbox": [0, 0, 20, 20]} | each for each in entries]).encode()


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


@pytest.mark.parametrize("overlap", ["rotated", "mask"])
def test_a_shape_says_why_it_was_dropped_and_is_stepped_through(overlap):
    shapes = [{"corners": ring} if overlap == "rotated" else {"segmentation": [ring]} for ring in (RISING, FALLING)]
    found = results(shapes[0] | {"score": 0.7}, shapes[1] | {"score": 0.8}, shapes[0] | {"score": 0.9})
    app = ui.upload(ui.open_page("nms"), ("a.png", BLANK), ("results.json", found))
    assert ui.headlines(app)["Kept"] == "1"
    assert ui.headlines(ui.edit(app, "nms", overlap=overlap))["Kept"] == "2"
    work = ui.in_view(app)[0]
    with acting_for(app.session_state["visit"]):
        assert f"0.90: {overlap} IoU 1.000 > 0.5" in reasons_of(work).about(0)[0]
        assert f"Drop 1 box with {overlap} IoU above 0.5" in frames(NmsLesson(), work)[1].remark
    # The two share their upright box, so only its shape tells which one a click means.
    assert "0.80 is kept" in ui.shown(ui.gesture(app, "click", pane=0, x=17, y=3))["remark"]


def test_two_files_are_fused_by_their_weights():
    app = ui.upload(
        ui.open_page("nms"),
        ("a.png", BLANK),
        ("one_results.json", results({"score": 0.75})),
        ("two_results.json", results({"score": 0.25, "bbox": [2, 0, 20, 20]})),
    )
    ui.edit(app, "nms", method="fuse")
    work = ui.in_view(ui.edit(app, "weight 1", weight=3))[0]
    assert work.outcome.sample.detections.xyxy.tolist() == [[1, 0, 21, 20]]
    with acting_for(app.session_state["visit"]):
        assert "The cluster has 2 boxes, and is fused to a score of 0.38" in reasons_of(work).about(1)[0]
        assert "joins a cluster (IoU 0.82 > 0.5)" in frames(NmsLesson(), work)[2].remark


def test_a_served_model_runs_on_uploads(tmp_path, request):
    (tmp_path / "mine.py").write_text("def find(image):\n    return [[0, 0, 9, 9, 0.9, 0], [0, 0, 9, 8, 0.8, 0]]\n")
    SERVED_MODELS.append(load_detector(f"{tmp_path}/mine.py:find"))
    request.addfinalizer(SERVED_MODELS.clear)
    app = ui.upload(ui.open_page("nms"), ("a.png", BLANK))
    for _ in range(2):
        ui.finish_jobs(ui.press(app, "run models"))
        assert [ui.headlines(app)[label] for label in ("Candidates", "Kept")] == ["2", "1"]


def test_chosen_thresholds_become_the_page_s_setting():
    app = ui.finish_jobs(ui.open_tab(ui.open_page("nms"), "NMS", "Thresholds"))
    tuning = app.session_state["visit"].jobs["thresholds"].future.result()
    assert any(f"| Held out | {tuning.held_out.precision:.3f} |" in each.value for each in app.markdown)
    ui.press(ui.open_tab(app, "NMS", "Thresholds"), "Use these settings")
    assert ui.in_view(app)[0].step == tuning.step


@pytest.mark.parametrize("shape", [(8, 10), (4, 8, 10)])
def test_an_uploaded_probability_map_follows_the_slider(shape):
    truth, chances = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    truth[..., :4], chances[..., :2], chances[..., 2:5] = 1, 0.9, 0.3
    pack, suffix = (ui.png, "png") if len(shape) == 2 else (npy, "npy")
    app = ui.upload(ui.open_page("data"), (f"a.{suffix}", pack(truth * 9)), (f"a_mask.{suffix}", pack(truth)))
    ui.finish_jobs(ui.upload(app, ("a_prob.npy", npy(chances)), label="Predicted masks"))
    assert ui.headlines(app)["IoU"] == "0.500"
    ui.finish_jobs(ui.edit(app, "predictions", threshold=0.2))
    assert ui.headlines(app)["IoU"] == "0.800"
    assert next(each.value for each in app.dataframe if "Dice" in each.value)["IoU"].tolist() == [0.8, 5 / 6]
    assert np.unique(ui.in_view(app)[1].panes[0].tints[0].plane).tolist() == [0, 1, 3]


def test_doubts_are_notices_on_the_data_page():
    app = ui.finish_jobs(ui.open_page("data", {"set": "photos", "sample": "images/rocket.jpg"}))
    assert "The model sees tower" in ui.in_view(app)[1].notices[0]
    assert app.success[0].value.startswith("No fault")
    assert ui.in_view(app)[1].panes[0].layers[-1].text(0).startswith("tower? 0.")
    assert not any(len(each.xyxy) for each in ui.in_view(ui.edit(app, "data_view", boxes=False))[1].panes[0].layers)
