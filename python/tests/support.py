"""Runs real programs on the stand-in driver. TestPythonPackage in cmd/gpuboard sets that up."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from pathlib import Path
from typing import Any, Callable, TypeVar

TESTS = Path(__file__).resolve().parent
PATIENCE_SECONDS = 120
PRELUDE = "import os, sys, time, gpuboard; from support import until, recorders, set_gpus\n"

T = TypeVar("T")

needs_stacks = unittest.skipIf(sys.version_info < (3, 10), "stacks are read from Python 3.10 on")


def until(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never came true")
        time.sleep(0.1)
    return result


def set_gpus(*lines: str) -> None:
    with open(os.environ["STANDIN"], "a") as script:
        script.write("".join(f"{line}\n" for line in lines))


def recorders() -> list[int]:
    """Returns the gpuboard processes that serve this one."""
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
            if parent == os.getpid() and b"__python\0serve" in (process / "cmdline").read_bytes():
                pids.append(int(process.name))
    return pids


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Machine(unittest.TestCase):
    """Gives each test a directory to work in, with a driver of its own."""

    def setUp(self) -> None:
        self.dir = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.dir)
        self.addCleanup(until, lambda: not self.kill_leftovers())
        self.binary = os.environ["GPUBOARD_TEST_BINARY"]
        self.env = {
            **os.environ,
            "STANDIN": shutil.copy(os.environ["STANDIN"], str(self.dir)),
            "GPUBOARD_STATE_DIR": str(self.dir / "state"),
            "PATH": os.pathsep.join([os.path.dirname(self.binary), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(TESTS.parent), str(TESTS)]),
            "PYTHONWARNINGS": "error",
            "PYTHONUNBUFFERED": "1",
        }

    def start(self, source: str, *wrapper: str, **env: str) -> subprocess.Popen[str]:
        """Starts train.py, whose second line is the first of the source."""
        script, text = self.dir / "train.py", PRELUDE + textwrap.dedent(source).lstrip("\n")
        if not script.exists() or script.read_text() != text:  # another rank may be reading it
            script.write_text(text)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [*wrapper, sys.executable, script.name],
            cwd=self.dir,
            env={**self.env, **env},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(self.kill, process)
        return process

    def kill(self, process: subprocess.Popen[str]) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with process:
            pass

    def kill_leftovers(self) -> bool:
        """Reports whether the test had any. A recorder outlasts its program, and may still write here."""
        found, mark = False, f"GPUBOARD_STATE_DIR={self.dir / 'state'}".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    os.kill(int(process.name), signal.SIGKILL)
                    found = True
        return found

    def finish(self, process: subprocess.Popen[str], status: int = 0) -> tuple[str, str]:
        """Returns what the program has printed, once all that holds its stderr has ended."""
        stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual(process.returncode, status, stderr)
        return stdout, stderr

    def succeed(self, source: str, *wrapper: str, **env: str) -> str:
        """Runs a program that must print no warning, and returns its output."""
        stdout, stderr = self.finish(self.start(source, *wrapper, **env))
        self.assertEqual(stderr, "")
        return stdout

    def line(self, process: subprocess.Popen[str]) -> str:
        assert process.stdout and process.stderr
        return process.stdout.readline().strip() or self.fail(process.stderr.read())

    def gpuboard(self, *arguments: str) -> str:
        return subprocess.check_output([self.binary, *arguments], cwd=self.dir, env=self.env, text=True)

    def runs(self, logdir: str = "logs") -> Any:
        return json.loads(self.gpuboard("report", logdir, "--json"))["runs"]

    def only_run(self, logdir: str = "logs") -> Any:
        runs = self.runs(logdir)
        self.assertEqual(len(runs), 1, [run["name"] for run in runs])
        return runs[0]

    def assert_steps(self, run: Any, first: int, last: int) -> None:
        self.assertEqual([run["steps"][key] for key in ("source", "first", "last")], ["program", first, last])
