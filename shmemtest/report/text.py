"""Formats figures, times and the labels of results."""

from collections.abc import Collection

_LABELS = {
    "composed": "the library lacks this routine, so it was made of its own gets, puts and syncs",
    "partly composed": "the library lacks the routine of some cases, so those were composed",
    "emulated": "run on the CPU, so these figures are the host's",
    "from Python": "the calls are made from Python, so these figures include its cost",
    "shared GPU": "the PEs share one GPU, so bandwidth is its memory's, not a link's",
    "simulator": "run on a CPU simulator, so these figures are not a device's",
}


def figure(value: float) -> str:
    """Formats a number with at least three significant digits, and without an exponent."""
    if value >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if value >= 0.001 else f"{value:.6f}"


def clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}".removeprefix("0:")


def duration(microseconds: float) -> str:
    for scale, unit in ((1e6, "s"), (1e3, "ms"), (1, "us")):
        if microseconds >= scale:
            return f"{figure(microseconds / scale)} {unit}"
    return f"{figure(microseconds * 1e3)} ns"


def label_text(label: str) -> str:
    return f"{label}: {_LABELS[label]}." if label in _LABELS else f"{label}."


def with_labels(text: str, labels: Collection[str]) -> str:
    return f"{text} ({', '.join(sorted(labels))})" if labels else text
