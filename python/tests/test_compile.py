"""Building kernels from text, and the cache of what has been built."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import same, script

import kernelsmith as ks

pytestmark = pytest.mark.cpu


def test_errors_point_at_the_users_own_lines():
    source = """
        #[elementwise]
        fn fine(x: f32) -> f32 { x }

        #[elementwise]
        fn broken(x: f32) -> f32 { x + undefined }
    """
    with pytest.raises(ks.CompileError) as raised:
        ks.compile(source)
    line = next(number for number, text in enumerate(Path(__file__).read_text().splitlines(), 1) if "fn broken" in text)
    message = str(raised.value)
    assert raised.value.lines == [6] and "kernels.rs:6:40" in message and "x + undefined" in message
    assert f'File "{__file__}", line {line}' in message and "pymodule" not in message


def test_a_file_may_have_a_byte_order_mark_and_windows_line_ends(tmp_path):
    file = tmp_path / "my kernels.rs"
    file.write_bytes("\ufeff// é\r\n#[elementwise]\r\nfn f(x: f32) -> f32 { x + }\r\n".encode())
    with pytest.raises(ks.CompileError, match='my kernels.rs", line 3') as raised:
        ks.compile(file)
    assert raised.value.lines == [3]


def test_instances_are_names_and_a_path_is_no_text():
    with pytest.raises(ValueError, match="instances"):
        ks.compile("", instances=["f); evil("])
    with pytest.raises(ValueError, match="pathlib"):
        ks.compile("kernels.rs")


def test_the_library_and_modules_can_be_used():
    source = """
        use kernelsmith_kernels::random::{self, Key};
        mod inner {
            #[kernelsmith::elementwise]
            pub fn draw(key: super::Key, index: usize) -> f64 {
                super::random::uniform(super::random::split(key, 0), index)
            }
        }
    """
    same(
        ks.compile(source, instances=["inner::draw"]).draw((7, 0), ks.positions(5)),
        np.asarray(ks.Random(7).uniform(size=5)),
    )


def test_processes_share_one_build_and_a_damaged_one_is_a_miss(k):
    text = f"""
        fresh = ks.compile("#[elementwise] fn f(x: u8) -> u8 {{ x + 1 }} // {uuid.uuid4()}")
        print(fresh.f(1).item(), [line.split()[-1] for line in open("/proc/self/maps") if "/modules/" in line])
    """
    with ThreadPoolExecutor() as pool:
        (first,) = set(pool.map(script, [text] * 3))
    assert first.startswith("2 ")
    # A cached module needs no cargo.
    assert script(text, PATH="").startswith("2 ")

    newest = max((Path(name) for name in eval(first[2:])), key=lambda file: file.stat().st_mtime)
    newest.write_bytes(newest.read_bytes()[:5000])
    assert script(text).startswith("2 ")


def test_with_no_cargo_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RuntimeError, match="rustup.rs"):
        ks.compile("#[elementwise] fn never_built(x: u8) -> u8 { x }")
