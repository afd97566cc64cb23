"""Undo and redo, which never change anything out of sight."""

from __future__ import annotations

from augscope.core.errors import MemoryFull
from augscope.ui.session import library, own_files
from augscope.ui.session.edits import EDITS
from augscope.ui.session.history import UndoStep
from augscope.ui.session.stored import Stored
from augscope.ui.session.visit import visit


def take_step(*, back: bool) -> None:
    """Undo the last step, or with `back` off redo one, and go to where it shows."""
    state = visit()
    with own_files.changing():
        state.end_step()
        step = state.history.next_step(back=back)
        if step is None:
            state.toasts.append("Nothing to undo." if back else "Nothing to redo.")
            return
        state.messages.clear()
        _go_to(step)
        try:
            state.history.take_step(back=back)
        except MemoryFull as error:
            state.errors.append(str(error))
        else:
            state.toasts.append(f"{'Undone' if back else 'Redone'}: {step.words}.")
        library.leave_if_gone()


def _go_to(step: UndoStep) -> None:
    state, there = visit(), step.leads_to
    is_of_files = state.uploads in step.before
    is_tied = any(isinstance(part, Stored) and part.is_tied for part in step.before)
    is_of_sample = is_of_files or EDITS in step.before or (is_tied and there.set_name != state.set_name)
    if is_of_sample and (there.set_name, there.sample_name) != (state.set_name, state.sample_name):
        library.choose(there.set_name, there.sample_name)
    if not is_of_files and there.page != state.page:  # Every page shows the files.
        state.wanted_page = there.page
