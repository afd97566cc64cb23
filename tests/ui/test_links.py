"""A link keeps the tab, the zoom, the pinned setting and the sweep."""

import pytest

from augscope.ui.runtime.channel import call
from tests.ui import driving as ui

ZOOM = {"source": [100.5, 50, 300.5, 200]}


def open_tab_of(app):
    return next(tab.label for tab in app.tabs if len(tab.children))


def test_a_link_keeps_the_tab_and_the_zoom_which_another_page_does_not():
    app = ui.open_tab(ui.open_page("crop"), "Crop", "Code")
    call(ui.shown(app)["address"], {"zooms": ZOOM})
    again = ui.open_page("crop", ui.link(ui.run(app)))
    assert (open_tab_of(again), ui.shown(again)["zooms"], ui.alerts(again)) == ("Code", ZOOM, [])
    assert ui.shown(ui.press(again, "Next sample"))["zooms"] == {}
    assert ui.link(again).keys() == {"set", "sample", "tab.open"}
    assert ui.link(ui.go_to(app, "data")).keys() == {"set", "sample"}


def test_a_link_keeps_the_pinned_setting_which_may_be_another_kind_of_paste():
    app = ui.open_page("paste", {"study.view": "compare", "study.draws": "2", "cutmix.alpha": "3"})
    ui.edit(ui.press(app, "Pin this setting as A"), "paste_view", mode="mosaic")
    again = ui.finish_jobs(ui.open_page("paste", ui.link(app) | {"cutmix.alpha": "1"}))
    assert (len(again.table), ui.alerts(again)) == (1, [])
    assert (
        ui.in_view(ui.press(again, "Go back to A")).work.step.to_dict().items() >= {"op": "cutmix", "alpha": 3}.items()
    )
    assert ui.link(again)["cutmix.alpha"].startswith("3")


def test_a_link_keeps_the_sweep():
    app = ui.choose(ui.open_page("nms", {"study.view": "sweep", "study.scope": "sample"}), "And", "Score threshold")
    for at, value in ((0, 0.2), (2, 3), (4, 0.5), (5, 2)):
        app.number_input[at].set_value(value)
        ui.run(app)
    ui.choose(app, "Goal", "The best value, with a limit on another")
    again = ui.finish_jobs(ui.open_page("nms", ui.link(app)))
    first, second = ([(each.label, each.value) for each in [*one.selectbox, *one.number_input]] for one in (app, again))
    assert first == second
    axes = again.session_state["visit"].jobs["study"].future.result().axes
    assert [(axis.field, axis.values[0], len(axis.values)) for axis in axes] == [
        ("iou_threshold", 0.2, 3),
        ("score_threshold", 0, 2),
    ]


@pytest.mark.parametrize(
    "part",
    [
        {"zoom.of": '{"viewer":{"source":[9,9,1,NaN]}}'},
        {"tab.open": "[1]"},
        {"pinned.crop.recipe": '{"steps":[{"op":"nothing"}]}', "study.view": "compare"},
        {"sweep.crop.points": '{"0.distorted_crop.min_object_covered":9999}', "study.view": "sweep"},
    ],
)
def test_a_malformed_part_is_said(part):
    app = ui.run(ui.open_page("crop", part | {"study.draws": "2"}))
    assert ["malformed" in text for text in ui.alerts(app)] == [True]
