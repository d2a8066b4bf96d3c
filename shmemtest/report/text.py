"""Figures and foreign text, made fit to show."""

import re

_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Control characters become visible escapes, so no terminal or parser acts on them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    if value >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if value >= 0.001 else f"{value:.6f}"


def duration(microseconds: float) -> str:
    for scale, unit in ((1e6, "s"), (1e3, "ms"), (1, "us")):
        if microseconds >= scale:
            return f"{figure(microseconds / scale)} {unit}"
    return f"{figure(microseconds * 1e3)} ns"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
