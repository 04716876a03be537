"""The classes that stand for those of every compiled module. `_types.pyi` has their methods.

Each module carries its own runtime, and so its own classes. An instance of any of them passes `isinstance` here.
"""

from abc import ABC
from types import ModuleType

from . import _native


def _of_every_module(native: type) -> type:
    def is_alike(_: type, other: type) -> bool:
        return (other.__module__, other.__name__) == (native.__module__, native.__name__)

    def refuse(*_: object, **__: object) -> None:
        raise TypeError(f"`kernelsmith.{native.__name__}` is only for `isinstance` and annotations, and makes nothing")

    # The native methods are listed so that `help` shows them.
    methods = {name: member for name, member in vars(native).items() if not name.startswith("_")}
    doc = native.__doc__ if isinstance(native.__doc__, str) else "A compiled function. Calling it runs it at once."
    members = {
        "__module__": "kernelsmith",
        "__doc__": doc,
        "__new__": refuse,
        "__subclasshook__": classmethod(is_alike),
    }
    return type(native.__name__, (ABC,), methods | members)


Array: type = _of_every_module(_native.Array)
Expr: type = _of_every_module(_native.Expr)
Kernel: type = _of_every_module(_native.Kernel)


class Kernels(ModuleType):
    """What `compile` gives: a module that has each kernel under its name."""

    def __getattr__(self, name: str) -> object:
        raise AttributeError(
            f"there is no kernel `{name}` among {_names(self)}; name a kernel in `instances` if it is generic, "
            "in a `mod` or made by a macro"
        )

    def __repr__(self) -> str:
        return f"<kernels {', '.join(_names(self))}>"


def _names(kernels: Kernels) -> list[str]:
    return [name for name, member in vars(kernels).items() if isinstance(member, Kernel)]
