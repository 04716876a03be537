"""The tests run on the device that KERNELSMITH_DEVICE names. Those marked for one kind of device are left out on the other."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import kernelsmith as ks

DEVICE = {"cuda": "cuda:0"}.get(name := os.environ.get("KERNELSMITH_DEVICE", "cpu"), name)
# The simulator cannot run the CUDA runtime, on which PyTorch, JAX and CuPy are built.
IS_SIMULATED = DEVICE != "cpu" and "simulated" in ks.doctor()
MARKS = {
    "cpu": DEVICE == "cpu",
    "gpu": DEVICE != "cpu",
    "simulator": IS_SIMULATED,
    "libraries": not IS_SIMULATED,
    "card": DEVICE != "cpu" and not IS_SIMULATED,
}
# A shell starts a background job with this signal ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

SOURCE = Path(__file__).with_name("kernels.rs")
OTHER_SOURCE = "#[elementwise] fn halve(x: f64) -> f64 { x / 2.0 }"
INSTANCES = [f"same<{name}>" for name in ["bool", "u8", "i32", "usize", "f32", "f64", "Half", "Brain", "Wave"]]


def pytest_configure(config):
    for mark in MARKS:
        config.addinivalue_line("markers", mark)


def pytest_collection_modifyitems(config, items):
    unsuited = [item for item in items if any(not MARKS.get(mark.name, True) for mark in item.iter_markers())]
    config.hook.pytest_deselected(items=unsuited)
    items[:] = [item for item in items if item not in unsuited]


@pytest.fixture(scope="session")
def k():
    return ks.compile(SOURCE, instances=INSTANCES)


@pytest.fixture(scope="session")
def other():
    """A second module, with a runtime of its own."""
    return ks.compile(OTHER_SOURCE)


def put(values, dtype=None):
    """A copy on the tests' device. On the CPU it is NumPy's own array, so that it has to be imported."""
    values = np.array(values, dtype)
    return values if DEVICE == "cpu" else ks.asarray(values, device=DEVICE)


def same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


def script(text, **environment):
    """Runs Python in a new process, in which `k` is the shared module, and gives what it prints."""
    start = f"import pathlib, numpy as np, kernelsmith as ks\nDEVICE = {DEVICE!r}\n"
    start += f"k = ks.compile(pathlib.Path({str(SOURCE)!r}), instances={INSTANCES})\n"
    environment = {name: value for name, value in (os.environ | environment).items() if value is not None}
    command = [sys.executable, "-c", start + textwrap.dedent(text)]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()
