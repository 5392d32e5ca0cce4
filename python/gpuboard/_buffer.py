"""The shared memory in which a program declares its steps and phases.

A write takes no system call, so it cannot block, and it keeps the GIL.
internal/trainer/declared/buffer.go describes the layout, and reads it.
"""

from __future__ import annotations

import contextlib
import itertools
import mmap
import os
import struct
import tempfile
import threading
import time
from typing import Callable

_PHASE_AT = 0
_NAMES_AT, _NAME_SIZE, _MAX_NAMES = 256, 256, 32
_STEP = struct.Struct("<4q")
_STEPS_AT, _MAX_STEPS = _NAMES_AT + _MAX_NAMES * _NAME_SIZE, 1024
_EXCEPTION_AT, _EXCEPTION_SIZE = _STEPS_AT + _MAX_STEPS * _STEP.size, 32 << 10
_SIZE = _EXCEPTION_AT + _EXCEPTION_SIZE + (16 << 10)


class Buffer:
    """Nobody reads a Buffer until it is shared."""

    def __init__(self) -> None:
        self.fd: int | None = None
        self._memory: mmap.mmap | bytearray = bytearray(_SIZE)
        self._serials = itertools.count(1)
        self._numbers = {"": 0}
        self._naming = threading.RLock()
        self._open: list[Phase] = []

    def __del__(self, close: Callable[[int], None] = os.close) -> None:  # at exit, the module may be gone
        if self.fd is not None:
            close(self.fd)

    def share(self) -> str:
        """Moves the memory into a file, and returns a path that the caller must delete."""
        try:
            self.fd, path = _create_file("/dev/shm")  # a page that belongs to a disk can wait for it
        except OSError:
            self.fd, path = _create_file(None)
        self._memory = mmap.mmap(self.fd, _SIZE)
        return path

    def unshare(self) -> None:
        self._memory = bytearray(_SIZE)
        self._naming = threading.RLock()  # a fork may have caught it locked

    def add_step(self, step: int) -> None:
        serial, now = next(self._serials), time.time_ns()
        slot = 0 if serial == 1 else 1 + serial % (_MAX_STEPS - 1)
        _STEP.pack_into(self._memory, _STEPS_AT + slot * _STEP.size, serial, now, step, serial ^ now ^ step)

    def set_exception(self, kind: str, traceback: str) -> None:
        first_line = kind.encode()[:_NAME_SIZE] + b"\n"
        data = first_line + traceback.replace("\0", "").encode(errors="replace")[len(first_line) - _EXCEPTION_SIZE :]
        self._memory[_EXCEPTION_AT : _EXCEPTION_AT + len(data)] = data

    def phase(self, name: str) -> Phase:
        number = self._numbers.get(name)
        return Phase(self, self._add_name(name) if number is None else number)

    def _add_name(self, name: str) -> int:
        with self._naming:
            if len(self._numbers) >= _MAX_NAMES:
                name = "other"
            if name not in self._numbers:
                data = name.encode(errors="replace")[:_NAME_SIZE]
                at = _NAMES_AT + (len(self._numbers) - 1) * _NAME_SIZE
                self._memory[at : at + len(data)] = data
                self._numbers[name] = len(self._numbers)
            return self._numbers[name]

    def enter(self, phase: Phase) -> None:
        self._open.append(phase)
        self._memory[_PHASE_AT] = phase.number

    def leave(self, phase: Phase) -> None:
        # Generators and threads need not leave their phases in order.
        self._open.remove(phase)
        innermost = self._open[-1:]
        self._memory[_PHASE_AT] = innermost[0].number if innermost else 0


class Phase:
    __slots__ = ("_buffer", "number")

    def __init__(self, buffer: Buffer, number: int) -> None:
        self._buffer, self.number = buffer, number

    def __enter__(self) -> None:
        self._buffer.enter(self)

    def __exit__(self, *exception: object) -> None:
        self._buffer.leave(self)


def _create_file(directory: str | None) -> tuple[int, str]:
    with contextlib.ExitStack() as undo:
        fd, path = tempfile.mkstemp(prefix="gpuboard-declared-", dir=directory)
        undo.callback(os.close, fd)
        undo.callback(os.unlink, path)
        # Every page is written now, while a full file system is an error and not a SIGBUS.
        with open(fd, "wb", closefd=False) as file:
            file.write(bytes(_SIZE))
        undo.pop_all()
    return fd, path
