"""A library that is installed under the user's home, outside the working directory."""

import os
import time


def wait_for_lock(name: str) -> None:
    while not os.path.exists(name):
        time.sleep(0.1)


def load(path: str, token: str) -> None:
    raise PermissionError(f"{os.environ['USER']} may not read {path} with {token}")
