"""DLPack's structs, written from its header, to make and read capsules that no library would."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object

READ_ONLY, IS_COPIED = 1, 2
Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


class Legacy(ctypes.Structure):
    _fields_ = [("tensor", Tensor), ("context", c_void_p), ("deleter", Deleter)]


class Versioned(ctypes.Structure):
    _fields_ = [
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    ]


def _api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = _api("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
name_of = _api("PyCapsule_GetName", c_char_p, py_object)
pointer_of = _api("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename = _api("PyCapsule_SetName", ctypes.c_int, py_object, c_char_p)
NAMES = {Legacy: b"dltensor", Versioned: b"dltensor_versioned"}
USED_NAMES = {Legacy: b"used_dltensor", Versioned: b"used_dltensor_versioned"}


def take(capsule):
    kind = next(kind for kind, name in NAMES.items() if name == name_of(capsule))
    managed = kind.from_address(pointer_of(capsule, NAMES[kind]))
    rename(capsule, USED_NAMES[kind])
    return managed


class Producer:
    """Exports the float64 memory of a NumPy array, in any words. With no version it is from before DLPack 1.0."""

    def __init__(self, memory, shape, strides=None, version=(1, 0), flags=0, device=(1, 0), **changes):
        self.memory, self.version, self.device, self.deletions = memory, version, device, 0
        lists = [None if entries is None else (c_int64 * len(entries))(*entries) for entries in (shape, strides)]
        tensor = Tensor(memory.ctypes.data, device, len(shape), 2, 64, 1, *lists, 0)
        for name, value in changes.items():
            setattr(tensor, name, value)
        self.kept = lists, (deleter := Deleter(self.delete))
        self.managed = Versioned(version, None, deleter, flags, tensor) if version else Legacy(tensor, None, deleter)

    def delete(self, _):
        self.deletions += 1

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **options):
        assert stream is None
        if options and not self.version:
            raise TypeError("unexpected keyword")
        self.capsule = new_capsule(ctypes.addressof(self.managed), NAMES[type(self.managed)], None)
        return self.capsule
