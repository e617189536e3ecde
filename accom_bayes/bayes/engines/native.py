"""A compiled density that nutpie calls without Python, so that its chains run side by side.

nutpie hands it one pointer. That leads to a header, with the address and shape of each array.
"""

import math
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import carray, cfunc, njit, types
from numba.extending import intrinsic


def _can_cache() -> bool:
    """Whether Numba has a folder to write in. A read-only install with no home has none."""
    try:
        njit(cache=True)(_can_cache)  # looks for the folder, and compiles nothing
    except RuntimeError:
        return False
    return True


_CACHE = _can_cache()
compiled = njit(cache=_CACHE, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
_DOUBLES = types.CPointer(types.double)
_DENSITY = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
_DRAW = types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr)


class Packed:
    """Arrays of up to four axes, which `header` points into for as long as this lives."""

    def __init__(self, *arrays: Any) -> None:
        whole = [np.asarray(a).dtype.kind in "iub" for a in arrays]
        self._arrays = [
            np.array(a, np.int64 if w else float, order="C", ndmin=1)
            for a, w in zip(arrays, whole, strict=True)
        ]
        self.header = np.array(
            [[a.ctypes.data, *a.shape, 1, 1, 1][:5] for a in self._arrays], np.int64
        )


def _as_pointer(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), build


_pointer: Any = intrinsic(_as_pointer)


@compiled
def floats(row: np.ndarray) -> np.ndarray:
    return carray(_pointer(row[0]), row[1], np.float64)


@compiled
def floats2(row: np.ndarray) -> np.ndarray:
    return carray(_pointer(row[0]), (row[1], row[2]), np.float64)


@compiled
def floats4(row: np.ndarray) -> np.ndarray:
    return carray(_pointer(row[0]), (row[1], row[2], row[3], row[4]), np.float64)


@compiled
def ints(row: np.ndarray) -> np.ndarray:
    return carray(_pointer(row[0]), row[1], np.int64)


@compiled
def ints2(row: np.ndarray) -> np.ndarray:
    return carray(_pointer(row[0]), (row[1], row[2]), np.int64)


@compiled
def received(size: int, position: Any, data: Any) -> tuple[np.ndarray, np.ndarray]:
    """The point that the sampler means, and the header of the density's own data."""
    header, z = carray(data, (3, 5), np.int64), carray(position, size)
    x, mode, scale = np.empty(size), floats(header[1]), floats2(header[2])
    for i in range(size):
        x[i] = mode[i] if i < len(mode) else z[i]
    for i in range(len(mode)):
        for j in range(len(mode)):
            x[i] += scale[i, j] * z[j]
    return x, ints2(header[0])


@compiled
def returned(found: tuple[float, np.ndarray], gradient: Any, value: Any, data: Any) -> int:
    """0, or 1 where the density is not finite, which the sampler counts as a divergence."""
    scale, (total, slope) = floats2(carray(data, (3, 5), np.int64)[2]), found
    out, finite = carray(gradient, len(slope)), math.isfinite(total)
    for i in range(len(slope)):
        out[i] = 0.0 if i < len(scale) else slope[i]
        finite &= math.isfinite(slope[i])
    for i in range(len(scale)):
        for j in range(len(scale)):
            out[j] += slope[i] * scale[i, j]
    value[0] = total
    return 0 if finite else 1


def _copy(size: int, _: int, position: Any, out: Any, data: Any) -> int:
    for i in range(size):
        out[i] = position[i]
    return 0


@cache
def _callable(function: Callable[..., int]) -> Any:
    return cfunc(_DRAW if function is _copy else _DENSITY, cache=_CACHE)(function)


def model(
    entry: Callable[..., int],
    data: Packed,
    size: int,
    start: Callable[[int], np.ndarray],
    mode: np.ndarray,
    scale: np.ndarray,
) -> Any:
    """A nutpie model of the one variable `x`, whose first coordinates are whitened.

    `entry` passes its arguments through `received`, a density and `returned`.
    """
    from nutpie.compile_pymc import CompiledPyMCModel

    outer = Packed(data.header, mode, scale)
    return CompiledPyMCModel(
        compiled_logp_func=_callable(entry),
        compiled_expand_func=_callable(_copy),
        initial_point_func=start,
        user_data=outer.header,
        logp_func=SimpleNamespace(alive=(outer, data)),
        expand_func=None,
        shared_data={},
        shared_var_keys={},
        n_expanded=size,
        shape_info=(["x"], [slice(0, size)], [(size,)]),
        dims={},
        _n_dim=size,
        _shapes={"x": (size,)},
        _coords={},
    )
