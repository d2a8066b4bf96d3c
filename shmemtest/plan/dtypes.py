"""Element types, under the names that OpenSHMEM gives them, and its type tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class DType:
    """An element type: its name in routines, in C and in numpy."""

    name: str
    c_type: str
    numpy_name: str
    digits: int = 0  # significand bits that patterns use; 0 for an integer

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name == "bfloat16":
            import ml_dtypes  # it takes a second to import, so only arithmetic and messages pay

            return cast(np.dtype[Any], np.dtype(ml_dtypes.bfloat16))
        return np.dtype(self.numpy_name)

    @cached_property
    def stored(self) -> np.dtype[Any]:
        """A numpy type for moving and comparing elements. For bfloat16 it is just the 16 bits."""
        return np.dtype(self.numpy_name)

    def to_stored(self, values: Array) -> Array:
        if self.name != "bfloat16":
            return values
        return values.astype(self.numpy, copy=False).view(self.stored)

    def from_stored(self, values: Array) -> Array:
        return values.view(self.numpy) if self.name == "bfloat16" else values

    @cached_property
    def size(self) -> int:
        return np.dtype(self.numpy_name).itemsize

    @cached_property
    def signed(self) -> bool:
        return np.dtype(self.numpy_name).kind == "i"

    @property
    def untyped(self) -> bool:
        """Whether routines take it as `void *`: `mem` and the sized forms."""
        return self.name == "mem" or self.name.startswith("bits")


def signed(number: int) -> int:
    """Wrap a number round to a signed 64-bit integer."""
    return (int(number) + (1 << 63)) % (1 << 64) - (1 << 63)


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float", "float", "float32", 24),
        DType("double", "double", "float64", 53),
        DType("longdouble", "long double", "longdouble", 62),
        DType("char", "char", "int8"),
        DType("schar", "signed char", "int8"),
        DType("short", "short", "int16"),
        DType("int", "int", "int32"),
        DType("long", "long", "int64"),
        DType("longlong", "long long", "int64"),
        DType("uchar", "unsigned char", "uint8"),
        DType("ushort", "unsigned short", "uint16"),
        DType("uint", "unsigned int", "uint32"),
        DType("ulong", "unsigned long", "uint64"),
        DType("ulonglong", "unsigned long long", "uint64"),
        *(DType(f"int{bits}", f"int{bits}_t", f"int{bits}") for bits in (8, 16, 32, 64)),
        *(DType(f"uint{bits}", f"uint{bits}_t", f"uint{bits}") for bits in (8, 16, 32, 64)),
        DType("size", "size_t", "uint64"),
        DType("ptrdiff", "ptrdiff_t", "int64"),
        DType("complexf", "float _Complex", "complex64", 24),
        DType("complexd", "double _Complex", "complex128", 53),
        DType("half", "half", "float16", 11),
        DType("bfloat16", "bfloat16", "uint16", 8),
        DType("mem", "unsigned char", "uint8"),
        *(DType(f"bits{bits}", f"uint{bits}_t", f"uint{bits}") for bits in (8, 16, 32, 64)),
        DType("bits128", "unsigned __int128", "V16"),
    )
}
ALIASES = {"float16": "half", "float32": "float", "float64": "double", "bf16": "bfloat16"}
ALIASES |= {"fp16": "half", "fp32": "float", "fp64": "double"}

STANDARD_TYPES = tuple(DTYPES)[:24]
HALF_TYPES = ("half", "bfloat16")
COMPLEX_TYPES = ("complexf", "complexd")
SIZED_TYPES = ("bits8", "bits16", "bits32", "bits64", "bits128")
BITWISE_ATOMIC_TYPES = ("uint", "ulong", "ulonglong", "int32", "int64", "uint32", "uint64")
ATOMIC_TYPES = ("int", "long", "longlong", *BITWISE_ATOMIC_TYPES, "size", "ptrdiff")
EXTENDED_ATOMIC_TYPES = (*ATOMIC_TYPES, "float", "double")
BITWISE_REDUCE_TYPES = (*STANDARD_TYPES[9:22], "size")
SET_INTEGER_TYPES = ("short", "int", "long", "longlong")  # `set_integer` in routines.toml
TILE_TYPES = ("float", "double", *STANDARD_TYPES[14:22], *HALF_TYPES)
