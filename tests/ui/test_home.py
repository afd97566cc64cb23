"""The home page's questions, their examples, and the sample that each page opens on."""

import runpy

import pytest

from augscope.launch.served import APP_FOLDER
from augscope.ui.pages.home.page import OPERATORS, QUESTIONS
from tests.ui import driving as ui

VERDICTS = {
    "labels": "have a repair below",
    "code": "Look at planted_fault.py, lines",
    "augmentation": "blur",
    "thresholds": "held out",
}


def words_of(app):
    parts = [*app.error, *app.warning, *app.success, *app.markdown]
    return " ".join(each.value for each in parts).replace("\\", "").replace("\u2060", "")


def test_each_question_and_operator_has_a_picture():
    app = ui.open_page("")
    assert (len(app.get("image")), ui.alerts(app)) == (len(QUESTIONS) + len(OPERATORS), [])


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.cover)
def test_one_click_on_an_example_ends_in_a_verdict(question):
    app = ui.finish_jobs(ui.press(ui.open_page(""), f"example {question.cover}"))
    assert app.session_state["visit"].page == question.page
    assert VERDICTS[question.cover] in words_of(app)


def test_after_an_example_a_question_is_asked_of_the_visitors_own_files():
    app = ui.upload(
        ui.open_page(""), ("a.png", (APP_FOLDER / "sample_data/photos/masks/dogs.png").read_bytes()), label="Open your"
    )
    ui.go_to(ui.press(app, "example labels"), "")
    assert ui.in_view(ui.press(app, "ask labels")).work.chosen.subject == "uploads/a.png"


def test_each_page_opens_on_its_own_sample_until_the_visitor_chooses_one():
    app = ui.open_page("grid-mask", {"tab.open": "Code"})
    assert ui.in_view(app).work.sample.name == "images/coins.jpg"
    assert ui.in_view(ui.go_to(app, "nms")).work.sample.name == "images/dogs.jpg"
    assert ui.headlines(app)["Kept"] == "2"
    ui.choose(app, "Sample", "images/fig.jpg")
    assert ui.in_view(ui.go_to(app, "grid-mask")).work.sample.name == "images/fig.jpg"


def test_a_link_that_names_a_sample_gets_the_settings_that_links_count_from():
    app = ui.open_page("nms", {"set": "photos", "sample": "images/citrus.jpg", "tab.open": "Code"})
    assert ui.headlines(app)["Kept"] == "61"


def test_the_sample_mistakes_are_what_their_script_writes(tmp_path):
    def files(root):
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}

    runpy.run_path(str(APP_FOLDER / "examples/faulty_dataset.py"))["write"](tmp_path / "made")
    assert files(tmp_path / "made") == files(APP_FOLDER / "sample_data/mistakes")
