"""Kernels: functions that Numba compiles on their first call, and caches on disk.

Each new combination of argument types compiles again, which takes seconds. So callers keep to
contiguous arrays of one type.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.extending import intrinsic

# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
ROOT_HALF_BITS = 0x3F3504F3
CACHE_LINE = 64


@cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    # Numba checks only the function's own file, but inlines functions and constants from others.
    # It names the cached code after the function, so this ties it to the whole package.
    function.__qualname__ += f"_{_source_digest()}"
    try:
        return cast(Function, numba.njit(cache=True, **OPTIONS)(function))
    except RuntimeError:  # there is no folder to write to, as on a read-only file system
        return cast(Function, numba.njit(**OPTIONS)(function))


@kernel
def prefetch(array: np.ndarray, row: int | np.integer) -> None:
    """Has the CPU start to load a row of a contiguous array, so that several loads overlap.

    The row need not exist.
    """
    start, size = array.ctypes.data + row * array.strides[0], array.strides[0]
    for offset in range(0, size, CACHE_LINE):
        _prefetch_line(start + offset)  # type: ignore[call-arg]


@intrinsic
def _prefetch_line(_: object, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: object, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        # To be read, kept in every level of cache, and as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *map(flag, (0, 3, 1))])

    return numba.void(address), emit


@kernel
def log1p(x: np.float32) -> np.float32:
    """Right to 32-bit rounding. Unlike the C library's, it runs on eight numbers at a time."""
    one = np.float32(1)
    total = np.float32(one + x)
    bits = total.view(np.int32)
    exponent = np.int32(bits - ROOT_HALF_BITS) >> 23
    rest = np.int32(bits - (exponent << 23))
    mantissa = rest.view(np.float32)  # from √½ to √2
    z = (mantissa - one) / (mantissa + one)
    square = z * z
    series = np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7))
    whole = np.float32(np.int32(exponent)) * np.float32(np.log(2))
    return np.float32(whole + z * (np.float32(2) + square * series))
