import numpy as np
import pytest

from augscope import load_dataset
from augscope.statistics import METRICS, measure
from tests.formats.making import SAMPLE_DATA
from tests.ui import driving as ui
from tests.ui.test_pages import TITLES


def test_the_figures_are_the_librarys_and_a_worst_draw_opens():
    app = ui.finish_jobs(ui.open_page("crop"))
    work, photos = ui.in_view(app)[0], load_dataset(SAMPLE_DATA / "photos")
    found = measure(work.recipe, photos)
    assert app.metric[0].value == METRICS["lost"].text(found["lost"])
    trace, worst = ui.in_view(ui.press(app, "worst 2"))[0].trace, found.worst()[2]
    assert (trace.original.name, trace.draw, np.mean(trace.shares == 0)) == worst[:3]
    ui.finish_jobs(ui.edit(app, "study", "study controls", scope="sample"))
    assert app.metric[0].value == METRICS["lost"].text(measure(work.recipe, photos, indices=[worst.position])["lost"])
    ui.finish_jobs(ui.edit(app, "study", "study controls", scope="crowded"))
    assert any(caption.value.startswith("3 samples with 55 objects") for caption in app.caption)


@pytest.mark.parametrize("path", TITLES)
def test_every_parameter_on_offer_can_be_swept(path):
    app = ui.open_page(path, {"study.view": "sweep", "study.draws": "2", "study.scope": "sample"})
    ui.open_tab(app, TITLES[path], "Many draws")
    for option in next(box for box in app.selectbox if box.label == "Vary").options:
        ui.finish_jobs(ui.choose(app, "Vary", option))
        assert (option, ui.alerts(app), len(app.get("plotly_chart"))) == (option, [], 1)


def test_the_best_setting_is_adopted_without_sweeping_again():
    app = ui.finish_jobs(ui.choose(ui.open_page("nms", {"study.view": "sweep"}), "And", "Score threshold"))
    job = app.session_state["visit"].jobs["study"]
    found, _ = job.future.result()
    assert ui.in_view(ui.press(app, "Use the best"))[0].recipe == found.recipe_at(found.best("ap").point)
    assert app.session_state["visit"].jobs["study"] is job


def test_a_pinned_setting_is_compared_and_can_be_restored():
    app = ui.press(ui.open_page("crop", {"study.view": "compare"}), "Pin this setting as A")
    ui.finish_jobs(ui.edit(app, "distorted_crop", area_range=[0.8, 1]))
    assert (
        app.table[0].value.iloc[0].to_dict().items() >= {"Metric": "Objects lost", "Verdict": "**B is better**"}.items()
    )
    assert ui.in_view(ui.press(app, "Go back to A"))[0].step.area_range == (0.05, 1)


def test_a_long_run_leaves_the_page_usable_and_can_be_cancelled():
    app = ui.open_page("paste", {"paste_view.mode": "mosaic", "study.draws": "1000000"})
    job = app.session_state["visit"].jobs["study"]
    assert (len(app.get("progress")), bool(ui.shown(app)["panes"])) == (1, True)
    ui.press(app, "Cancel")
    assert (job.cancelled, len(app.get("progress"))) == (True, 0)
