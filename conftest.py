"""Gives this checkout's runs its lists of known faults, and fits pytest to thousands of cases."""

import gc
from pathlib import Path

import pytest

KNOWN_FAULTS = Path(__file__).parent / "specs" / "known_faults"


def pytest_configure(config):
    config.addinivalue_line("tflite_known_faults", KNOWN_FAULTS)
    # xdist deals out a thousand cases at a time, and so all the slow ones to one worker.
    if getattr(config.option, "maxschedchunk", 0) is None:
        config.option.maxschedchunk = 64


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The cases live to the end, so the garbage collector need not go through them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
