"""The child process that records. internal/pymonitor is the other end."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
from typing import Any, Callable

# The child keeps to shorter limits of its own. This one is for a child that is stopped, or stuck in the kernel.
_TIMEOUT_SECONDS = 30
_PR_SET_PTRACER = 0x59616D61


def command(*arguments: str) -> list[str]:
    from ._binary import find_binary  # its imports take longer than all of the rest

    return [find_binary(), "__python", *arguments]


def environment() -> dict[str, str]:
    """Leaves out the variable under which a program with NVML cannot start."""
    return {name: value for name, value in os.environ.items() if name != "LD_BIND_NOW"}


class Child:
    """Serves all monitors of this process, since a process can name only one reader of its stacks."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_TIMEOUT_SECONDS)
        self._received, self._unanswered = b"", 0
        self._prctl: Callable[..., int] | None = None
        with theirs, contextlib.ExitStack() as undo:
            undo.callback(self._socket.close)
            self._process = subprocess.Popen(
                command("serve"),
                stdin=theirs.fileno(),
                stdout=_stderr(),  # for its warnings
                stderr=subprocess.DEVNULL,  # in the job's log, the dump of a crash would look like the job's
                env=environment(),
                start_new_session=True,  # out of reach of Ctrl-C, and of a notebook's interrupt
            )
            undo.callback(self.close)
            if self.call("hello", os.getpid())["NeedsPtracer"]:
                self._prctl = _find_prctl()
                self._allow_reading()
            undo.pop_all()

    def _allow_reading(self) -> None:
        """Lets the child, and no other process, read this one's stacks under Yama."""
        if self._prctl:
            self._prctl(_PR_SET_PTRACER, self._process.pid, 0, 0, 0)  # without Yama it fails, and is not needed

    def is_running(self) -> bool:
        return self._process.poll() is None

    def call(self, method: str, body: object) -> Any:
        """Returns the reply, or raises an OSError."""
        while self._unanswered:  # since a KeyboardInterrupt, for example
            self._receive()
        request = json.dumps({"method": method, "body": body}).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):  # which the receiving shows too
            self._socket.sendall(request, getattr(socket, "MSG_NOSIGNAL", 0))
        self._unanswered += 1
        reply = self._receive()
        if "error" in reply:
            raise OSError(reply["error"])
        return reply["body"]

    def _receive(self) -> Any:
        while b"\n" not in self._received:
            data = self._socket.recv(4096)
            if not data:
                raise ConnectionError('the gpuboard process has ended; "gpuboard info" may show why')
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        self._unanswered -= 1
        return json.loads(line)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # a fork by C code may hold a copy
        self._socket.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:  # its files are closed, so only a driver can be holding it up
            self._process.kill()

    def forget_after_fork(self) -> None:
        self._socket.close()
        self._process.returncode = 0  # it is the parent's to wait for
        self._allow_reading()  # so that the lines of a DataLoader's workers are named too


def _stderr() -> int:
    """Descriptor 2 may have been closed, and may be one of Python's own files by now."""
    try:
        return 2 if os.get_inheritable(2) else subprocess.DEVNULL
    except OSError:
        return subprocess.DEVNULL


def _find_prctl() -> Callable[..., int] | None:
    if sys.platform != "linux":
        return None
    try:
        import ctypes

        prctl = ctypes.CDLL(None).prctl
    except (ImportError, OSError, AttributeError):  # the child says why there are no stacks
        return None
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    return prctl
