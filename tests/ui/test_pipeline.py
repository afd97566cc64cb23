"""The Recipe page with the user's own pipeline."""

import pytest

from augscope.interop.user_code import Reference
from augscope.launch.served import SERVED_RECIPE
from augscope.recipe import Recipe
from tests.ui.driving import alerts, edit, finish_jobs, headlines, in_view, link, open_page, open_tab, press, run, shown

CODE = """\
def augment(image, boxes, labels, width=100):
    boxes[:, ::2] = boxes[:, ::2].clip(0, width)
    kept = boxes[:, 2] > boxes[:, 0]
    return {"image": image[:200, :width], "boxes": boxes[kept], "labels": labels[kept]}
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    path = tmp_path / "own.py"
    path.write_text(CODE)
    monkeypatch.setattr(SERVED_RECIPE, "code", Reference(path, "augment"))
    return path


def test_a_slider_changes_the_draw_the_code_and_the_link(file):
    app = open_page("recipe", {"tab.open": '"Code"'})
    assert shown(app, "controls")["fields"][0]["name"] == "width" and headlines(app)["Result"] == "100 × 200"
    edit(app, "stage 0 augment", width=150)
    assert headlines(app)["Result"] == "150 × 200" and "augment, width=150)" in app.code[0].value
    assert headlines(open_page("recipe", link(app)))["Result"] == "150 × 200"
    assert headlines(press(app, "Undo"))["Result"] == "100 × 200"
    assert in_view(press(app, "Switch off 0")).work.trace.result.size == in_view(app).work.sample.size


def test_an_error_names_the_line_and_saving_mends_it(file):
    file.write_text(CODE.replace("kept = ", "kept = 1 / 0 + "))
    app = open_page("recipe")
    assert "own.py, line 3: ZeroDivisionError" in alerts(app)[0]
    file.write_text("def augment(image:\n")
    assert "own.py, line 1: SyntaxError" in alerts(run(app))[0]
    file.write_text(CODE.replace("100", "64"))
    assert headlines(run(app))["Result"] == "64 × 200" and not alerts(app)


def test_a_pinned_setting_is_compared_and_kept_in_the_link(file):
    app = open_page("recipe", {"tab.open": '"Many draws"', "study.view": '"compare"', "study.draws": "1"})
    edit(press(app, "Pin this setting as A"), "stage 0 augment", width=400)
    app = finish_jobs(open_page("recipe", link(app)))
    assert "B is better" in app.table[0].value.set_index("Metric").loc["Objects lost", "Verdict"]


def test_the_audit_opens_where_the_draw_fails(file):
    file.write_text(CODE.replace("labels[kept]", "labels[:0]"))
    app = finish_jobs(open_tab(open_page("recipe", {"sample": "images/citrus.jpg"}), "Recipe", "Audit"))
    assert "boxes came back with 0 labels" in alerts(app)[0]
    assert any(each.label.startswith("Fault: Labels misaligned") for each in (*app.expander, *app.status))


def test_a_link_to_a_recipe_still_opens_it(file):
    app = open_page("recipe", {"recipe.steps": '[{"op": "resize", "size": [40, 50]}]'})
    assert headlines(app)["Result"] == "50 × 40"


def test_the_page_opens_with_a_served_recipe(monkeypatch):
    monkeypatch.setattr(SERVED_RECIPE, "recipe", Recipe(steps=[{"op": "resize", "size": [40, 50]}]))
    assert headlines(open_page("recipe"))["Result"] == "50 × 40"
