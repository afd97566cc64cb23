"""Set everything up and open the app, on Linux, macOS or Windows: ``python run.py [PATH ...] [--port N]``.

It makes the environment ``.venv`` (or the one that ``VENV`` names), and repeats only the steps that are out of date.
"""

import os
import subprocess
import sys
import venv
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("VENV", ".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

MISSING_EXTRA = """
from importlib.util import find_spec
from augscope_ops.devices import cupy_extra
print("" if find_spec("cupy") else cupy_extra() or "")
"""


def python(*words: object) -> bool:
    """Run the environment's Python in the clone, and return whether it succeeded."""
    return subprocess.call([str(PYTHON), *map(str, words)], cwd=ROOT) == 0


def install(*requirements: str) -> bool:
    """Install with uv, which is many times faster than pip, or else with pip, where only that is set up."""
    pip, uv = ("-m", "pip", "install", "--quiet"), ("-m", "uv", "pip", "install", "--quiet", "--python", PYTHON)
    return (python(*pip, "uv") and python(*uv, *requirements)) or python(*pip, *requirements)


def is_older(stamp: Path, sources: Iterable[Path]) -> bool:
    """Whether a step was never done, or not since its sources changed."""
    return not stamp.exists() or any(source.stat().st_mtime > stamp.stat().st_mtime for source in sources)


def set_up() -> None:
    """Install the package, and CuPy where there is an NVIDIA driver, and compile the kernels."""
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if is_older(installed := VENV / ".app", [ROOT / "pyproject.toml", ROOT / "requirements.txt"]):
        print(f"Installing augscope into {VENV}.", flush=True)
        if not install("-r", "requirements.txt"):
            sys.exit("augscope could not be installed.")
        installed.touch()
    if extra := subprocess.check_output([PYTHON, "-c", MISSING_EXTRA], text=True).strip():
        print(f"Found an NVIDIA driver: installing CuPy ({extra}).", flush=True)
        if not install("-e", f".[{extra}]"):
            print("CuPy could not be installed, so the app runs on the CPU.", flush=True)
    sources = [installed, *ROOT.glob("augscope/**/*.py"), *ROOT.glob("ops/**/*.py")]
    if is_older(compiled := VENV / ".compiled", sources) and python("-m", "augscope", "compile"):
        compiled.touch()


def main() -> None:
    """Hand the command line over to ``augscope``."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("augscope needs Python 3.11 or later.")
    # Unlike pip, uv leaves no bytecode. Where Python may not write any either, each new process takes seconds longer.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [str(PYTHON), "-m", "augscope", *sys.argv[1:]]
    try:
        set_up()
        if os.name != "nt":  # so that a signal meant for the server reaches it
            os.execv(PYTHON, command)
        sys.exit(subprocess.call(command))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
