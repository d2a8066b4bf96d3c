"""Parses and formats sizes in bytes. K, M and G are powers of 1024."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from shmemtest.errors import BadInput

MAX_BYTES = 64 << 30
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*(?:([kmgt])(?:i?b)?|b)?", re.IGNORECASE)


class Bytes(NamedTuple):
    """A value of the size axis, still to be turned into elements."""

    nbytes: int


PAST_THRESHOLDS = Bytes(72_000)
"""Larger than the sizes at which libraries change protocol or algorithm."""


@lru_cache(1024)
def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip())
    size = match and Fraction(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower())
    if size is None or size.denominator != 1:
        raise BadInput(f"{text!r} is not a size; write it like 8, 4K or 16MiB")
    if size > MAX_BYTES:
        raise BadInput(f"{text} is past the limit of {format_size(MAX_BYTES)}")
    return int(size)


def parse_sizes(text: str) -> list[int]:
    """Parses a list like `8,4K`, whose items may be doubling ranges like `8:4M`.

    A range always includes its end, so `8:20` gives 8, 16 and 20.
    """
    sizes: list[int] = []
    for item in text.split(","):
        first, colon, last = item.partition(":")
        size, end = parse_size(first), parse_size(last if colon else first)
        if end < size:
            raise BadInput(f"the size range {item} runs backwards")
        while size < end:
            sizes.append(size)
            size = 2 * size or 1
        sizes.append(end)
    return list(dict.fromkeys(sizes))


def format_size(nbytes: int) -> str:
    for shift, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if nbytes >= 1 << shift:
            return f"{nbytes / (1 << shift):.4g} {unit}"
    return f"{nbytes} B"
