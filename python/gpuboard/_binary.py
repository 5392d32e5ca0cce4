"""Finds the gpuboard command that was installed with this package."""

from __future__ import annotations

import functools
import shutil
from importlib import metadata
from pathlib import Path

_SITE = Path(__file__).parent.parent


def find_distribution() -> metadata.Distribution | None:
    """Returns the one that holds these very files, or None in a source tree."""
    return next(iter(metadata.distributions(name="gpuboard", path=[str(_SITE)])), None)


@functools.lru_cache(maxsize=None)
def find_binary() -> str:
    """Does not rely on the PATH, which lacks an environment that was not activated."""
    candidates = []
    if distribution := find_distribution():
        candidates.append(_SITE / "bin" / "gpuboard")  # pip install --target moves it there, and records another path
        candidates += [_SITE / file for file in distribution.files or [] if file.stem == "gpuboard"]
    found = next((str(path) for path in candidates if path.is_file()), None) or shutil.which("gpuboard")
    if found is None:
        raise FileNotFoundError("the gpuboard command is missing; install the gpuboard package again")
    return found
