"""`augscope doctor`."""

import platform
from importlib import metadata

import typer

_LIBRARIES = ("augscope", "numpy", "numba", "streamlit", "plotly", "opencv-python-headless", "pillow", "pycocotools")
_OPTIONAL = ("cupy-cuda12x", "cupy-cuda13x", "distributed")


def doctor() -> None:
    """Show versions and devices, and check the GPU against the CPU."""
    from augscope_ops import devices

    installed = {distribution.name.lower(): distribution.version for distribution in metadata.distributions()}
    rows = {"python": f"{platform.python_version()} on {platform.system()} {platform.machine()}"}
    rows |= {name: installed.get(name, "not installed") for name in _LIBRARIES}
    rows |= {name: installed[name] for name in _OPTIONAL if name in installed}
    status = devices.gpu_status()
    rows["CPU"] = f"{devices.thread_count()} threads (AUGSCOPE_THREADS sets that)"
    rows["GPU"] = status.name or "none"
    rows |= {f"  {name}": "equal to the CPU" if passed else "FAILED" for name, passed in status.checks.items()}
    rows["self-check"] = "passed" if status.usable else "failed" if status.checks else "not run"
    rows["default device"] = "GPU" if status.usable else f"CPU. {status.reason}"
    width = max(map(len, rows))
    for name, value in rows.items():
        typer.echo(f"{name:<{width}}  {value}")
