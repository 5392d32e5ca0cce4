"""Saves a notebook, runs its cells in a real kernel, and prints the kernel's PID."""

import json
import sys

from jupyter_client.manager import KernelManager

cells = ["# A title", "import time\n\ndef décode():\n    time.sleep(600)", "décode()"]
with open("my train.ipynb", "w") as file:
    json.dump({"cells": [{"source": cell.splitlines(keepends=True)} for cell in cells]}, file)

kernel = KernelManager(transport="ipc")
kernel.start_kernel()
client = kernel.client()
client.start_channels()
client.wait_for_ready()
client.execute(cells[1])
client.execute(cells[2] + "  # not saved")
print(kernel.provisioner.pid, flush=True)
sys.stdin.readline()
kernel.shutdown_kernel(now=True)
