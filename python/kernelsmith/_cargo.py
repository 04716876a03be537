"""Builds one crate with the user's cargo, on the Kernelsmith sources that the package carries."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from . import _native

CRATE = "kernels"
SOURCE_FILE = "kernels.rs"

MANIFEST = f"""
[workspace]

[package]
name = "{CRATE}"
edition = "2024"

[lib]
crate-type = ["cdylib"]
path = "{SOURCE_FILE}"

[dependencies]
half = "2"
kernelsmith = {{ path = "../crates/runtime", features = ["python"] }}
kernelsmith-kernels = {{ path = "../crates/kernels", optional = true }}
num-complex = "0.4"
pyo3 = {{ version = "0.30", features = ["abi3-py310"] }}

[profile.release]
strip = true

# No time that matters is spent in these crates, and optimising them would slow the first build.
[profile.release.package]
libm.opt-level = 0
pulp.opt-level = 0
rustix.opt-level = 0
zerocopy.opt-level = 0
"""

NO_CARGO = (
    "`kernelsmith.compile` needs cargo, and there is none on PATH. Install Rust 1.95 or later from https://rustup.rs, "
    "and then start a new shell. The ready kernels need no Rust."
)


class Diagnostic(NamedTuple):
    """One of rustc's errors, and its line in the source file."""

    text: str
    line: int | None


class Refusal(Exception):
    def __init__(self, errors: list[Diagnostic], log: str) -> None:
        self.errors = errors
        self.log = log


class Progress:
    """One line on stderr that follows cargo. It appears only if more than the user's own crate must be built."""

    def __init__(self) -> None:
        self._steps = 0

    def follow(self, line: str) -> None:
        verb, _, rest = line.strip().partition(" ")
        if verb not in ("Updating", "Downloaded", "Compiling") or (rest.startswith(f"{CRATE} ") and not self._steps):
            return
        if not self._steps:
            print("kernelsmith: building its runtime, which takes a few minutes, once", file=sys.stderr)
        self._steps += 1
        status = f"[{self._steps}] {verb.lower()} {rest.partition(' ')[0]}"
        print(f"\r{status:<60}", end="", file=sys.stderr, flush=True)

    def end(self) -> None:
        if self._steps:
            print(file=sys.stderr, flush=True)


def settings() -> list[tuple[str, str]]:
    """The variables that change what cargo makes of a source."""
    return sorted(item for item in os.environ.items() if item[0].startswith(("RUSTFLAGS", "CARGO_PROFILE_RELEASE_")))


def _line_in_source(span: dict[str, Any] | None) -> int | None:
    """An error inside a macro is put down to the place where that macro is used."""
    while span is not None and span["file_name"] != SOURCE_FILE:
        span = span["expansion"] and span["expansion"]["span"]
    return None if span is None else span["line_start"]


def _prepare(folder: Path, source: str) -> Path:
    crates, project = folder / "crates", folder / "project"
    if not crates.exists():
        with tarfile.open(fileobj=io.BytesIO(_native.sources())) as archive:
            archive.extractall(folder / "unpacking", filter="data")
        (folder / "unpacking").rename(crates)
    project.mkdir(exist_ok=True)
    shutil.copyfile(crates / "Cargo.lock", project / "Cargo.lock")
    (project / "Cargo.toml").write_text(MANIFEST, encoding="utf-8")
    (project / SOURCE_FILE).write_text(source, encoding="utf-8")
    return project


def build(folder: Path, source: str, key: str) -> Path:
    """Gives the library, which the next build overwrites. Nothing else may use the folder meanwhile."""
    cargo = shutil.which("cargo")
    if cargo is None:
        raise RuntimeError(NO_CARGO)
    # Cargo goes by the times of files, which may be too coarse to tell two sources apart. It also heeds this variable.
    project = _prepare(folder, source + 'const _: &str = env!("KERNELSMITH_SOURCE_KEY");\n')
    target = folder / "target"
    command = [cargo, "rustc", "--release", "--target-dir", str(target), "--message-format=json", "--color=never"]
    if "kernelsmith_kernels" in source:
        command.append("--features=kernelsmith-kernels")
    if sys.platform == "darwin":
        command += ["--", "-C", "link-arg=-Wl,-undefined,dynamic_lookup"]
    # The stable ABI needs no interpreter, so every Python on the machine shares the build.
    environment = os.environ | {
        "PYO3_BUILD_EXTENSION_MODULE": "1",
        "PYO3_NO_PYTHON": "1",
        "KERNELSMITH_SOURCE_KEY": key,
    }

    library, errors, log, progress = None, [], [], Progress()
    with subprocess.Popen(
        command,
        cwd=project,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                if not line.startswith("{"):
                    log.append(line)
                    progress.follow(line)
                    continue
                match json.loads(line):
                    case {"reason": "compiler-artifact", "target": {"kind": ["cdylib"]}, "filenames": [file, *_]}:
                        library = Path(file)
                    case {"reason": "compiler-message", "message": {"level": "error", "spans": spans} as message}:
                        primary = next((span for span in spans if span["is_primary"]), None)
                        errors.append(Diagnostic(message["rendered"], _line_in_source(primary)))
        except BaseException:
            process.kill()
            raise
        finally:
            progress.end()
    if process.returncode != 0 or library is None:
        raise Refusal(errors, "".join(log[-30:]))
    return library
