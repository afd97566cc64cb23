"""The command line."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Sequence

import typer

from augscope.cli.apply import apply
from augscope.cli.audit import audit
from augscope.cli.check import check
from augscope.cli.compare import compare
from augscope.cli.compile import compile_kernels
from augscope.cli.detect import detect
from augscope.cli.doctor import doctor
from augscope.cli.export import export
from augscope.cli.fix import fix
from augscope.cli.repeats import Command
from augscope.cli.schema import schema
from augscope.cli.serve import serve
from augscope.cli.stats import stats
from augscope.cli.suggest import suggest
from augscope.cli.sweep import sweep
from augscope.cli.thresholds import thresholds
from augscope.core.errors import AugscopeError

_COMMANDS: dict[str, Callable[..., None]] = {
    "app": serve,
    "check": check,
    "fix": fix,
    "audit": audit,
    "suggest": suggest,
    "stats": stats,
    "sweep": sweep,
    "apply": apply,
    "export": export,
    "detect": detect,
    "thresholds": thresholds,
    "compare": compare,
    "schema": schema,
    "doctor": doctor,
    "compile": compile_kernels,
}

app = typer.Typer(
    help="Check your labels and your training code, and choose augmentations and NMS thresholds.\n\n"
    "With no command, augscope runs the app: augscope PATH ... --port N --host H --no-browser",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in _COMMANDS.items():
    app.command(_name, cls=Command)(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status: 2 for input that cannot be used."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Redirected on Windows, it has a code page of few scripts.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or words[0] not in (*_COMMANDS, "-h", "--help"):
        words.insert(0, "app")
    try:
        app(words, prog_name="augscope")
    except (AugscopeError, OSError, MemoryError) as error:
        typer.echo(f"augscope: {str(error) or 'out of memory'}", err=True)
        sys.exit(2)
