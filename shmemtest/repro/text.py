"""Lays out C text: comments, and the joining and breaking of lines."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from shmemtest.text import printable

TEMPLATES = Path(__file__).with_name("templates")
WIDTH = 100
_LOOP, _BRANCH = re.compile(r" *(for|while) \(.*\)"), re.compile(r" *if \(.*\)")
_OPEN_IF, _WHOLE_LOOP = re.compile(r" *if \(.*\) \{"), re.compile(r" *for \(.*;")
_BAILS_OUT = re.compile(r"return;|break;|skip\(")


def comment(paragraphs: Iterable[str]) -> list[str]:
    """Turns any text into a C comment, and defuses whatever would end that comment early."""
    lines = []
    for paragraph in paragraphs:
        safe = printable(paragraph).replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?")
        lines += textwrap.wrap(safe, WIDTH - 6, break_long_words=False, break_on_hyphens=False)
    lines = [f"/* {lines[0]}", *(f" * {line}" for line in lines[1:])]
    return [*lines[:-1], f"{lines[-1]} */"]


def scaled(text: str, factor: int) -> str:
    return text if factor == 1 else f"{text} * {factor}"


def words_of(code: str) -> set[str]:
    """Returns the names and numbers in C text, outside its strings."""
    return set(re.findall(r"\w+", re.sub(r'"[^"]*"', "", code)))


def laid_out(lines: Iterable[str]) -> list[str]:
    """Joins a function's brace, a loop's short body or an early exit to the line before."""
    done: list[str] = []
    for line in lines:
        head, text = done[-1] if done else "", line.strip()
        short = _LOOP.fullmatch(head) or (_BRANCH.fullmatch(head) and _BAILS_OUT.match(text))
        fits = text.endswith(";") and len(head) + len(text) < WIDTH
        if (short and fits) or (line == "{" and head.endswith(")")):
            done[-1] += f" {text}"
        elif text == "}" and _WHOLE_LOOP.fullmatch(head) and _OPEN_IF.fullmatch(done[-2]):
            done[-2] = done[-2].removesuffix(" {")
        else:
            done.append(line)
    return [each for line in done for each in wrapped(line)]


def wrapped(line: str) -> list[str]:
    """Breaks a long statement at its outermost commas or operators."""
    if line.lstrip().startswith(("#", "/*", "* ")):
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 8)
    lines = []
    while len(line) > WIDTH and (place := _best_break(line, len(indent))):
        lines.append(line[:place])
        line = indent + line[place + 1 :]
    return [*lines, line]


def _best_break(line: str, least: int) -> int:
    breaks, depth, quoted = [], 0, False
    for place, character in enumerate(line[: WIDTH + 1]):
        quoted ^= character == '"' and line[place - 1] != "\\"
        depth += 0 if quoted else (character in "([") - (character in ")]")
        if character == " " and not quoted and place > least and line[place - 1] in ",:+*|&^=":
            breaks.append((place > WIDTH // 3, -depth, line[place - 1] in ",:", place))
    return max(breaks)[-1] if breaks else 0
