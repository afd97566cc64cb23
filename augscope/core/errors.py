"""The errors that blame the user's input. Their messages are plain text, fit to show as they are."""

from typing import NamedTuple


class AugscopeError(ValueError):
    """Input that cannot be used."""


class DataError(AugscopeError):
    """A file or a dataset that cannot be read. The message names the file."""


class RecipeError(AugscopeError):
    """A setting that is wrong, or does not suit a sample. The message names the step and the field."""


class MemoryFull(MemoryError):
    """Work that the app's memory cap has no room for. Nothing is wrong with the input, so it may be tried again."""


class Failure(NamedTuple):
    """A sample that was left out, and why."""

    name: str
    message: str
