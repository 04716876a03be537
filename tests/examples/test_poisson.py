"""The example `poisson`, against NumPy's direct solver and a plain loop of conjugate gradients."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SIDE, TOLERANCE = 12, 1e-10


def steps_to_converge(matrix: NDArray[np.float64], source: NDArray[np.float64]) -> int:
    residual, direction, steps = source, source, 0
    while residual @ residual > TOLERANCE**2 * (source @ source):
        image, square = matrix @ direction, residual @ residual
        residual = residual - square / (direction @ image) * image
        direction = residual + (residual @ residual) / square * direction
        steps += 1
    return steps


def test_both_matrices_reach_the_direct_solution_in_as_many_steps_as_a_plain_loop(tmp_path: Path) -> None:
    program, output = Path(os.environ["KERNELSMITH_EXAMPLES"]) / "poisson", tmp_path / "solution.npy"
    command = [str(program), "--device", os.environ["KERNELSMITH_DEVICE"], "--small", "--output", str(output)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("\ncheck: ") == 2

    line = 2 * np.eye(SIDE) - np.eye(SIDE, k=1) - np.eye(SIDE, k=-1)
    matrix = np.kron(line, np.eye(SIDE)) + np.kron(np.eye(SIDE), line)
    y, x = (np.indices((SIDE, SIDE)).reshape(2, -1) + 1) / (SIDE + 1)
    source = (2 * (x - x**3) + 6 * x * (y - y**2)) / (SIDE + 1) ** 2
    np.testing.assert_allclose(np.load(output), np.linalg.solve(matrix, source).reshape(SIDE, SIDE), rtol=0, atol=1e-11)
    assert re.findall(r"for (\d+) steps", done.stdout) == [str(steps_to_converge(matrix, source))] * 2
