"""Every name and argument that a release's manual showed still exists, unless CHANGELOG.md gives its replacement."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released_names.txt").read_text(encoding="utf-8").splitlines()


def has_member(owner, name):
    """Whether a module has that name, or a class has that method, property or field, or its constructor sets it."""
    if hasattr(owner, name):
        return True
    bases = [base for base in getattr(owner, "__mro__", ()) if base.__module__.startswith("augscope")]
    return any(name in inspect.get_annotations(base) or f"self.{name}" in inspect.getsource(base) for base in bases)


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line.partition("(")[0])
def test_a_released_call_is_still_accepted(line):
    path, bracket, written = line.partition("(")
    module, dotted = path.split(":")
    class_name, _, name = dotted.rpartition(".")
    owner = importlib.import_module(module)
    if class_name:
        owner = getattr(owner, class_name)
    assert has_member(owner, name)
    if not bracket:
        return

    member = getattr(owner, name)
    if inspect.ismodule(member):
        member = member.__call__
    parameters = [each for each in inspect.signature(member).parameters.values() if each.name != "self"]
    released = ast.parse(f"def released({written}: pass").body[0].args
    positional = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    assert positional[: len(released.args)] == [each.arg for each in released.args]
    keywords = {each.arg for each in released.kwonlyargs}
    assert keywords <= {each.name for each in parameters}
