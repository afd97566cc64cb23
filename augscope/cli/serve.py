"""`augscope`, with no command: the app."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from augscope.cli import options, served_models
from augscope.core import memory
from augscope.core.errors import AugscopeError
from augscope.launch.served import (
    APP_FOLDER,
    BUNDLED,
    KEEP_VARIABLE,
    SERVED,
    SERVED_ARGUMENTS,
    SERVED_RECIPE,
    SERVED_SPLITS,
    UPLOADS,
    USUAL_KEEP_MINUTES,
)


def serve(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Folders, zips or files to open beside the samples.", show_default=False
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free one from 8501.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 lets other machines in.")] = "127.0.0.1",
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    pipeline: Annotated[
        Path | None,
        typer.Option(
            metavar="RECIPE",
            help="What the Recipe page opens with: your pipeline or loader as FILE.py:NAME, a recipe or "
            "Ultralytics' settings.",
        ),
    ] = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
    split: options.SplitOption = None,
    max_memory: Annotated[
        float | None,
        typer.Option(
            min=0.5,
            max=2**20,
            metavar="GIB",
            envvar=memory.VARIABLE,
            help="The memory that the server may take for all visitors together. By default, 80% of the machine's.",
        ),
    ] = None,
    keep_minutes: Annotated[
        float,
        typer.Option(
            min=0,
            max=30 * 24 * 60,
            envvar=KEEP_VARIABLE,
            help="How long a browser's uploads and recipe are kept after its last tab has closed.",
        ),
    ] = USUAL_KEEP_MINUTES,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model to run over each PATH: an ONNX file, or FILE.py:NAME. Detectors can be fused."),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="MASKS", help="Predicted masks or probability maps, to lay over the labels.")
    ] = None,
) -> None:
    """Run the app, on the samples and on each PATH."""
    if (labels or masks or detections or predictions) and len(paths or ()) != 1:
        raise AugscopeError("--labels, --masks, --detections and --predictions go with exactly one PATH.")
    if split and not paths:
        raise AugscopeError("--split goes with a PATH.")
    if pipeline:
        _serve_recipe(pipeline)
    served_models.load_models(model or ())
    if model and not paths:
        paths = [APP_FOLDER / "sample_data" / "photos"]
    for path in paths or ():
        name = _free_name(path)
        SERVED[name] = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label)
        found = detections
        if model:
            found = [*(detections or ()), *served_models.candidates_of(SERVED[name], split)]
            SERVED[name] = options.open_set(path, labels, masks, found, box_format, normalized, ignore_label)
        if predictions:
            served_models.load_predictions(name, predictions)
        given: dict[str, Any] = {"labels": labels, "masks": masks, "detections": found, "box_format": box_format}
        given |= {
            "path": path,
            "normalized": normalized,
            "ignore_label": None if ignore_label == "auto" else ignore_label,
        }
        SERVED_ARGUMENTS[name] = {key: _as_argument(value) for key, value in given.items() if value not in (None, [])}
        if split:  # The pages open at that split, and the others stay at hand.
            SERVED[name].indices_of(split.value)
            SERVED_SPLITS[name] = split.value

    os.environ[KEEP_VARIABLE] = str(keep_minutes)
    if max_memory:
        os.environ[memory.VARIABLE] = str(max_memory)

    from streamlit.web import cli

    flags = [f"--server.address={host}"]
    if port:
        flags.append(f"--server.port={port}")
    if no_browser:
        flags.append("--server.headless=true")
    if host in ("0.0.0.0", "::"):  # Given no name to print, Streamlit asks a public service for this machine's address.
        flags.append("--browser.serverAddress=localhost")
    cli.main(["run", str(APP_FOLDER / "app.py"), *flags], prog_name="augscope")


def _free_name(path: Path) -> str:
    """Return the name by which links call a dataset."""
    name = base = path.resolve().name or "data"
    number = 1
    while name in (*SERVED, *BUNDLED, UPLOADS):
        number += 1
        name = f"{base} ({number})"
    return name


def _serve_recipe(path: Path) -> None:
    """A mistake within a pipeline's file does not keep the app from starting, since saving the file mends it."""
    from augscope.interop.code_process import keep_apart
    from augscope.interop.loaders import is_loader
    from augscope.interop.pipelines import Pipeline, code_reference
    from augscope.interop.user_code import CodeError
    from augscope.recipe import Recipe

    SERVED_RECIPE.code = code = code_reference(path)
    if code is None:
        SERVED_RECIPE.recipe, notes = Recipe.from_file(str(path), path.read_bytes())
        SERVED_RECIPE.notes = tuple(f"{path.name}: {note}" for note in notes)
        return
    keep_apart(code)
    try:
        if not is_loader(code):
            Pipeline.of(code)
    except CodeError as error:
        if not code.path.is_file():
            raise
        options.say([f"augscope: {error}"], err=True)


def _as_argument(value: Any) -> Any:
    """Turn an option's value into what `load_dataset` takes, from any folder."""
    if isinstance(value, list):
        return list(map(_as_argument, value))
    if isinstance(value, Path):
        return str(value.resolve())
    if isinstance(value, bool):
        return value
    word = str(value).strip().lower()
    return None if word == "none" else int(word) if word.removeprefix("-").isdecimal() else word
