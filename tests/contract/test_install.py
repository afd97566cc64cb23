"""A wheel and a git URL give a whole app, outside the checkout."""

import shutil
import site
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from benchmarks.browsing import chromium, serving, visit

ROOT = Path(__file__).parents[2]


def run(*words, cwd):
    ran = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-3000:]
    return ran.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree, as a repository of its own."""
    folder = tmp_path_factory.mktemp("clone")
    for name in ("augscope", "ops", "pages", "sample_data", "examples", ".streamlit"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("app.py", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "all"],
    ):
        run("git", *words, cwd=folder)
    return folder


@pytest.mark.xdist_group("install")
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_installed_app_runs_anywhere(way, clone, tmp_path):
    pip = sys.executable, "-m", "pip"
    source = f"git+{clone.as_uri()}"
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", clone, cwd=tmp_path)
        (source,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--no-build-isolation", "--target", "installed", source, cwd=tmp_path)
    # A new environment that borrows the dependencies, but not the editable install beside them.
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join([str(tmp_path / "installed"), *site.getsitepackages()]))
    python, script = tmp_path / "venv/bin/python", tmp_path / "installed/bin/augscope"

    homes = run(python, "-c", "import augscope, augscope_ops; print(augscope.__file__, augscope_ops.__file__)", cwd="/")
    assert homes.count(str(tmp_path / "installed")) == 2
    assert not (tmp_path / "installed/ops").exists()
    sources = [
        {path.relative_to(top) for path in top.glob("augscope*/**/*.*") if path.suffix not in (".pyc", ".txt")}
        for top in (clone, clone / "ops", tmp_path / "installed")
    ]
    assert sources[0] | sources[1] <= sources[2]
    with serving(command=(str(python), str(script), "--no-browser", "--port")) as server:
        assert build_opener(ProxyHandler({})).open(f"{server.url}/_stcore/health").read() == b"ok"
        if way == "git":  # It has the same files as the wheel, whose pages are opened.
            return
        with chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(90_000)
            visit(page, f"{server.url}/data")
            assert "534 × 800" in page.locator(".as-headlines").inner_text()
