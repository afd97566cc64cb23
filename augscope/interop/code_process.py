"""Running the user's code in a process of its own, where it may print, hang or crash without harm to ours."""

from __future__ import annotations

import atexit
import faulthandler
import inspect
import linecache
import os
import pickle
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Self

import psutil

from augscope.core.errors import AugscopeError
from augscope.core.progress import Progress, silent
from augscope.interop.user_code import CodeError, Reference, is_users

TIMEOUT = 60.0
"""Seconds that the user's code may go without returning."""

_POLL = 0.1
_FRAME = re.compile(r'File "(.+)", line (\d+) in ')
_DUMP_SIGNAL = getattr(signal, "SIGUSR1", None)


class ProcessLost(CodeError):
    """The user's code hung, or ended its process."""


class CodeProcess:
    """A child process that calls functions for us. It starts at the first call, and again after it has ended.

    A function is called as ``function(*arguments, progress=...)``, and shows that it is alive by reporting progress.
    All that it prints goes to standard error. Its temporary files go when the process does.
    """

    def __init__(self, timeout: float = TIMEOUT) -> None:
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None
        self._one_at_a_time = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, function: Callable[..., Any], *arguments: Any, progress: Progress = silent) -> Any:
        """Return what a function returns. A hang or a crash is a ProcessLost that names the user's line."""
        (result,) = self.stream(function, *arguments, progress=progress)
        return result

    def stream(self, function: Callable[..., Any], *arguments: Any, progress: Progress = silent) -> Iterator[Any]:
        """Yield what a generator yields. Leaving early ends the process."""
        job = pickle.dumps((function, arguments))
        with self._one_at_a_time:
            is_idle = False
            try:
                self._send(job)
                for kind, value in self._answers(progress):
                    is_idle = kind != "result"
                    if kind == "error":
                        raise value
                    if kind == "end":
                        return
                    yield value
            finally:
                if not is_idle:
                    self.close()

    def close(self) -> None:
        """End the process, with the workers that it has started."""
        child, self._child = self._child, None
        if child is None:
            return
        _signal_all(child, getattr(signal, "SIGKILL", signal.SIGTERM))
        child.wait()
        with suppress(OSError):
            child.stdin.close()  # type: ignore[union-attr]
        shutil.rmtree(self._folder, ignore_errors=True)

    def _send(self, job: bytes) -> None:
        if self._child is None or self._child.poll() is not None:
            self.close()
            self._start()
        with suppress(BrokenPipeError):  # Why it ended is found out while its answer is awaited.
            _write(self._child.stdin, job)  # type: ignore[union-attr,arg-type]

    def _start(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="augscope-"))
        self._stacks = self._folder / "stacks"
        self._stacks.touch()
        start = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; from {__name__} import serve; serve()"
        self._child = subprocess.Popen(
            [sys.executable, "-c", start, str(self._folder), str(self._timeout)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # PyTorch's threads spin while they wait for each other, which on a busy machine takes ten times as long.
            env={"OMP_NUM_THREADS": "1", **os.environ},
            start_new_session=True,  # Ctrl-C reaches only us, so code that catches it cannot go on.
        )
        self._inbox: queue.Queue[bytes | None] = queue.Queue(maxsize=1024)
        threading.Thread(target=_read_all, args=(self._child.stdout, self._inbox), daemon=True).start()

    def _answers(self, progress: Progress) -> Iterator[tuple[str, Any]]:
        """Yield the child's messages, and pass on its progress, also while it is silent, so that it can be stopped."""
        child, reported, waited = self._child, (0, 0, "Loading your code"), 0.0
        assert child is not None
        while True:
            try:
                message = self._inbox.get(timeout=_POLL)
            except queue.Empty:
                message, waited = None, waited + _POLL
                if child.poll() is not None:
                    raise ProcessLost(self._ended(child.returncode)) from None
                if waited > self._timeout:
                    raise ProcessLost(self._hung(child)) from None
            if message is not None:
                waited = 0
                kind, value = pickle.loads(message)
                if kind != "progress":
                    yield kind, value
                    continue
                reported = value
            progress(*reported)

    def _ended(self, status: int) -> str:
        how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended its process with status {status}"
        return self._blaming(f"your code {how}")

    def _hung(self, child: subprocess.Popen[bytes]) -> str:
        if _DUMP_SIGNAL:
            _signal_all(child, _DUMP_SIGNAL)
        time.sleep(0.5)
        return self._blaming(f"your code timed out: it did not return within {self._timeout:g} seconds")

    def _blaming(self, what: str) -> str:
        """Put the user's innermost line before a message, from the stacks that the processes have dumped."""
        stacks = self._stacks.read_text(encoding="utf-8", errors="replace")
        for file, line in _FRAME.findall(stacks):
            file = file.encode("latin-1", "backslashreplace").decode("unicode_escape") if os.sep == "/" else file
            if is_users(file) and file != "<string>":
                linecache.checkcache(file)
                code = linecache.getline(file, int(line)).strip()
                return f"{file}, line {line}: {what}" + (f" (in: {code})" if code else "")
        return what


_kept_apart: dict[Reference, CodeProcess] = {}


def keep_apart(reference: Reference) -> None:
    """From now on, run a file's code in a process of its own, as a server must that is to outlive its mistakes."""
    atexit.register(_kept_apart.setdefault(reference, CodeProcess()).close)


def process_for(code: Any) -> CodeProcess | None:
    """Return the process of a Reference that is kept apart."""
    return _kept_apart.get(code) if isinstance(code, Reference) else None


def ask_once(function: Callable[..., Any], reference: Reference) -> Any:
    """Call ``function(reference)`` in its process. The answer, or the hang or crash, stands until the file is saved."""
    answer = _answer_for(function, reference, reference.stamps())
    if isinstance(answer, ProcessLost):
        raise ProcessLost(str(answer))
    return answer


@lru_cache(maxsize=16)
def _answer_for(function: Callable[..., Any], reference: Reference, stamps: object) -> Any:
    try:
        return _kept_apart[reference].call(function, reference)
    except ProcessLost as error:
        return error


def _signal_all(child: subprocess.Popen[bytes], number: int) -> None:
    """Signal a child and its own children."""
    with suppress(OSError, psutil.Error):
        if hasattr(os, "killpg"):
            os.killpg(child.pid, number)
        else:
            for process in (*psutil.Process(child.pid).children(recursive=True), child):
                process.kill()


def _write(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8, "big") + message)
    stream.flush()


