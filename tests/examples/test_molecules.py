"""The example `molecules`, against NumPy over all pairs of atoms."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

DENSITY, CUTOFF, SHELL = 0.8442, 2.5, 0.2


def test_the_energy_and_the_radial_distribution_are_those_of_the_saved_atoms(tmp_path: Path) -> None:
    program, output = Path(os.environ["KERNELSMITH_EXAMPLES"]) / "molecules", tmp_path / "positions.npy"
    command = [str(program), "--device", os.environ["KERNELSMITH_DEVICE"], "--small", "--output", str(output)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr

    positions = np.load(output)
    atoms = len(positions)
    side = (atoms / DENSITY) ** (1 / 3)
    offsets = positions[:, None] - positions
    distances = np.linalg.norm(offsets - side * np.round(offsets / side), axis=2)[~np.eye(atoms, dtype=bool)]
    near = distances[distances <= CUTOFF]
    [energy] = re.findall(r"potential energy: (\S+)", done.stdout)
    assert abs(float(energy) - 2 * (near**-12 - near**-6).sum() / atoms) < 1e-8

    middles, drawn = np.array(re.findall(r"^(\d\.\d\d)  (\S+)", done.stdout, re.MULTILINE), float).T
    edges = np.append(middles - SHELL / 2, middles[-1] + SHELL / 2)
    expected = np.histogram(distances, edges)[0] / atoms / (DENSITY * 4 / 3 * np.pi * np.diff(edges**3))
    assert len(drawn) == 11
    np.testing.assert_allclose(drawn, expected, atol=6e-4)
