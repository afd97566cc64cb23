"""Every kind of finding in the whole project is declared, and is in the manual."""

import ast
import importlib
import re
from pathlib import Path

import pytest

from augscope.core.findings import FINDING_KINDS

ROOT = Path(__file__).parents[2]
SOURCES = {path.relative_to(ROOT): path.read_text("utf-8") for path in sorted(ROOT.glob("augscope/**/*.py"))}


@pytest.fixture(scope="module")
def declared():
    for path, text in SOURCES.items():
        if "FindingKind" in text:
            importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
    return set(FINDING_KINDS)


def calls(name):
    """Return the file of each call of something with this name."""
    trees = {path: ast.parse(text) for path, text in SOURCES.items() if f"{name}(" in text}
    return [
        path.as_posix()
        for path, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == name
    ]


def test_a_finding_is_made_only_by_a_kind():
    assert calls("Finding") == ["augscope/core/findings.py", "augscope/formats/index_file.py"]  # which restores them


def test_every_kind_is_in_the_manual(declared):
    manual = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert sorted(key for key in declared if f"`{key}`" not in manual) == []


def test_the_page_of_findings_lists_no_kind_that_is_gone(declared):
    page = (ROOT / "docs/findings.md").read_text("utf-8").partition("## What is read")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    listed = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    assert "box_empty" in listed
    assert listed <= declared
