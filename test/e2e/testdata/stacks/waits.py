"""Stays in the function that its argument names, until there is a file of that name."""

import os
import sys
import time


def early():
    while not os.path.exists("early"):
        time.sleep(0.1)


def first():
    while not os.path.exists("first"):
        time.sleep(0.1)


def second():
    while not os.path.exists("second"):
        time.sleep(0.1)


print(flush=True)
globals()[sys.argv[1]]()
