import pickle
import sys

import pytest

from augscope.interop.user_code import CodeError, Reference, blamed


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def saved(folder, text, name="value", file="mine.py"):
    (folder / file).write_text(text)
    return Reference.parse(f"{folder / file}:{name}")


def test_only_a_python_file_with_a_name_is_a_reference():
    assert Reference.parse("recipe.json") is None
    assert Reference.parse("C:/sets/recipe.json") is None
    assert Reference.parse("a:b/mine.py:train").name == "train"
    with pytest.raises(CodeError, match=r"mine\.py:NAME"):
        Reference.parse("mine.py")


def test_a_file_runs_once_until_it_is_saved_and_pickles_by_name(tmp_path, capsys):
    reference = saved(tmp_path, "print('hello')\nvalue = [lambda: 1]\nif __name__ == '__main__':\n    1 / 0\n")
    first, digest = reference.load(), reference.digest()
    assert pickle.loads(pickle.dumps(reference)).load() is first
    assert capsys.readouterr() == ("", "hello\n")
    saved(tmp_path, "value = 2\n")
    assert reference.load() == 2
    assert reference.digest() != digest


def test_saving_an_imported_module_loads_the_file_again(tmp_path):
    saved(tmp_path, "size = (\n", file="my_sizes.py")
    reference = saved(tmp_path, "from my_sizes import size as value\n")
    with pytest.raises(CodeError, match=r"my_sizes\.py, line 1: SyntaxError"):
        reference.load()
    for size in (1, 200):
        saved(tmp_path, f"size = {size}\n", file="my_sizes.py")
        assert reference.load() == size


def test_a_file_in_a_package_may_import_its_neighbours(tmp_path):
    (tmp_path / "my_project").mkdir()
    saved(tmp_path / "my_project", "size = 7\n", file="__init__.py")
    assert saved(tmp_path / "my_project", "from . import size as value\n").load() == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import json\n\njson.loads('{')\n", r"mine\.py, line 3: JSONDecodeError"),
        ("x = 1\ndef f(:\n", r"mine\.py, line 2: SyntaxError"),
        ("import sys\nsys.exit(3)\n", r"mine\.py, line 2: SystemExit"),
        ("def values(): ...\n", "did you mean 'values'"),
    ],
)
def test_an_error_names_the_line(tmp_path, text, message):
    with pytest.raises(CodeError, match=message):
        saved(tmp_path, text).load()


def test_an_error_in_a_later_call_names_the_line(tmp_path):
    reference = saved(tmp_path, "def value():\n    return {}['key']\n")
    with pytest.raises(CodeError, match=r"mine\.py, line 2: KeyError"), blamed(reference):
        reference.load()()
