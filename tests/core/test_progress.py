"""A user's callback gets as much of the one signature as it takes."""

from augscope.core.progress import as_progress


def test_a_callback_may_leave_out_what_is_being_done():
    calls = []
    as_progress(lambda done, total: calls.append((done, total)))(1, 2, "Reading")
    as_progress(lambda *given: calls.append(given))(3, 4, "Reading")
    as_progress(None)(5, 6, "Reading")
    assert calls == [(1, 2), (3, 4, "Reading")]
