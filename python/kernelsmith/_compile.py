"""Turns Rust text into a module of kernels."""

import hashlib
import linecache
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import FrameType

from . import _lazy
from ._cache import Cache
from ._cargo import CRATE, SOURCE_FILE, Diagnostic, Refusal, build, settings
from ._types import Kernel, Kernels

INSTANCE = re.compile(r"\w+(::\w+)*(<\w+(, *\w+)*>)?")

# This goes after the user's text, so that every line keeps its number.
ENDING = """

#[allow(unused_imports)]
use ::kernelsmith::prelude::*;

#[::pyo3::pymodule(name = "{crate}")]
fn __module(module: &::pyo3::Bound<'_, ::pyo3::types::PyModule>) -> ::pyo3::PyResult<()> {{
    ::kernelsmith::python::library::add_classes(module)?;
    ::kernelsmith::__private::export_file!(module, "{file}", {instances})
}}
"""

_loaded: dict[str, Kernels] = {}


class CompileError(Exception):
    """rustc has refused the source, or cargo could not build it.

    `lines` has the line of each of rustc's errors, counting the source's first line as 1.
    """

    def __init__(self, message: str, lines: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.lines = list(lines)


def compile(source: str | os.PathLike[str], *, instances: Iterable[str] = ()) -> Kernels:
    """Builds the kernels in some Rust text, or in the file at a path, and gives a module that has each by its name.

    This needs cargo, unless the same source has been built before. The first build takes a few minutes, and later ones
    a few seconds. Kernelsmith's prelude is in scope, and the source may use the crates `kernelsmith_kernels`, `half`
    and `num_complex`.

    A generic kernel is compiled for the usual types of its bound, such as `f32` and `f64` for `Float`. To choose
    others, list all of its `instances`, as in `["scale<u8>", "scale<f32>"]`.
    """
    text = source if isinstance(source, str) else Path(source).read_text(encoding="utf-8-sig")
    instances = [instances] if isinstance(instances, str) else list(instances)
    for instance in instances:
        if not INSTANCE.fullmatch(instance):
            raise ValueError(
                f"`instances` has {instance!r}, which is not like 'scale<f32>'; give any longer type an alias"
            )
    if isinstance(source, str) and re.fullmatch(r"[^\n{]*\.rs", source):
        raise ValueError(f"`source` is taken as Rust text; for a file, pass `pathlib.Path({source!r})`")
    crate = text.removeprefix("\ufeff") + ENDING.format(crate=CRATE, file=SOURCE_FILE, instances=", ".join(instances))
    key = hashlib.sha256(repr((crate, settings())).encode()).hexdigest()[:32]
    if key not in _loaded:
        try:
            _loaded[key] = _load(_find_or_build(key, crate))
        except Refusal as refusal:
            raise _explain(refusal, source, text, sys._getframe(1)) from None
    return _loaded[key]


def _find_or_build(key: str, crate: str) -> Path:
    cache = Cache()
    if library := cache.find(key):
        return library
    with cache.locked():
        # Another process may have built it meanwhile.
        return cache.find(key) or cache.keep(key, build(cache.folder, crate, key))


def _load(library: Path) -> Kernels:
    loader = ExtensionFileLoader(CRATE, str(library))
    specification = spec_from_loader(CRATE, loader)
    assert specification is not None
    native = module_from_spec(specification)
    loader.exec_module(native)
    _lazy.RUNTIMES.append(native.Expr)
    kernels = Kernels(CRATE)
    vars(kernels).update({name: member for name, member in vars(native).items() if isinstance(member, Kernel)})
    return kernels


def _origin(source: str | os.PathLike[str], text: str, caller: FrameType) -> tuple[str, int] | None:
    """The user's file that holds the text, and how many lines come before it there."""
    if not isinstance(source, str):
        return os.fspath(source), 0
    file = caller.f_code.co_filename
    before, found, _ = "".join(linecache.getlines(file)).partition(text)
    return (file, before.count("\n")) if found else None


def _explain(refusal: Refusal, source: str | os.PathLike[str], text: str, caller: FrameType) -> CompileError:
    origin, last_line = _origin(source, text, caller), text.count("\n") + 1
    # An error in the ending only follows from the user's own, unless it is about an instance.
    own = [error for error in refusal.errors if error.line is not None and error.line <= last_line]

    def placed(error: Diagnostic) -> str:
        if origin is None or error not in own or error.line is None:
            return error.text
        return f'File "{origin[0]}", line {origin[1] + error.line}\n{error.text}'

    details = "".join(map(placed, own or refusal.errors)) or refusal.log
    return CompileError(
        f"the kernels do not compile\n\n{details}".rstrip(), (error.line for error in own if error.line)
    )
