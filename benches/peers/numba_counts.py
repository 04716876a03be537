#!/usr/bin/env python3
"""Count what numba-cuda's kernels do, as scripts/budgets counts ours. It needs no GPU.

scripts/simulate --sample 200 --report target/numba.jsonl \
    scripts/python benches/peers/numba_requirements.txt benches/peers/numba_counts.py
"""

import ctypes
import json
import math
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gpu_numba
import numpy as np
from cuda.bindings import nvjitlink
from numba import cuda, typeof

# An array's type and shape.
Array = tuple[type, tuple[int, ...]]


@dataclass
class Case:
    kernel: Any
    arrays: list[Array]
    grid: tuple[int, int]
    block: tuple[int, int]
    compulsory_bytes: int


def cases() -> dict[str, Case]:
    """At the sizes in budgets/main.rs."""
    count, side, rows, frame = 10**7, 4096, 2048, 28_224
    line, tile = (gpu_numba.THREADS, 1), gpu_numba.WAVE_BLOCK
    frames: list[Array] = [(np.uint8, (2000, frame)), (np.int64, (rows,)), (np.uint8, (rows, frame))]
    fields: list[Array] = [(np.float32, (side, side))] * 3
    return {
        "add_one": Case(gpu_numba.add_one, [(np.float64, (count,))], (math.ceil(count / line[0]), 1), line, 16 * count),
        "wave step": Case(gpu_numba.wave_step, fields, (side // tile[0], side // tile[1]), tile, 12 * side * side),
        "gather of frames": Case(gpu_numba.take_rows, frames, (rows, 1), line, rows * (8 + 2 * frame)),
    }


def assemble(ptx: bytes) -> bytes:
    linker = nvjitlink.create(1, ["-arch=sm_90"])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "kernel")
    nvjitlink.complete(linker)
    cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, cubin)
    nvjitlink.destroy(linker)
    return bytes(cubin)


def disassemble(cubin: bytes) -> str:
    program = next(Path(sysconfig.get_path("purelib")).glob("nvidia/**/bin/nvdisasm"))
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        return subprocess.check_output([program, "--print-code", file.name], text=True)


def bytes_in_flight(code: str) -> int:
    """As in budgets/machine_code.rs, except that a load of under four bytes counts as what it is."""
    waiting: dict[int, int] = {}
    most = 0
    for opcode, operands in re.findall(r"\*/\s+(?:@\S+ )?(\S+)(.*);", code):
        registers = [int(number) for number in re.findall(r"\bR(\d+)", operands)]
        if opcode.startswith("EXIT") or waiting.keys() & registers:
            waiting.clear()
        if opcode.startswith("LDG"):
            bits = re.search(r"\.[US]?(8|16|64|128)\b", opcode)
            size = int(bits[1]) // 8 if bits else 4
            waiting.update({registers[0] + word: min(size, 4) for word in range(math.ceil(size / 4))})
            most = max(most, sum(waiting.values()))
    return most


class Simulator:
    def __init__(self) -> None:
        self.library, context = ctypes.CDLL("libcuda.so"), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, name)(*arguments):
            sys.exit(f"{name} failed with error {status}")

    def zeros(self, dtype: type, shape: tuple[int, ...]) -> list[int]:
        """Numba passes an array as two unused pointers, its counts, its address, its shape and its strides."""
        model: np.ndarray = np.empty(shape, dtype)
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(model.nbytes))
        self.call("cuMemsetD8_v2", address, 0, ctypes.c_size_t(model.nbytes))
        return [0, 0, model.size, model.itemsize, address.value, *shape, *model.strides]

    def launch(self, case: Case, ptx: bytes, cubin: bytes) -> Any:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        # It declines the CUBIN, and keeps its register count for the PTX.
        self.library.cuModuleLoadData(ctypes.byref(module), cubin)
        self.call("cuModuleLoadData", ctypes.byref(module), ptx)
        self.call("cuModuleGetFunction", ctypes.byref(function), module, re.findall(rb"\.entry (\w+)", ptx)[0])
        words = [ctypes.c_uint64(word) for array in case.arrays for word in self.zeros(*array)]
        arguments = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
        self.call("cuLaunchKernel", function, *case.grid, 1, *case.block, 1, 0, None, arguments, None)
        self.call("cuCtxSynchronize")
        return json.loads(Path(os.environ["KERNELSMITH_SIM_REPORT"]).read_text().splitlines()[-1])


def main() -> None:
    if "KERNELSMITH_SIM_REPORT" not in os.environ:
        sys.exit(__doc__)
    simulator = Simulator()
    for name, case in cases().items():
        signature = tuple(typeof(np.empty([2] * len(shape), dtype)) for dtype, shape in case.arrays)
        ptx = cuda.compile_ptx(case.kernel.py_func, signature, cc=(9, 0))[0].encode()
        cubin = assemble(ptx)
        code, counts = disassemble(cubin), simulator.launch(case, ptx, cubin)
        instructions = counts["thread_instructions"]["total"] - counts["thread_instructions"]["move"]
        resident_threads = counts["resident_blocks"] * math.prod(case.block)
        loads = counts["global_loads_by_width"]
        figures = {
            "kernel": name,
            "bytes over compulsory": round(counts["global_bytes"] / case.compulsory_bytes, 3),
            "instructions for each compulsory KiB": round(instructions * 1024 / case.compulsory_bytes),
            "KiB in flight per SM": resident_threads * bytes_in_flight(code) / 1024,
            "bytes of the commonest load": int(max(loads, key=loads.get)),
            "local stores": len(re.findall(r"\bSTL\b", code)),
            "integer divisions": counts["thread_instructions"]["integer_division"],
        }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
