"""The layout of C text."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from shmemtest.text import printable

TEMPLATES = Path(__file__).with_name("templates")
_WIDTH = 100


def comment(paragraphs: Iterable[str]) -> list[str]:
    """Any text as a C comment, which it cannot end."""
    lines = []
    for paragraph in paragraphs:
        safe = printable(paragraph).replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?")
        lines += textwrap.wrap(safe, _WIDTH - 6, break_long_words=False, break_on_hyphens=False)
    lines = [f"/* {lines[0]}", *(f" * {line}" for line in lines[1:])]
    return [*lines[:-1], f"{lines[-1]} */"]


def words_of(code: str) -> set[str]:
    """The names and numbers in C text, outside its strings."""
    return set(re.findall(r"\w+", re.sub(r'"[^"]*"', "", code)))


def wrapped(line: str) -> list[str]:
    """A long statement, broken at its outermost commas or operators."""
    if line.lstrip().startswith(("#", "/*", "* ")):
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 8)
    lines = []
    while len(line) > _WIDTH and (place := _best_break(line, len(indent))):
        lines.append(line[:place])
        line = indent + line[place + 1 :]
    return [*lines, line]


def _best_break(line: str, least: int) -> int:
    breaks, depth, quoted = [], 0, False
    for place, character in enumerate(line[: _WIDTH + 1]):
        quoted ^= character == '"' and line[place - 1] != "\\"
        depth += 0 if quoted else (character in "([") - (character in ")]")
        if character == " " and not quoted and place > least and line[place - 1] in ",:+*|&^=":
            breaks.append((place > _WIDTH // 3, -depth, line[place - 1] in ",:", place))
    return max(breaks)[-1] if breaks else 0
