"""The Code tab."""

from __future__ import annotations

import streamlit as st

from augscope.export import TARGETS, Code, export_code, targets_for
from augscope.export.script import call, indent, literal
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import WithPhotos
from augscope.ui.session.origin import origin_of
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import plain

_GUARD = '\nif __name__ == "__main__":\n'
_MAIN = """\
try:
{load}
    sample = samples[samples.positions[NAMES[0]]]{frame}
except augscope.DataError as error:
    print(error, "A made-up sample stands in for yours.")
    samples = [{example}(name) for name in NAMES]
    sample = samples[0]
result = recipe(sample, draw=DRAW, dataset=samples)
print(result.image.shape, result.boxes.xyxy, result.detections.xyxy, sep="\\n")"""


def code_tab(work: ComputedDraw) -> None:
    """Show the draw's recipe as code for training, in the library that the visitor picks."""
    sample, target = work.sample, pick_target(targets_for(work.recipe))
    shown = {"sample_name": sample.name, "draw": work.trace.draw, "ignore_label": sample.ignore_label}
    code = export_code(work.recipe, target, kind=work.chosen.all_frames.kind, **shown)  # type: ignore[arg-type]
    show_code(on_sample_in_view(code, work) if target == "python" else code, target)


def on_sample_in_view(code: Code, work: ComputedDraw) -> Code:
    """End augscope's own code with the draw in view, in place of its example on a made-up image."""
    chosen, origin = work.chosen, origin_of(work.chosen)
    load = call("augscope.load_dataset", **{name: literal(value) for name, value in origin.arguments.items()})
    frame = f".frame({chosen.frame})" if work.sample.kind != chosen.all_frames.kind else ""
    example = "example_volume" if "def example_volume" in code.text else "example_sample"
    main = _MAIN.format(load=indent(f"samples = {load}"), frame=frame, example=example)
    if isinstance(work.dataset, WithPhotos) and any(step.traits.partners for step in work.recipe.augmentations):
        origin.notes.append("Here your one image is mixed with the sample photos, and in the code with itself.")
    text = f"{code.text[: code.text.rindex(_GUARD)]}{_GUARD}{indent(main)}\n"
    return code._replace(text=text, notes=(*code.notes, *origin.notes))


def pick_target(targets: list[str]) -> str:
    """Offer the libraries that can express the setting."""
    key = f"target among {' '.join(targets)}"
    picked = st.segmented_control(
        "Library",
        targets,
        format_func=TARGETS.__getitem__,
        default=targets[0],
        required=True,
        key=key,
        persist_state="session",
        label_visibility="collapsed",
    )
    return picked or targets[0]


def show_code(code: Code, target: str) -> None:
    """Show a file of code, beside what its reader should know."""
    listing, side = columns()
    listing.code(code.text, language=code.language)
    with side:
        is_python = code.language == "python"
        name, kind = (f"augment_{target}.py", "text/x-python") if is_python else ("augment.yaml", "application/yaml")
        st.download_button(
            f"Download `{name}`",
            code.text,
            name,
            kind,
            key="download code",
            icon=":material/download:",
            on_click="ignore",
        )
        if not code.complete:
            st.warning("This library cannot express every step. The notes say which.", icon=":material/warning:")
        for note in code.notes:
            st.caption(plain(note))
