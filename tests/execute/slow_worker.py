"""Loaded as a plug-in, it holds up every thread of a worker, as a slow import does."""

import ctypes

from shmemtest.execute.image import Image

fill = Image.fill


def slow_fill(image):
    fill(image)
    ctypes.PyDLL(None).sleep(11)  # which keeps the GIL


Image.fill = slow_fill
