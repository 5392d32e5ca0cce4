"""A program that records itself, dies in its with block, and prints its report in every form."""

import json
import os
import sys
import time

import loading

import gpuboard

try:
    with gpuboard.GpuMonitor(os.path.expanduser("~/runs/python"), interval_seconds=0.1) as monitor:
        for step in range(20):
            with monitor.phase("training"):
                time.sleep(0.05)
            monitor.step(step)
        loading.load(os.path.expanduser("~/data/shard-1.bin"), sys.argv[1])
except PermissionError:
    report = monitor.report()
    print(json.dumps(dict(report)), report, report._repr_html_())
