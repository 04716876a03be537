"""The examples, the example package and the manual's programs. Each example checks itself against NumPy."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import terrain
from conftest import DEVICE, put, same
from scipy import ndimage

import kernelsmith as ks

FOLDER = Path(__file__).parent.parent
WITH_TORCH = [pytest.param(name, marks=pytest.mark.libraries, id=f"{name}_with_torch") for name in ["masks", "replay"]]


@pytest.mark.parametrize("name", ["add_one", "fdtd", "mahalanobis", *WITH_TORCH])
def test_an_example_runs(name):
    command = [sys.executable, FOLDER / "examples" / f"{name}.py", "--small", "--device", DEVICE]
    assert re.search(f"on {DEVICE}: .* NumPy's", subprocess.check_output(command, text=True, timeout=600))


@pytest.mark.cpu
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_programs_run(page):
    programs, names = re.findall(r"```python\n(.*?)```", (FOLDER.parent / page).read_text(), re.DOTALL), {}
    assert programs
    for program in programs:
        exec(program, names)  # noqa: S102


def test_an_authors_package_has_kernels_and_takes_arrays():
    height = np.float32(np.arange(20).reshape(4, 5) ** 2)
    slope = terrain.slope.on(ks.window(put(height), "valid"), 2)
    np.testing.assert_allclose(slope, np.hypot(*np.gradient(height, 2))[1:-1, 1:-1], rtol=1e-6)
    assert terrain.steepest(slope).item() == np.max(np.asarray(slope))
    assert terrain.slope((put(height, "f8"), "wrap"), 2).dtype == np.float64
    same(terrain.erode(put(height), 1, 0.25), height + ndimage.laplace(height, mode="nearest") / 4)
    same(terrain.flood(terrain.plain((1, 2), DEVICE), 3), np.float32([[3, 3]]))
    ground = put(height)
    same(terrain.flood(ground[::-1], 50, out=ground), np.maximum(50 - height[::-1], 0))
    with pytest.raises(TypeError, match="takes float32, and was given float64"):
        terrain.erode(put(height, "f8"), 1, 0.25)
    with pytest.raises(ValueError, match="rank 2"):
        terrain.erode(put([1], "f4"), 1, 0.25)
