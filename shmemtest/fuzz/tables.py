"""The names that generation 1 draws from. They are copies, since the routine table grows."""

from shmemtest.plan.dtypes import DTYPES

_SIGNED = ("short", "int", "long", "longlong")
_UNSIGNED = ("uchar", "ushort", "uint", "ulong", "ulonglong")
_FIXED = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
_REAL = ("float", "double", "longdouble")
_COMPLEX = ("complexf", "complexd")
_BITWISE = ("uint", "ulong", "ulonglong", "int32", "int64", "uint32", "uint64")
_COUNTING = ("int", "long", "longlong", *_BITWISE, "size", "ptrdiff")

BYTES = {name: dtype.size for name, dtype in DTYPES.items()}
TYPED = (*_REAL, "char", "schar", *_SIGNED, *_UNSIGNED, *_FIXED, "size", "ptrdiff", "half")
TILE = ("float", "double", *_FIXED, "half")
WAITED = _COUNTING
ATOMICS = {
    **dict.fromkeys(("fetch", "set", "swap"), (*_COUNTING, "float", "double")),
    **dict.fromkeys(("compare_swap", "inc", "fetch_inc", "add", "fetch_add"), _COUNTING),
    **dict.fromkeys(("and", "or", "xor", "fetch_and", "fetch_or", "fetch_xor"), _BITWISE),
}
REDUCTIONS = {
    **dict.fromkeys(("sum", "prod"), ((*_SIGNED, *_REAL, *_COMPLEX), (*TYPED, *_COMPLEX))),
    **dict.fromkeys(("min", "max"), ((*_SIGNED, *_REAL), TYPED)),
    **dict.fromkeys(("and", "or", "xor"), (_SIGNED, (*_UNSIGNED, *_FIXED, "size"))),
}
"""For each operator: the types of active sets, and those of teams."""
