"""`augscope doctor`."""

import json
import platform
import time
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer

_LIBRARIES = ("augscope", "numpy", "numba", "streamlit", "plotly", "opencv-python-headless", "pillow", "pycocotools")
_OPTIONAL = ("cupy-cuda12x", "cupy-cuda13x", "nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12", "torch", "distributed")
_REPORT = Path("augscope-report.json")
_LAST_START = 90.0
"""Seconds after which no benchmark begins, so that the command ends within two minutes."""


def doctor(
    report: Annotated[
        bool, typer.Option("--report", help="Also time every operator on each device, and write a file to send.")
    ] = False,
    output: Annotated[Path, typer.Option("--output", help="Where the report goes.")] = _REPORT,
) -> None:
    """Show versions and devices, and check the GPU against the CPU."""
    started = time.monotonic()
    from augscope_ops import devices

    installed = {(each.name or "").lower(): each.version for each in metadata.distributions()}
    versions = {"python": f"{platform.python_version()} on {platform.system()} {platform.machine()}"}
    versions |= {name: installed.get(name, "not installed") for name in _LIBRARIES}
    versions |= {name: installed[name] for name in _OPTIONAL if name in installed}
    status = devices.gpu_status()
    rows = versions | {"CPU": f"{devices.thread_count()} threads (AUGSCOPE_THREADS sets that)"}
    rows["GPU"] = status.name or "none"
    rows |= {f"  {name}": "equal to the CPU" if passed else "FAILED" for name, passed in status.checks.items()}
    rows["self-check"] = "passed" if status.usable else "failed" if status.checks else "not run"
    rows["default device"] = "GPU for large work, and else CPU" if status.usable else f"CPU. {status.reason}"
    width = max(map(len, rows))
    for name, value in rows.items():
        typer.echo(f"{name:<{width}}  {value}")
    if report:
        facts = {"versions": versions, "cpu_threads": devices.thread_count(), "gpu": asdict(status)}
        _write_report(output, facts, bool(status.checks), started + _LAST_START)


def _write_report(path: Path, facts: dict[str, Any], gpu: bool, last_start: float) -> None:
    """The file is written after each benchmark, so that it is there even if a driver takes the process down."""
    from augscope.cli import timings

    rows: dict[str, dict[str, Any]] = {}

    def save() -> None:
        path.write_text(json.dumps(facts | {"benchmarks": rows}, indent=2) + "\n", encoding="utf-8")

    save()
    columns = {"cpu_ms": "CPU", "gpu_ms": "GPU", "host_to_host_ms": "with copies"} if gpu else {"cpu_ms": "CPU"}
    typer.echo(f"\n{'Milliseconds':<46}" + "".join(f"{title:>13}" for title in columns.values()))
    for benchmark in timings.benchmarks():
        late = time.monotonic() > last_start
        row = {"error": "left out for lack of time; run it again"} if late else timings.measure(benchmark, gpu)
        rows[benchmark.name] = row
        times = "".join(f"{row[key]:>13.3f}" for key in columns if key in row)
        remark = row.get("error", "" if row.get("equal", True) else "DIFFERENT RESULTS")
        typer.echo(f"{benchmark.name:<46}{times}  {remark}".rstrip())
        save()
    typer.echo(f"\nWrote {path}. It holds versions, devices and these times, and nothing of your data.")
