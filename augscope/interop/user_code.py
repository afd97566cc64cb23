"""Loading ``FILE.py:NAME``, and pointing at the user's own line when their code fails.

Only the command line and a Python caller make a `Reference`. No recipe file, link or upload can.
"""

from __future__ import annotations

import ctypes
import hashlib
import importlib
import importlib.machinery
import os
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from augscope.core.errors import AugscopeError
from augscope.core.settings import unknown

_OURS = Path(__file__).resolve().parents[1]
_QUOTED_FRAME = re.compile(r'File "(.+)", line (\d+), in .+\n +(.+)')
_LOADING = _PRINTING = threading.RLock()
_C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


class CodeError(AugscopeError):
    """The user's own code failed, or gave something unusable. The message names their file and line."""


@cache
def is_users(filename: str) -> bool:
    """Tell whether a source file is the user's own, and not Python's, an installed library's or ours."""
    path = Path(filename)
    roots = (_OURS, _OURS.parent / "ops" / "augscope_ops", Path(sysconfig.get_path("stdlib")))
    installed = {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, roots))
    return not installed and not filename.startswith("<frozen") and path.suffix != ".pyx"


@contextmanager
def blamed(where: object) -> Iterator[None]:
    """Turn whatever the code within raises into a CodeError that names the user's last line, or else `where`."""
    try:
        yield
    except CodeError:
        raise
    except (Exception, SystemExit) as error:
        raise CodeError(_describe(error, str(where))) from error


@contextmanager
def printing_aside() -> Iterator[None]:
    """Send what the code within prints, from Python or from C, to standard error, away from a command's JSON."""
    with _PRINTING, redirect_stdout(sys.stderr):
        _flush()
        kept = os.dup(1)
        os.dup2(2, 1)
        try:
            yield
        finally:
            _flush()
            os.dup2(kept, 1)
            os.close(kept)


def _flush() -> None:
    if sys.__stdout__ is not None:
        sys.__stdout__.flush()
    _C_LIBRARY.fflush(None)


def _describe(error: BaseException, where: str) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    # Libraries wrap an error in one of their own, which says little.
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and cause not in chain:
        chain.append(cause)
    frames = [frame for each in chain for frame in traceback.extract_tb(each.__traceback__)]
    own = [frame for frame in frames if is_users(frame.filename) and frame.filename != "<string>"]
    place = f"{own[-1].filename}, line {own[-1].lineno}" if own else where
    line = f" (in: {own[-1].line})" if own and own[-1].line else ""
    message = str(chain[-1]).strip()
    # An error of a loader's worker arrives as the text of its traceback.
    if quoted := [each for each in _QUOTED_FRAME.findall(message) if is_users(each[0])]:
        file, number, code = quoted[-1]
        return f"{file}, line {number}: {message.splitlines()[-1][:600]} (in: {code})"
    return f"{place}: {type(chain[-1]).__name__}: {message[:600]}{line}"


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@dataclass(frozen=True)
class _LoadedFile:
    """A file that has run, with the user's own modules that it imported, and how all their files stood then."""

    module: ModuleType
    imported: tuple[str, ...]
    stamps: dict[Path, tuple[int, int] | None]
    digest: str
    error: CodeError | None

    @property
    def is_current(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self.stamps.items())


_loaded: dict[Path, _LoadedFile] = {}


def _module_name(path: Path, root: Path) -> str:
    """Use the name that an import would, where that is free, since a loader's spawned workers import it by that."""
    found = importlib.machinery.PathFinder.find_spec(path.stem) if path.parent == root else None
    if found and found.origin == str(path) and path.stem not in sys.modules:
        return path.stem
    return f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"


def _run(path: Path, previous: _LoadedFile | None) -> _LoadedFile:
    """Run a file as an import would, so that what stands under ``if __name__ == "__main__"`` does not run."""
    for name in previous.imported if previous else ():
        sys.modules.pop(name, None)
    importlib.invalidate_caches()
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path += [
        str(folder) for folder in dict.fromkeys((path.parent, root, Path.cwd())) if str(folder) not in sys.path
    ]
    module = ModuleType(previous.module.__name__ if previous else _module_name(path, root))
    module.__file__, module.__package__ = str(path), ".".join(path.parent.relative_to(root).parts)
    sys.modules[module.__name__] = module
    before, stamps, source, error = set(sys.modules), {path: _stamp(path)}, path.read_bytes(), None
    try:
        with blamed(path), printing_aside():
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except CodeError as failure:
        error = failure
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in set(sys.modules) - before}
    own = {name: Path(file) for name, file in files.items() if file and Path(file).is_file() and is_users(file)}
    # A module that failed is in no list of modules, and mending it must load the file again.
    frames = traceback.extract_tb(error.__cause__.__traceback__) if error and error.__cause__ else []
    failed = [getattr(error and error.__cause__, "filename", None), *(frame.filename for frame in frames)]
    watched = sorted({*own.values(), *(Path(file) for file in failed if isinstance(file, str) and is_users(file))})
    digest = hashlib.sha256(source + b"".join(file.read_bytes() for file in sorted(own.values()))).hexdigest()[:16]
    return _LoadedFile(module, tuple(own), {file: _stamp(file) for file in watched} | stamps, digest, error)


@dataclass(frozen=True)
class Reference:
    """Names an object in a Python file. It pickles as that name, so each worker loads the file for itself."""

    path: Path
    name: str

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Reference | None:
        """Read ``FILE.py:NAME``. Text that names no Python file gives None."""
        text = os.fspath(text)
        file, _, name = text.rpartition(":")
        if text.endswith((".py", ".py:")):
            raise CodeError(f"{text}: say which object of the file to use, as in {text.rstrip(':')}:NAME")
        return cls(Path(file).expanduser().resolve(), name) if file.endswith(".py") else None

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name}"

    def _current(self) -> _LoadedFile:
        with _LOADING:
            loaded = _loaded.get(self.path)
            if loaded is None or not loaded.is_current:
                if not self.path.is_file():
                    raise CodeError(f"{self.path}: no such file")
                loaded = _loaded[self.path] = _run(self.path, loaded)
        if loaded.error:
            raise CodeError(str(loaded.error)) from loaded.error.__cause__
        return loaded

    def load(self) -> Any:
        """Return the object. The file runs once, and again when it or one of its own imports is saved."""
        found: Any = self._current().module
        for part in self.name.split("."):
            if not hasattr(found, part):
                known = [name for name in dir(found) if not name.startswith("_") and callable(getattr(found, name))]
                raise CodeError(f"{self.path}: {unknown('name', part, known)}")
            found = getattr(found, part)
        return found

    @property
    def is_loaded(self) -> bool:
        """Whether this process has run the file as it now stands."""
        return self.path in _loaded and _loaded[self.path].is_current

    def stamps(self) -> tuple[object, ...]:
        """Return what changes when the file, or a module of the user's that it is known to import, is saved."""
        return tuple(map(_stamp, _loaded[self.path].stamps if self.path in _loaded else [self.path]))

    def digest(self) -> str:
        """Return a hash of the code as it now stands, for the keys of caches."""
        return self._current().digest
