"""The example programs, given damaged or oversized files while their memory is limited."""

import io
import os
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(os.environ["KERNELSMITH_EXAMPLES"])
MEMORY_LIMIT = 2 * 10**9


def header(shape, dtype="<f8"):
    text = io.BytesIO()
    np.lib.format.write_array_header_1_0(text, {"descr": dtype, "fortran_order": False, "shape": shape})
    return text.getvalue()


def nested_dtype(depth):
    return [("a", nested_dtype(depth - 1))] if depth else "<f8"


def run(program, *options):
    # Files are read on the host whatever the device, and a CUDA driver needs more address space than the limit.
    return subprocess.run(
        [PROGRAMS / program, "--device", "cpu", *options],
        capture_output=True,
        check=False,
        env=os.environ | {"RAYON_NUM_THREADS": "2"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT)),
    )


def refusal(folder, program, *options):
    done = run(program, "--output", folder / "out", *options)
    assert done.returncode == 1, done.stderr
    assert not (folder / "out").exists()
    return done.stderr.decode()


@pytest.mark.parametrize("program", ["add_one", "fdtd", "nearest"])
@pytest.mark.parametrize(
    ("start", "data_bytes", "cause"),
    [
        (header((20_000, 20_000)), 3_200_000_000, "out of memory"),
        (header((20_000, 20_000)), 400_000_000, "truncated"),
        (header((0, 2**62)), 0, "too large"),
        (header((1, 1), nested_dtype(30)), 8, "structured"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", 0, "header claims"),
    ],
    ids=["large", "truncated", "zero-by-huge", "nested", "long-header"],
)
def test_a_bad_file_gets_an_error_that_names_the_cause(tmp_path, program, start, data_bytes, cause):
    path = tmp_path / "input.npy"
    path.write_bytes(start)
    # This makes a sparse file, which takes no room on the disk.
    os.truncate(path, len(start) + data_bytes)
    options = ["--queries", path, "--points", path] if program == "nearest" else ["--input", path]
    assert cause in refusal(tmp_path, program, *options)


@pytest.mark.parametrize(
    ("member", "cause"),
    [(header((10**9, 4, 84, 84), "|u1"), "truncated"), (header((1,), nested_dtype(30)), "structured")],
    ids=["truncated", "nested"],
)
def test_a_bad_member_of_an_archive_is_named(tmp_path, member, cause):
    storage, indices = tmp_path / "storage.npz", tmp_path / "indices.npy"
    with zipfile.ZipFile(storage, "w") as archive:
        archive.writestr("obs.npy", member + bytes(64))
    np.save(indices, [0])
    message = refusal(tmp_path, "replay", "--storage", storage, "--indices", indices)
    assert "`obs`" in message
    assert cause in message


def test_a_result_that_cannot_fit_is_refused_at_once(tmp_path):
    queries, points = tmp_path / "queries.npy", tmp_path / "points.npy"
    queries.write_bytes(header((2**36, 0)))
    points.write_bytes(header((1, 0)))
    assert "out of memory" in refusal(tmp_path, "nearest", "--queries", queries, "--points", points, "--k", "1")


@pytest.mark.parametrize(("program", "options", "expected"), [("add_one", [], 3.0), ("fdtd", ["--steps", "0"], 2.0)])
def test_the_output_can_be_a_pipe(tmp_path, program, options, expected):
    np.save(tmp_path / "input.npy", [[2.0]])
    done = run(program, "--input", tmp_path / "input.npy", "--output", "/dev/stdout", *options)
    assert np.load(io.BytesIO(done.stdout)).tolist() == [[expected]]
