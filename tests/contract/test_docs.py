"""The manual's examples run, and its tables match the code."""

import re
import shlex
from pathlib import Path

import pytest

from augscope import limits
from augscope.parameters import parameters
from augscope.statistics import FIGURES
from augscope.steps import STEPS
from tests.commands import augscope

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(name):
    return PAGES[name].read_text(encoding="utf-8")


def examples(name):
    return re.findall(r"^```(python|json|sh)\n(.*?)^```", text(name), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in PAGES if examples(name)])
def test_examples_run(name, tmp_path, monkeypatch):
    """A JSON block is the page's recipe.json. Of the shell lines, augscope's own commands are run."""
    monkeypatch.chdir(tmp_path)
    Path("sample_data").symlink_to(ROOT / "sample_data")
    names = {}
    for language, code in examples(name):
        if language == "json":
            Path("recipe.json").write_text(code)
        elif language == "python":
            exec(code, names)
        for line in re.findall(r"^augscope ((?:check|stats|apply|export|doctor).*)", code, re.MULTILINE):
            assert augscope(*shlex.split(line, comments=True)).status == 0, line


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    targets = re.findall(r"\]\((?!http)([^)#]+)", text(name))
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_every_limit_figure_field_and_finding_is_listed():
    for name, value in vars(limits).items():
        assert not name.startswith("MAX_") or f"| `{name}` | {value:,} |" in text("hosting.md")
    assert [key for key in FIGURES if f"`{key}`" not in text("statistics.md")] == []
    assert [name for step in STEPS.values() for name in parameters(step) if f"`{name}`" not in text("recipes.md")] == []
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("augscope/[cf]*/**/*.py"))
    assert [kind for kind in re.findall(r'Finding\([^,]+, "(\w+)"', source) if f"`{kind}`" not in text("data.md")] == []
