"""Set everything up and open the app, on Linux, macOS or Windows: ``python run.py [PATH ...] [--port N]``.

It makes the environment ``.venv`` (or the one that ``VENV`` names), and repeats only the steps that are out of date.
"""

import os
import shutil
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
    pip = "-m", "pip", "install", "--quiet"
    # Without bytecode, which pip always makes, the first start would take several times as long.
    uv = "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", PYTHON
    return (python(*pip, "uv") and python(*uv, *requirements)) or python(*pip, *requirements)


def is_older(stamp: Path, sources: Iterable[Path]) -> bool:
    """Whether a step was never done, or not since its sources changed."""
    return not stamp.exists() or any(source.stat().st_mtime > stamp.stat().st_mtime for source in sources)


def set_up() -> None:
    """Install the package, and CuPy where there is an NVIDIA driver. The app compiles its kernels as it runs."""
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    installed = VENV / ".app"
    is_due = is_older(installed, [ROOT / "pyproject.toml", ROOT / "requirements.txt"])
    if is_due:
        print(f"Installing augscope into {VENV}.", flush=True)
        if not install("-r", "requirements.txt"):
            sys.exit("augscope could not be installed.")
        python("-m", "compileall", "-q", "-j", 0, "augscope", "ops")
    if is_due or shutil.which("nvidia-smi"):
        install_cupy()
    if is_due:
        installed.touch()
        print("Installed.", flush=True)


def install_cupy() -> None:
    """Install the CuPy that suits the NVIDIA driver, if there is a driver and no CuPy."""
    if extra := subprocess.check_output([PYTHON, "-c", MISSING_EXTRA], text=True).strip():
        print(f"Found an NVIDIA driver: installing CuPy ({extra}).", flush=True)
        if not install("-e", f".[{extra}]"):
            print("CuPy could not be installed, so the app runs on the CPU.", flush=True)


def main() -> None:
    """Hand the command line over to ``augscope``."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("augscope needs Python 3.11 or later.")
    # Where Python may write no bytecode, each new process takes seconds longer.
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
