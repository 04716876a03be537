"""The example programs, given files, against NumPy. They run on the device that KERNELSMITH_DEVICE names."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(os.environ["KERNELSMITH_EXAMPLES"])
DEVICE = os.environ["KERNELSMITH_DEVICE"]
# This starts a program on several ranks, such as `mpiexec -n 3`.
LAUNCHER = os.environ.get("KERNELSMITH_LAUNCHER", "").split()

ORDERS = {
    "c": lambda a: a,
    "fortran": lambda a: np.array(a, order="F"),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path):
    """Runs a program on arrays, and gives its output, or its message if it must be refused."""

    def run(program, *options, refused=False, save_archive=np.savez, **files):
        output = tmp_path / "out"
        command = [*LAUNCHER, PROGRAMS / program, "--device", DEVICE, "--output", output, *options]
        for name, value in files.items():
            path = tmp_path / name
            with path.open("wb") as file:
                if isinstance(value, dict):
                    save_archive(file, **value)
                elif isinstance(value, bytes):
                    file.write(value)
                else:
                    np.save(file, value)
            command += ["--" + name.replace("_", "-"), path]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == int(refused), done.stderr
        if refused:
            assert {path.name for path in tmp_path.iterdir()} == set(files)
            return done.stderr
        return np.load(output)

    return run


def assert_identical(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0, 2), (37, 131), (2, 1, 3, 1, 2, 1, 2)])
def test_add_one(run, rng, shape, order):
    a = np.asarray(rng.normal(size=shape))
    assert_identical(run("add_one", input=ORDERS[order](a)), a + 1)


def test_add_one_refuses_bad_files(run):
    assert "<f4" in run("add_one", refused=True, input=np.zeros(3, np.float32))
    assert "not a .npy file" in run("add_one", refused=True, input=b"1,2,3\n")
    header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (%d,), }\n"
    for length in [5, 10**15]:
        text = header % length
        truncated = b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + bytes(8)
        assert "input" in run("add_one", refused=True, input=truncated)


def transitions(rng, rows, frame, actions):
    return {
        "obs": rng.integers(0, 256, (rows, *frame), dtype=np.uint8),
        "next_obs": rng.integers(0, 256, (rows, *frame), dtype=np.uint8),
        "action": rng.random((rows, actions), dtype=np.float32),
        "reward": rng.random(rows, dtype=np.float32),
        "done": rng.random(rows) < 0.5,
    }


@pytest.mark.parametrize(
    ("order", "save"), [("c", np.savez), ("fortran", np.savez_compressed), ("big-endian", np.savez)]
)
@pytest.mark.parametrize(
    ("rows", "frame", "actions", "batch"),
    [
        (1, (1, 1, 1), 1, 1),
        (9, (4, 84, 84), 6, 12),
        (50, (3, 5, 7), 3, 333),
        (4, (2, 3, 4), 0, 5),
        (0, (2, 3, 4), 2, 0),
    ],
)
def test_replay(run, rng, rows, frame, actions, batch, order, save):
    storage, indices = transitions(rng, rows, frame, actions), rng.integers(0, max(rows, 1), batch)
    stored = {name: ORDERS[order](field) for name, field in storage.items()}
    found = run("replay", save_archive=save, storage=stored, indices=ORDERS[order](indices))
    assert sorted(found.files) == sorted(storage)
    for name, field in storage.items():
        assert_identical(found[name], field[indices])


def test_replay_refuses_bad_files(run, rng):
    storage, indices = transitions(rng, 4, (1, 2, 2), 2), np.array([0, 1])

    def message(storage=storage, indices=indices):
        return run("replay", refused=True, storage=storage, indices=indices)

    assert "index 4 is out of range" in message(indices=np.array([0, 4, 5]))
    assert "index -1 is out of range" in message(indices=np.array([0, -1]))
    assert "<i4" in message(indices=indices.astype(np.int32))
    assert "[1, 2]" in message(indices=indices[None])
    assert "`reward`" in message(storage | {"reward": np.zeros(4)})
    assert "`done` has shape [3]" in message(storage | {"done": np.zeros(3, bool)})
    assert "`action`" in message({name: field for name, field in storage.items() if name != "action"})


def wave(u, steps, skip_first):
    previous = np.zeros_like(u)
    for _ in range(steps):
        around = np.pad(u, 1)
        above, left = around[:-2, 1:-1].copy(), around[1:-1, :-2].copy()
        if skip_first:
            above[:2], left[:, :2] = 0, 0
        u, previous = (around[2:, 1:-1] + above + around[1:-1, 2:] + left) / 2 - previous, u
    return u


@pytest.mark.parametrize("edges", ["symmetric", "skip-first"])
@pytest.mark.parametrize(("dtype", "order"), [(np.float32, "c"), (np.float64, "fortran"), (np.float32, "big-endian")])
@pytest.mark.parametrize(
    ("shape", "steps"), [((0, 4), 2), ((1, 1), 3), ((1, 9), 4), ((7, 1), 1), ((5, 3), 0), ((131, 67), 21)]
)
def test_fdtd(run, rng, shape, steps, dtype, order, edges):
    grid = rng.normal(size=shape).astype(dtype)
    found = run("fdtd", "--steps", str(steps), "--edges", edges, input=ORDERS[order](grid))
    assert_identical(found, wave(grid, steps, edges == "skip-first"))


def test_fdtd_refuses_bad_files(run):
    assert "<i8" in run("fdtd", "--steps", "1", refused=True, input=np.zeros((2, 2), np.int64))
    assert "[2, 2, 2]" in run("fdtd", "--steps", "1", refused=True, input=np.zeros((2, 2, 2)))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("m", "n", "d"), [(1, 1, 1), (0, 3, 2), (3, 0, 2), (2, 3, 0), (7, 131, 5), (105, 40, 33)])
def test_mahalanobis(run, rng, m, n, d, order):
    x, y, mixing = rng.normal(size=(m, d)), rng.normal(size=(n, d)), rng.normal(size=(d, d + 3))
    matrix, gap = np.linalg.inv(mixing @ mixing.T), x[:, None] - y
    stored = ORDERS[order]
    found = run("mahalanobis", queries=stored(x), points=stored(y), inverse_covariance=stored(matrix))
    np.testing.assert_allclose(found, np.sqrt(((gap @ matrix) * gap).sum(2)), rtol=1e-11, strict=True)


def test_mahalanobis_keeps_the_digits_of_close_points(run, rng):
    x, mixing = 1000 + rng.normal(size=(3, 8)), rng.normal(size=(8, 20))
    y, matrix = np.concatenate([x, x + 1e-4]), np.linalg.inv(mixing @ mixing.T)
    found, gap = run("mahalanobis", queries=x, points=y, inverse_covariance=matrix), y[3:] - x
    assert_identical(found.diagonal(), np.zeros(3))
    np.testing.assert_allclose(found.diagonal(3), np.sqrt(((gap @ matrix) * gap).sum(1)), rtol=1e-7)


def test_mahalanobis_keeps_the_digits_of_points_with_a_large_offset(run, rng):
    x, y = (rng.integers(0, 50, (rows, 3)) + np.array([1.7e15, -4e12, 0]) for rows in (4, 200))
    y[0], y[4] = np.nan, 1e100
    mixing = rng.normal(size=(3, 9))
    matrix, gap = np.linalg.inv(mixing @ mixing.T), x[:, None] - y
    found = run("mahalanobis", queries=x, points=y, inverse_covariance=matrix)
    np.testing.assert_allclose(found, np.sqrt(((gap @ matrix) * gap).sum(2)), rtol=1e-12)


def test_mahalanobis_refuses_bad_files(run):
    good = {"queries": np.ones((2, 2)), "points": np.ones((3, 2)), "inverse_covariance": np.eye(2)}
    for matrix in [[[1.0, 2.0], [2.0, 1.0]], [[1.0, 0.0], [0.0, 0.0]], [[np.nan, 0.0], [0.0, 1.0]]]:
        assert "not positive definite" in run("mahalanobis", refused=True, **good | {"inverse_covariance": matrix})
    assert "[3, 3]" in run("mahalanobis", refused=True, **good | {"inverse_covariance": np.eye(3)})
    assert "[3, 5]" in run("mahalanobis", refused=True, **good | {"points": np.ones((3, 5))})
    assert "<f4" in run("mahalanobis", refused=True, **good | {"queries": np.ones((2, 2), np.float32)})


@pytest.mark.parametrize("storage", ["dense", "packed", "sparse"])
@pytest.mark.parametrize(
    ("shape", "count", "density", "order"),
    [
        ((1, 1, 1), 1, 1.0, "c"),
        ((2, 3, 5), 0, 0.5, "c"),
        ((0, 2, 2), 0, 0.5, "c"),
        ((2, 4, 4), 9, 0.0, "big-endian"),
        ((3, 7, 9), 301, 0.5, "fortran"),
        ((2, 20, 20), 50, 0.02, "c"),
    ],
)
def test_masks(run, rng, shape, count, density, order, storage):
    masks = rng.random(shape + shape[1:]) < density
    positions = rng.integers(0, np.maximum(shape, 1), (count, 3))
    found = run("masks", "--storage", storage, masks=ORDERS[order](masks), positions=ORDERS[order](positions))
    assert_identical(found, masks[tuple(positions.T)])


@pytest.mark.parametrize("storage", ["dense", "packed", "sparse"])
def test_masks_refuses_bad_files(run, storage):
    masks = np.ones((2, 3, 4, 3, 4), bool)

    def message(positions, masks=masks):
        return run("masks", "--storage", storage, refused=True, masks=masks, positions=np.array(positions))

    assert "index 3 is out of range for axis 1" in message([[0, 0, 0], [0, 3, 0]])
    assert "index -2 is out of range for axis 2" in message([[1, 0, -2]])
    assert "[1, 2]" in message([[0, 0]])
    assert "[2, 3, 4, 3, 3]" in message([[0, 0, 0]], masks[..., :3])
    assert "|u1" in message([[0, 0, 0]], masks.astype(np.uint8))


@pytest.mark.parametrize("program", ["add_one", "replay", "fdtd", "mahalanobis", "masks", "nearest", "tour"])
def test_with_no_files_a_program_checks_itself(program, tmp_path):
    options = ["--cuda-dir", tmp_path] if program == "tour" else []
    command = [PROGRAMS / program, "--device", DEVICE, "--small", *options]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.startswith(f"device: {DEVICE}")
    assert printed.count("equal to the host reference") == (5 if options else 1)
    assert len(list(tmp_path.glob("*.cu"))) == (5 if options else 0)


def nearest(queries, points, k):
    return ((queries[:, None] - points) ** 2).sum(2).argsort(axis=1, kind="stable")[:, :k]


@pytest.mark.parametrize(
    ("m", "n", "d", "k", "order"),
    [(7, 131, 5, 4, order) for order in ORDERS]
    + [(0, 3, 2, 1, "c"), (2, 3, 0, 3, "c"), (3, 5, 2, 0, "c"), (3, 70, 4, 70, "c")],
)
def test_nearest(run, rng, m, n, d, k, order):
    # Small whole numbers far from the origin: many ties, and no digits to spare for the expanded form.
    queries, points = (rng.integers(0, 4, (rows, d)) + 1e9 for rows in (m, n))
    found = run("nearest", "--k", str(k), queries=ORDERS[order](queries), points=ORDERS[order](points))
    assert_identical(found, nearest(queries, points, k))


def test_nearest_refuses_bad_files(run):
    def message(queries, points):
        return run("nearest", "--k", "3", refused=True, queries=queries, points=points)

    assert "only 2 points" in message(np.zeros((0, 4)), np.zeros((2, 4)))
    assert "[1, 4] and [5, 3]" in message(np.zeros((1, 4)), np.zeros((5, 3)))
    assert "[4]" in message(np.zeros(4), np.zeros((5, 4)))
    assert "<f4" in message(np.zeros((1, 4)), np.zeros((5, 4), np.float32))


def test_wave_tank_rings_at_the_paddles_frequency(tmp_path):
    picture, trace = tmp_path / "wave.png", tmp_path / "trace.npy"
    options = ["--small", "--seconds", "5", "--time-step", "0.02", "--output", picture, "--trace", trace]
    printed = subprocess.run([PROGRAMS / "wave_tank", "--device", DEVICE, *options], capture_output=True, check=True)
    assert b"equal to the host reference" in printed.stdout
    assert picture.read_bytes().startswith(b"\x89PNG")
    spectrum = abs(np.fft.rfft(np.load(trace), 4096))
    assert np.fft.rfftfreq(4096, 0.02)[spectrum.argmax()] == pytest.approx(0.3 / 0.08, rel=0.02)


def test_wave_tank_refuses_a_bad_time_step(run):
    assert "--time-step 0.0024 is unstable: the CFL" in run("wave_tank", "--time-step", "0.0024", refused=True)
    assert "must be positive" in run("wave_tank", "--time-step", "nan", refused=True)
    assert "--seconds -1" in run("wave_tank", "--seconds", "-1", refused=True)


@pytest.mark.parametrize("program", ["prioritized_replay", "snake"])
def test_a_training_loop_checks_itself_and_equals_the_cpus(program):
    def results(device):
        command = [PROGRAMS / program, "--device", device, "--small"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert printed.startswith(f"device: {device}")
        return printed.splitlines()[-2:]

    figures, verdict = results(DEVICE)
    assert verdict.startswith("check: passed")
    assert figures == results("cpu")[0]


@pytest.mark.parametrize(("shape", "heads"), [((3, 17, 24), 4), ((1, 1, 5), 1), ((0, 4, 6), 2), ((2, 0, 6), 2)])
def test_attention(run, rng, shape, heads):
    sequences, tokens, width = shape
    x = rng.normal(size=shape).astype(np.float32)
    weights = (rng.normal(size=(4, width, width)) / np.sqrt(width)).astype(np.float32)
    split = (sequences, tokens, heads, width // heads)
    queries, keys, values = ((x.astype(float) @ matrix).reshape(split) for matrix in weights[:3])
    shares = np.exp(np.einsum("bqhd,bkhd->bhqk", queries, keys) / np.sqrt(width // heads))
    mixed = np.einsum("bhqk,bkhd->bqhd", shares / shares.sum(3, keepdims=True), values)
    found = run("attention", "--heads", str(heads), input=x, weights=weights)
    assert (found.shape, found.dtype) == (shape, np.float32)
    np.testing.assert_allclose(found, mixed.reshape(shape) @ weights[3], atol=1e-5)


def test_attention_checks_itself():
    command = [PROGRAMS / "attention", "--device", DEVICE, "--small"]
    assert "\ncheck: " in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_attention_refuses_shapes_that_do_not_fit(run):
    x, weights = np.zeros((1, 2, 6), np.float32), np.zeros((4, 6, 6), np.float32)
    assert "among 4 heads" in run("attention", "--heads", "4", refused=True, input=x, weights=weights)
    assert "three axes" in run("attention", refused=True, input=x[0], weights=weights)
    assert "[3, 6, 6]" in run("attention", refused=True, input=x, weights=weights[1:])
