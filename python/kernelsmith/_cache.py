"""Keeps built modules on disk, where any number of processes may share them.

Each version of the package has a folder. A module's file is named after its source's key and its own checksum, so one
that is damaged is a miss, which only costs a build.
"""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from . import _native

# Each takes a few megabytes. Those that were used longest ago go first.
MOST_MODULES = 100
# Another version's folder goes once none of its modules has been used for this many seconds.
UNUSED_FOR = 30 * 24 * 3600


def _checksum(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def _is_ours(file: Path) -> bool:
    """A module is code that will run, so nobody else may have written it."""
    status = file.stat()
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


class Cache:
    def __init__(self) -> None:
        root = _native.cache_folder()
        if root is None:
            raise OSError("there is no folder for built kernels; name one in KERNELSMITH_CACHE_DIR")
        self.folder = root.absolute() / "python" / _native.SOURCES_DIGEST
        self._modules = self.folder / "modules"

    def find(self, key: str) -> Path | None:
        for file in self._modules.glob(f"{key}-*"):
            with suppress(OSError):
                if _is_ours(file) and file.stem == f"{key}-{_checksum(file.read_bytes())}":
                    # A cache that is read-only still serves.
                    with suppress(OSError):
                        os.utime(file)
                        os.utime(self.folder)
                    return file
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Builds share one crate and its dependencies, so they take turns."""
        # This import takes longer than finding a module does.
        from filelock import FileLock, Timeout

        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._modules.mkdir(exist_ok=True)
        except OSError as error:
            error.strerror = f"{error.strerror}; set KERNELSMITH_CACHE_DIR to a folder for built kernels"
            raise
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=10)
        except Timeout:
            print("kernelsmith: waiting for another process's build", file=sys.stderr, flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def keep(self, key: str, library: Path) -> Path:
        """Call this under the lock."""
        contents, partial = library.read_bytes(), self.folder / "partial"
        partial.write_bytes(contents)
        partial.chmod(0o755)
        kept = partial.replace(self._modules / f"{key}-{_checksum(contents)}{EXTENSION_SUFFIXES[-1]}")
        # Another process may be clearing the same files, or on Windows using them.
        with suppress(OSError):
            for old in sorted(self._modules.iterdir(), key=os.path.getmtime)[:-MOST_MODULES]:
                old.unlink()
            for version in self.folder.parent.glob("[0-9a-f]" * len(self.folder.name)):
                if time.time() - version.stat().st_mtime > UNUSED_FOR:
                    shutil.rmtree(version)
        return kept
