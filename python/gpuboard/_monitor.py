"""GpuMonitor, and its ties to the life of the process."""

from __future__ import annotations

import atexit
import base64
import contextlib
import json
import os
import subprocess
import sys
import threading
import traceback
from types import TracebackType
from typing import Any, Callable, ContextManager, Protocol, SupportsInt

from ._buffer import Buffer
from ._child import Child, command, environment
from ._report import Report

_MIN_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS = 0.01, 86400
_FLUSH_SECONDS = 2


class _TorchWriter(Protocol):
    @property
    def log_dir(self) -> Any: ...


class _TensorboardXWriter(Protocol):
    @property
    def logdir(self) -> Any: ...


_lock = threading.RLock()  # a signal handler may call stop
_child: Child | None = None
_running: dict[GpuMonitor, Child] = {}


class GpuMonitor:
    """Records this program's GPUs for TensorBoard, from now until stop or the interpreter's exit.

    It takes a directory, or a SummaryWriter of torch or tensorboardX, whose directory it uses.
    Only a bad argument raises here. Any other trouble, such as a missing GPU or a full disk,
    is a warning on stderr, and the program runs on.
    """

    def __init__(
        self,
        writer_or_logdir: str | os.PathLike[str] | _TorchWriter | _TensorboardXWriter,
        interval_seconds: float = 1,
    ) -> None:
        logdir = _logdir_of(writer_or_logdir)
        if not _MIN_INTERVAL_SECONDS <= interval_seconds <= _MAX_INTERVAL_SECONDS:
            raise ValueError(f"interval_seconds is {interval_seconds}, and must be from 0.01 to 86400")
        self._reset()
        self._flush = getattr(writer_or_logdir, "flush", None)
        try:
            self._start(logdir, float(interval_seconds))
        except OSError as error:
            self._buffer = Buffer()
            _warn(f"nothing is recorded: {error}")

    def _reset(self) -> None:
        self._buffer = Buffer()
        self._flush = None
        self._id = 0
        self._has_warned = False

    def _start(self, logdir: bytes, interval_seconds: float) -> None:
        global _child
        if os.name != "posix":
            raise OSError("GpuMonitor needs Linux or macOS; use gpuboard run")
        with _lock, contextlib.ExitStack() as cleanup:
            path = self._buffer.share()
            cleanup.callback(os.unlink, path)
            cleanup.callback(_close_idle_child)
            if _child is None or not _child.is_running():
                _child = Child()
            request = {"LogDir": base64.b64encode(logdir).decode(), "IntervalSeconds": interval_seconds, "Buffer": path}
            self._id = _child.call("start", request)
            _running[self] = _child

    def step(self, step: SupportsInt) -> None:
        """Says that training has reached a step. Call it where the loss is logged. It never blocks or raises."""
        try:
            self._buffer.add_step(int(step))
        except Exception:
            self._warn_once(f"step() takes a whole number of 64 bits, and ignores this {type(step).__name__}")

    def phase(self, name: str) -> ContextManager[None]:
        """Names what the program does within a `with` block, such as "validation". It never blocks or raises."""
        if not isinstance(name, str):
            self._warn_once(f"phase() takes a string, and ignores this {type(name).__name__}")
            return contextlib.nullcontext()
        return self._buffer.phase(name)

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            _warn(message)

    def report(self) -> Report:
        """Says where the GPU time has gone so far. It reads the recording, during the run or after it."""
        buffer = subprocess.DEVNULL if self._buffer.fd is None else self._buffer.fd
        arguments = ["report", "--running"] if self in _running else ["report"]
        try:
            output = subprocess.check_output(command(*arguments), stdin=buffer, env=environment())
        except (OSError, subprocess.CalledProcessError) as error:
            raise RuntimeError(f"gpuboard cannot make the report: {error}") from None
        forms = json.loads(output)
        return Report(forms["JSON"], forms["Text"], forms["Page"])

    def stop(self) -> None:
        """Takes a last sample, and returns once the files are complete. It may be called again."""
        self._stop(None)

    def _stop(self, exception: BaseException | None) -> None:
        with _lock:
            child = _running.pop(self, None)
            if child is None:
                return
            try:
                self._flush_writer()
                child.call("stop", {"ID": self._id, **self._describe(exception)})
            except OSError as error:
                _warn(f"the recording may lack its end: {error}")
            finally:
                self._buffer.unshare()
                _close_idle_child()

    def _flush_writer(self) -> None:
        """A writer holds back the last two minutes of its steps and its loss.

        It gets a thread and a time limit, since a signal handler may have interrupted it under its lock.
        """
        flush, self._flush = self._flush, None
        if flush is not None:
            thread = threading.Thread(target=_ignoring_errors, args=(flush,), daemon=True)
            _ignoring_errors(thread.start)  # an exiting interpreter may refuse
            _ignoring_errors(lambda: thread.join(_FLUSH_SECONDS))

    def _describe(self, exception: BaseException | None) -> dict[str, object]:
        if exception is None or isinstance(exception, GeneratorExit):
            return {}
        if isinstance(exception, SystemExit):
            code = exception.code or 0
            return {"ExitCode": code % 256 if isinstance(code, int) else 1}
        # The child takes the cause and the line from it, and stores no message.
        lines = traceback.format_exception(type(exception), exception, exception.__traceback__)
        text = "".join(line[:4096].rstrip("\n") + "\n" for line in lines)  # a long message must not crowd out the calls
        self._buffer.set_exception(type(exception).__name__, text)
        return {}

    def __enter__(self) -> GpuMonitor:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, exception: BaseException | None, where: TracebackType | None
    ) -> None:
        self._stop(exception)

    # A model or a dataset that holds a monitor can be copied and pickled. The copy does nothing.
    def __getstate__(self) -> bool:
        return True

    def __setstate__(self, state: bool) -> None:
        self._reset()


def _logdir_of(source: Any) -> bytes:
    if isinstance(source, (str, bytes, os.PathLike)):
        path = os.path.expanduser(source)
    else:
        path = getattr(source, "log_dir", None) or getattr(source, "logdir", None)
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise TypeError(f"GpuMonitor takes a directory or a SummaryWriter, not a {type(source).__name__}")
    logdir = os.fsencode(path)
    if not logdir:
        raise ValueError("the directory's name is empty")
    return logdir if b"://" in logdir else os.path.abspath(logdir)  # the child says what to do about a URL


def _warn(message: str) -> None:
    # A filter could turn one of the warnings module into an exception.
    _ignoring_errors(lambda: sys.stderr.write(f"gpuboard: warning: {message}\n"))


def _ignoring_errors(call: Callable[[], object]) -> None:
    with contextlib.suppress(Exception):
        call()


def _close_idle_child() -> None:
    global _child
    if _child is not None and _child not in _running.values():
        child, _child = _child, None
        child.close()


def _uncaught_exception() -> BaseException | None:
    """Returns the one that is ending the interpreter. Prompts and test runners keep others in the same place."""
    where: TracebackType | None = getattr(sys, "last_traceback", None)
    if where is None or hasattr(sys, "ps1") or where.tb_frame.f_back is not None:
        return None
    return sys.last_value


@atexit.register
def _stop_all() -> None:
    for monitor in list(_running):
        monitor._stop(_uncaught_exception())


def _forget_after_fork() -> None:
    """Leaves the monitors to the parent, so that a worker neither stops them nor keeps them alive."""
    global _lock, _child
    for monitor in _running:
        monitor._buffer.unshare()
    if _child is not None:
        _child.forget_after_fork()
    _running.clear()
    _lock, _child = threading.RLock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
