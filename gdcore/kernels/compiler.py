"""How kernels are compiled, and the machine instructions that Python has no word for."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]

# Without numba's runtime there are no reference counts, which cost more than a row's arithmetic.
_COMMON = {"error_model": "numpy", "_nrt": False}
# Reordering sums lets loops vectorise. Full fastmath would also assume away NaN and infinity.
_REORDER = {"reassoc", "contract", "nsz"}


def _can_cache(function: Callable[..., Any]) -> bool:
    """Not where neither the installation nor the user's home can be written."""
    try:
        FunctionCache(function)
    except RuntimeError:
        return False
    return True


def kernel[F: Callable[..., Any]](function: F) -> F:
    """An entry point from Python, cached on disk."""
    # numba's cache misses an edit to a callee in another file, but it is keyed by this name.
    function.__qualname__ += f"_{_DIGEST}"
    return cast(F, numba.njit(cache=_can_cache(function), nogil=True, fastmath=_REORDER, **_COMMON)(function))


def callback(function: Callable[..., Any], signature: Any, callee: Callable[..., Any]) -> Any:
    """A function that kernels call by its address, cached on disk until the file of `callee` changes."""
    digest = hashlib.sha256(_SOURCES + Path(inspect.getfile(callee)).read_bytes()).hexdigest()[:12]
    function.__qualname__ = f"{function.__name__}_{callee.__qualname__}_{digest}"
    return numba.cfunc(signature, cache=_can_cache(function), fastmath=_REORDER, **_COMMON)(function)


def routine[F: Callable[..., Any]](function: F) -> F:
    """A large part of kernels, compiled once."""
    return cast(F, register_jitable(fastmath=_REORDER, **_COMMON)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A small part of kernels, compiled into each caller."""
    return cast(F, register_jitable(fastmath=_REORDER, forceinline=True, **_COMMON)(function))


def formula[F: Callable[..., Any]](function: F) -> F:
    """Inlined, and evaluated in the order written, on which its accuracy depends."""
    return cast(F, register_jitable(fastmath={"contract"}, forceinline=True, **_COMMON)(function))


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [args[1]]), pointer)
        builder.call(function, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    del position
    return numba.void(array, numba.intp), generate


def _reinterpret(_: Any, value: Any) -> Any:
    other = numba.int64 if value == numba.float64 else numba.float64

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(other))

    return other(value), generate


def _call(_: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[1])
        kind = ir.FunctionType(context.get_value_type(signature.return_type), [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return numba.float64(address, arguments), generate


# Calls a `callback` that gives a float64.
call: Callable[[int, tuple[Any, ...]], float] = intrinsic(_call)
# Asks the cache for the element at a flat position. A position past the end is harmless.
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
# The bits of a float64 as an int64, or the reverse.
reinterpret: Callable[[Any], Any] = intrinsic(_reinterpret)
