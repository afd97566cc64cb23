"""Still pictures have the looks that the browser gives a scene."""

import numpy as np
import pytest

from augscope import load_dataset
from augscope.checks import check_labels
from augscope.drawing import palette
from augscope.drawing.flat import flattened, still
from augscope.drawing.looks import DENSE
from augscope.drawing.reports.fix import repair_panes
from augscope.drawing.scene import Lines, Outlines, Pane
from augscope.repair.repairer import Repairer
from tests.formats.making import SAMPLE_DATA

GREY = np.full((150, 200, 3), 100, np.uint8)
BOX = np.array([[40.5, 30.5, 160.5, 80.5]])
RED = "#FF0000"


def drawn(*layers, tags=False):
    return flattened(Pane("", GREY, layers), 200, tags=tags).astype(int)


@pytest.mark.parametrize(("style", "least", "most"), [("plain", 1, 1), ("dashed", 0.5, 0.75)])
def test_a_dashed_box_has_gaps(style, least, most):
    top_edge = drawn(Outlines(BOX, RED, style))[30, 45:155]
    assert least <= np.mean(top_edge[:, 0] > 180) <= most


def test_a_filled_box_is_tinted_and_a_window_of_any_shape_dims_its_outside():
    assert drawn(Outlines(BOX, RED, "filled"))[55, 100].tolist() == [162, 60, 60]
    dimmed = drawn(Lines([np.array([[100, 10], [190, 50], [100, 90], [10, 50]])], RED, "window", closed=True))
    assert (dimmed[50, 100, 0], dimmed[15, 20, 0]) == (100, 50)


def test_a_rotated_box_has_its_tag_at_its_top_corner_on_a_plate_of_its_colour():
    corners = np.array([[[100, 30], [160, 55], [100, 80], [40, 55.0]]])
    picture = drawn(Outlines(BOX, palette.YELLOW, text=lambda _: "ship", corners=corners), tags=True)
    assert picture[16, 101].tolist() == list(palette.rgb(palette.YELLOW))
    assert (picture[:30, :90] == 100).all()


@pytest.mark.parametrize("name", ["not Unicode \udcff", "", "long " * 500])
def test_any_name_can_be_written(name):
    assert (drawn(Outlines(BOX, RED, text=lambda _: name), tags=True)[16, 41] == (255, 0, 0)).all()


def test_lines_stay_thin_on_an_enlarged_image_and_in_a_dense_layer():
    for count in (1, DENSE + 1):
        boxes = Outlines(np.array([[2, 2, 8, 8]] * count), RED, "thin")
        picture = still(Pane("", GREY[:10, :10], [boxes]), 400)
        assert picture.shape == (400, 400, 3)
        assert 1 <= np.count_nonzero(picture[200, :200, 0] > 100) <= 2


def test_a_repair_shows_the_part_of_a_box_that_lies_past_the_edge():
    dataset = load_dataset(SAMPLE_DATA / "mistakes")
    plan = Repairer(dataset, list(check_labels(dataset))).plan(lambda key: True)
    repair = next(each for each in plan.repairs if each.key.kind == "box_outside")
    before, after = repair_panes(dataset, repair)
    assert before.image.shape == after.image.shape
    assert len(before.image) > before.layers[0].xyxy[0, 3] > after.layers[0].xyxy[0, 3] == 700