def _read_all(stream: IO[bytes], inbox: queue.Queue[bytes | None]) -> None:
    """Put each whole message into `inbox`, and at the end None."""
    with stream, suppress(queue.Full):
        while length := int.from_bytes(stream.read(8), "big"):
            message = stream.read(length)
            if len(message) == length:
                inbox.put(message, timeout=3600)
        inbox.put(None, timeout=1)


def serve() -> None:
    """Be the child: answer the jobs on standard input until that is closed."""
    folder, timeout = sys.argv[1], float(sys.argv[2])
    del sys.argv[1:]  # The user's file may parse them.
    jobs, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    tempfile.tempdir = folder
    stacks = Path(folder, "stacks").open("a")  # noqa: SIM115 - open for as long as the process lives
    faulthandler.enable(stacks, all_threads=False)
    if _DUMP_SIGNAL:
        faulthandler.register(_DUMP_SIGNAL, stacks)

    def answer(kind: str, value: Any = None) -> None:
        if not _DUMP_SIGNAL:
            faulthandler.dump_traceback_later(timeout, file=stacks)
        _write(answers, pickle.dumps((kind, value)))

    inbox: queue.Queue[bytes | None] = queue.Queue()
    threading.Thread(target=_end_with_parent, args=(jobs, inbox, folder), daemon=True).start()
    while job := inbox.get():
        answer("progress", (0, 0, "Loading your code"))
        _answer_job(job, answer)


def _end_with_parent(jobs: IO[bytes], inbox: queue.Queue[bytes | None], folder: str) -> None:
    _read_all(jobs, inbox)
    shutil.rmtree(folder, ignore_errors=True)
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


def _answer_job(job: bytes, answer: Callable[..., None]) -> None:
    try:
        function, arguments = pickle.loads(job)
        result = function(*arguments, progress=lambda *report: answer("progress", report))
        for each in result if inspect.isgenerator(result) else [result]:
            answer("result", each)
    except (AugscopeError, OSError, MemoryError) as error:
        answer("error", error)
    except Exception:
        answer("error", RuntimeError(traceback.format_exc()))
    else:
        answer("end")
