"""`augscope compile`."""

import typer

from augscope.cli import options


def compile_kernels() -> None:
    """Compile the kernels now, so that no page or command has to wait for them later."""
    from augscope.launch import warm_up
    from augscope_ops import compiling

    typer.echo("Compiling the kernels. The first time on a machine, this takes a few minutes.", err=True)
    exercises = list(warm_up.exercises())
    with options.progress_bar() as report, compiling.on_compile(lambda: None):
        for done, exercise in enumerate(exercises):
            report(done, len(exercises), "Compiling")
            exercise()
    typer.echo("The kernels are ready.", err=True)
