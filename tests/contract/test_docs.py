"""The manual's examples run and print what it shows, and its tables match the code."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from augscope.cli import app
from augscope.core import limits
from augscope.core.parameters import parameters
from augscope.statistics import METRICS
from augscope.steps import STEPS
from docs.write_api import reference
from tests.commands import augscope

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = typer.main.get_command(app).commands


def text(name):
    return PAGES[name].read_text(encoding="utf-8")


def examples(name):
    return re.findall(r"^```(python|json|sh|console)\n(.*?)^```", text(name), re.MULTILINE | re.DOTALL)


def run_line(line):
    """Run augscope's commands and the scripts in examples/. Of the app's own command, only the words are checked."""
    program, *words = shlex.split(line, comments=True)
    if program == "python" and words[0].startswith("examples/"):
        subprocess.run([sys.executable, *words], check=True)
    elif program == "augscope" and words and words[0] in COMMANDS:
        ran = augscope(*words)
        assert ran.status == int(line.partition("# exits with status ")[2] or 0), (line, ran.err)
        return ran.out
    elif program == "augscope":
        given = COMMANDS["app"].make_context("augscope", words).params
        assert all(Path(path).exists() for path in given["paths"] or ()), line
    return ""


def squeezed(lines):
    return "".join(f"\n{' '.join(line.split())}" for line in lines.splitlines() if line.strip())


@pytest.mark.parametrize("name", [name for name in PAGES if examples(name)])
def test_examples_run(name, tmp_path, monkeypatch):
    """A JSON block is the page's recipe.json. In a console block, each stretch between "..." lines must be printed."""
    monkeypatch.chdir(tmp_path)
    for folder in ("sample_data", "examples"):
        Path(folder).symlink_to(ROOT / folder)
    names = {}
    for language, code in examples(name):
        if language == "json":
            Path("recipe.json").write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in re.findall(r"^augscope .*", code, re.MULTILINE):
                run_line(line)
        else:
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                printed = run_line(line)
                stretches = [re.escape(squeezed(stretch)) for stretch in shown.split("...\n")]
                assert re.search(".*".join(stretches), squeezed(printed), re.DOTALL), f"{line} printed:\n{printed}"


def anchors(path):
    """GitHub's names for a page's headings."""
    prose = re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)]


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(name)):
        target = PAGES[name].parent / (file or name)
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page_and_every_screenshot_is_shown():
    assert [name for name in PAGES if name != "README.md" and f"(docs/{name})" not in text("README.md")] == []
    manual = "".join(map(text, PAGES))
    assert [path.name for path in ROOT.glob("docs/images/*") if f"images/{path.name})" not in manual] == []


def test_every_limit_metric_and_field_is_listed():
    for name, value in vars(limits).items():
        assert not name.startswith("MAX_") or f"| `{name}` | {value:,} |" in text("hosting.md")
    assert [key for key in METRICS if f"`{key.removesuffix('_before')}`" not in text("statistics.md")] == []
    assert [name for step in STEPS.values() for name in parameters(step) if f"`{name}`" not in text("recipes.md")] == []


def test_every_command_and_option_is_described():
    manual = "".join(map(text, PAGES))
    assert [name for name in COMMANDS if name != "app" and f"`augscope {name}" not in text("recipes.md")] == []
    options = {flag for command in COMMANDS.values() for each in command.params for flag in each.opts if flag[0] == "-"}
    assert [flag for flag in options if not re.search(rf"{flag}(?![\w-])", manual)] == []


def test_the_reference_is_what_the_docstrings_say():
    assert text("api.md") == reference(), "run make docs"
