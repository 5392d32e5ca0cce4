"""A job that trains, hangs and then dies. It shows its home and its secret wherever a real one might."""

import os
import sys
import time

import loading

for step in range(1, 1_000_000):
    print(f"step {step} loss {1 / step:.4f} data={os.getcwd()} {sys.argv[1]}", flush=True)
    time.sleep(0.05)
    if os.path.exists("hang"):
        break
loading.wait_for_lock("die")
loading.load(os.path.expanduser("~/data/shard-1.bin"), sys.argv[1])
