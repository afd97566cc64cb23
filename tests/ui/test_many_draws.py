import numpy as np
import pytest

from augscope import load_dataset
from augscope.statistics import METRICS, measure
from tests.formats.making import SAMPLE_DATA
from tests.ui import driving as ui
from tests.ui.test_pages import TITLES

WORST = {"study.unfolded": '["worst"]'}


def headline(app, label):
    return next(each.value for each in app.metric if each.label == label)


def said(app):
    return [each.value.replace("\\", "").replace("\u2060", "") for each in app.markdown]


def test_it_leads_with_the_verdict_on_the_whole_dataset_and_folds_the_rest_away():
    app = ui.finish_jobs(ui.open_page("crop"))
    found = measure(ui.in_view(app)[0].recipe, load_dataset(SAMPLE_DATA / "photos"))
    assert (found.verdict in said(app), headline(app, "Objects lost")) == (True, METRICS["lost"].text(found["lost"]))
    assert (len(app.get("plotly_chart")), list(app.session_state["visit"].jobs)) == (0, ["study"])
    assert not any(section.proto.expanded for section in app.expander)
    assert len(ui.finish_jobs(ui.open_page("crop", {"study.unfolded": '["charts"]'})).get("plotly_chart")) > 5


def test_a_worst_draw_opens_and_fewer_samples_can_be_measured():
    app = ui.finish_jobs(ui.open_page("crop", WORST))
    recipe, photos = ui.in_view(app)[0].recipe, load_dataset(SAMPLE_DATA / "photos")
    trace, worst = ui.in_view(ui.press(app, "worst 2"))[0].trace, measure(recipe, photos).worst()[2]
    assert (trace.original.name, trace.draw, np.mean(trace.shares == 0)) == worst[:3]
    ui.finish_jobs(ui.edit(app, "study", "study controls", scope="sample"))
    alone = measure(recipe, photos, indices=[worst.position])
    assert headline(app, "Objects lost") == METRICS["lost"].text(alone["lost"])
    ui.finish_jobs(ui.edit(app, "study", "study controls", scope="crowded"))
    assert any(caption.value.startswith("3 samples with 55 objects") for caption in app.caption)


def test_the_worst_draws_follow_the_chosen_class():
    app = ui.finish_jobs(ui.choose(ui.finish_jobs(ui.open_page("crop", WORST)), "Of the class", "lime"))
    trace = ui.in_view(ui.press(app, "worst 0"))[0].trace
    is_lime = [trace.original.class_name(label) == "lime" for label in trace.original.boxes.labels]
    assert trace.shares[is_lime].tolist() == [0] * sum(is_lime) != []


def test_a_warning_that_the_picture_has_is_not_said_again():
    recipe = '{"version":1,"steps":[{"op":"nms","class_thresholds":{"unicorn":0.5}}]}'
    app = ui.upload(ui.open_page("recipe", {"study.draws": "2"}), ("recipe.json", recipe.encode()))
    ui.finish_jobs(ui.open_tab(app, "Recipe", "Many draws"))
    found = app.session_state["visit"].jobs["study"].future.result()
    twice = set(found.notices) & set(ui.shown(app)["notices"])
    assert twice and twice.isdisjoint(ui.alerts(app))


@pytest.mark.parametrize("path", TITLES)
def test_every_parameter_on_offer_can_be_swept(path):
    app = ui.open_page(path, {"study.view": "sweep", "study.draws": "2", "study.scope": "sample"})
    ui.open_tab(app, TITLES[path], "Many draws")
    for option in next(box for box in app.selectbox if box.label == "Vary").options:
        ui.finish_jobs(ui.choose(app, "Vary", option))
        assert (option, list(app.error), len(app.get("plotly_chart"))) == (option, [], 1)


def test_the_best_setting_is_adopted_without_sweeping_again():
    app = ui.finish_jobs(ui.choose(ui.open_page("nms", {"study.view": "sweep"}), "And", "Score threshold"))
    job = app.session_state["visit"].jobs["study"]
    found = job.future.result()
    assert ui.in_view(ui.press(app, "Use the best"))[0].recipe == found.recipe_at(found.best("ap").point)
    assert app.session_state["visit"].jobs["study"] is job


def test_a_pinned_setting_is_compared_and_can_be_restored():
    app = ui.press(ui.open_page("crop", {"study.view": "compare"} | WORST), "Pin this setting as A")
    ui.finish_jobs(ui.edit(app, "distorted_crop", area_range=[0.8, 1]))
    assert app.table[0].value.set_index("Metric").loc["Objects lost", "Verdict"] == "**B is better**"
    found = app.session_state["visit"].jobs["study"].future.result()
    for button, side in (("worst 0", found.b), ("worst of A 0", found.a)):
        work = ui.in_view(ui.press(ui.finish_jobs(app), button))[0]
        assert (work.recipe, work.sample.name, work.trace.draw) == (side.recipe, *side.worst()[0][:2])
    ui.edit(app, "distorted_crop", area_range=[0.8, 1])
    assert ui.in_view(ui.press(app, "Go back to A"))[0].recipe == found.a.recipe


def test_a_long_run_leaves_the_page_usable_and_can_be_cancelled():
    app = ui.open_page("paste", {"paste_view.mode": "mosaic", "study.draws": "1000000"})
    job = app.session_state["visit"].jobs["study"]
    assert (len(app.get("progress")), bool(ui.shown(app)["panes"])) == (1, True)
    ui.press(app, "Cancel")
    assert (job.cancelled, len(app.get("progress"))) == (True, 0)


def test_the_change_that_a_verdict_names_is_one_click_away():
    link = {"sample": "images/citrus.jpg", "study.scope": "sample", "distorted_crop.area_range": "[0.05,0.6]"}
    app = ui.finish_jobs(ui.open_page("crop", link))
    remedy = app.session_state["visit"].jobs["study"].future.result().remedy
    assert ui.in_view(ui.press(app, "Try it")).work.recipe.steps == remedy.recipe.steps
