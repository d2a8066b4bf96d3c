"""Merges the statements of all PEs into the one text that a person would write.

Each PE's statements are written on their own, with a hole around whatever may differ by PE.
Statements that agree outside their holes become one, and each hole an expression in `me`.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

_HOLE = re.compile("\x01([^\x02]*)\x02")
_SMALL = re.compile(r"-?[0-9]{1,9}")
_ATOM = re.compile(r"[\w.+-]+")
INDENT = "    "


class Node(NamedTuple):
    """A C statement, or the head of a block with its body."""

    text: str
    body: "Sequence[Node] | None" = None


def hole(value: int | str) -> str:
    """Marks a value that may differ from PE to PE."""
    return f"\x01{value}\x02"


def plus(offset: int) -> str:
    """Returns a hole that reads ` + offset`, or vanishes if that is zero on every PE."""
    return hole(f"+{offset}")


def merge(lanes: Mapping[int, Sequence[Node]], pes: int) -> list[str]:
    """Returns lines in which each PE of `lanes` runs its own statements. No other may run them."""
    return _branches(rows(lanes), set(lanes), pes)


def rows(lanes: Mapping[int, Sequence[Node]]) -> list[dict[int, Node]]:
    """Returns the statements in rows that can each be merged, with every PE's in their order."""
    return [row for part in _between_barriers(lanes) for row in _aligned(part, _skeleton)]


def pieces(text: str) -> list[str]:
    """Splits a statement, so that every second piece is what a hole holds."""
    return _HOLE.split(text)


def _between_barriers(lanes: Mapping[int, Sequence[Node]]) -> list[Mapping[int, Sequence[Node]]]:
    """Splits the lanes at each barrier, so that all PEs meet in the same line of the program."""
    parts: dict[int, list[list[Node]]] = {pe: [[]] for pe in lanes}
    for pe, lane in lanes.items():
        for node in lane:
            if node.text.endswith("_barrier_all();"):
                parts[pe] += [[node], []]
            else:
                parts[pe][-1].append(node)
    if len(set(map(len, parts.values()))) != 1:
        return [lanes]
    return [dict(zip(parts, each, strict=True)) for each in zip(*parts.values(), strict=True)]


def merge_each(parts: Iterable[Mapping[int, Sequence[Node]]], pes: int) -> list[str]:
    """Merges each part for all PEs in turn. Statements of different parts are never merged."""
    return _branches(
        [row for part in parts for row in _aligned(part, _deep_skeleton)], set(range(pes)), pes
    )


def _branches(aligned: Iterable[dict[int, Node]], present: set[int], pes: int) -> list[str]:
    lines: list[str] = []
    taken: set[int] = set()  # the PEs that an earlier branch of the current `if` serves
    for who, rows in groupby(aligned, key=set):
        body = [line for row in rows for line in _merged(row, pes)]
        if who == present:
            lines += body
            taken = set()
        elif taken and taken.isdisjoint(who):
            rest = present - taken
            head = "else" if who == rest else f"else if ({_condition(who, rest)})"
            branch = block(head, body)
            if lines[-1] == "}":
                branch[0] = f"{lines.pop()} {branch[0]}"
            lines += branch
            taken |= who
        else:
            lines += block(f"if ({_condition(who, present)})", body)
            taken = who
    return lines


def block(head: str, body: Sequence[str]) -> list[str]:
    if body and body[0] == "{" and body.index("}") == len(body) - 1:  # one scope is enough
        return [f"{head} {{".lstrip(), *body[1:]]
    inner = [INDENT + line if line else line for line in body]
    lone = len(body) == 1 and not body[0].startswith("/*")
    return [head, *inner] if lone else [f"{head} {{".lstrip(), *inner, "}"]


def function(head: str, body: Iterable[str]) -> list[str]:
    return [head, "{", *(INDENT + line if line else line for line in body), "}"]


def _skeleton(node: Node) -> str:
    """Returns the text without what its holes hold. Equal skeletons can be merged."""
    text = node.text
    if text.startswith("if (threadIdx") and node.body:  # it only says who makes the call
        text += node.body[0].text
    return _HOLE.sub(lambda found: "\x01+" if found[1][0] == "+" else "\x01", text)


def _deep_skeleton(node: Node) -> str:
    return _skeleton(node) + "".join(map(_deep_skeleton, node.body or ()))


def _aligned(
    lanes: Mapping[int, Sequence[Node]], skeleton: Callable[[Node], str]
) -> list[dict[int, Node]]:
    """Pairs up like statements of the PEs in rows, in an order that keeps every PE's own."""
    rows: list[dict[int, Node]] = []
    for pe, lane in lanes.items():
        known = [skeleton(next(iter(row.values()))) for row in rows]
        own = [skeleton(node) for node in lane]
        edits: Sequence[tuple[str, int, int, int, int]] = [("equal", 0, len(own), 0, len(own))]
        if known != own:
            edits = SequenceMatcher(None, known, own, autojunk=False).get_opcodes()
        before, rows = rows, []
        for edit, low, high, first, last in edits:
            added = [{pe: node} for node in lane[first:last]]
            if edit == "equal":
                rows += map(dict.__or__, before[low:high], added)
            else:
                rows += before[low:high] + added
    return rows


def _merged(row: dict[int, Node], pes: int) -> list[str]:
    pieces = {pe: _HOLE.split(node.text) for pe, node in row.items()}
    model = next(iter(pieces.values()))
    text = model[0]
    for place in range(1, len(model), 2):
        values, after = {pe: own[place] for pe, own in pieces.items()}, model[place + 1]
        if model[place][0] == "+":
            offset = _expression({pe: value[1:] for pe, value in values.items()}, pes)
            offset = f"({offset})" if "?" in offset else offset
            if offset != "0":
                text += f" + {offset}".replace(" + -", " - ")
        else:
            filling = _expression(values, pes)
            alone = text.endswith(("(", "[", ", ", " = ")) and after.startswith(tuple(")],;"))
            text += filling if alone or _ATOM.fullmatch(filling) else f"({filling})"
        text += after
    bodies = {pe: node.body for pe, node in row.items() if node.body is not None}
    return block(text, merge(bodies, pes)) if bodies else text.split("\n")


def _expression(values: Mapping[int, str], pes: int) -> str:
    """Returns one C expression in `me` that has the given value on each PE."""
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    if all(map(_SMALL.fullmatch, values.values())):
        formulas = _formulas({pe: int(value) for pe, value in values.items()}, pes)
        if best := min(formulas, default=None):
            return best[1]
    *cases, otherwise = dict.fromkeys(values.values())
    text = ""
    for value in cases:
        who = {pe for pe in values if values[pe] == value}
        text += f"{_condition(who, set(values))} ? {value} : "
    return text + otherwise


def _formulas(values: Mapping[int, int], pes: int) -> Iterator[tuple[tuple[int, ...], str]]:
    """Yields each `scale * term + offset` that fits, with a key that sorts the plainest first."""
    terms = {"me": {pe: pe for pe in values}}
    for shift in range(1, pes):
        turned = f"me + {shift}" if 2 * shift <= pes else f"me + npes - {pes - shift}"
        terms[f"({turned}) % npes"] = {pe: (pe + shift) % pes for pe in values}
    terms |= {"me / 2": {pe: pe // 2 for pe in values}, "me % 2": {pe: pe % 2 for pe in values}}
    first, second, *_ = values
    for number, (term, inputs) in enumerate(terms.items()):
        run = inputs[second] - inputs[first]
        scale = (values[second] - values[first]) // run if run else 0
        offset = values[first] - scale * inputs[first]
        # Some formula fits any two values, and most would only puzzle a reader.
        natural = (scale == 1 and number == 0) or (not offset and (scale == 1 or number < pes < 3))
        fits = all(values[pe] == scale * inputs[pe] + offset for pe in values)
        if fits and (natural or len(values) > 2):
            text = term if abs(scale) == 1 else f"{term} * {abs(scale)}"
            if scale < 0:
                text = f"{offset} - {text}"
            elif offset:
                text += f" + {offset}" if offset > 0 else f" - {-offset}"
            yield (offset != 0, scale < 0, number), text


def _condition(who: Collection[int], among: Collection[int]) -> str:
    """Returns a C condition that holds on the PEs `who`, and on no other of those `among`."""
    low, high = min(who), max(who)
    others = [pe for pe in among if pe not in who]
    if len(who) == 1:
        return f"me == {low}"
    if len(others) == 1:
        return f"me != {others[0]}"
    if max(others) < low:
        return f"me >= {low}"
    if min(others) > high:
        return f"me <= {high}"
    if all((pe % 2 == low % 2) == (pe in who) for pe in among):
        return f"me % 2 == {low % 2}"
    if not any(low < pe < high for pe in others):
        return f"me >= {low} && me <= {high}"
    return " || ".join(f"me == {pe}" for pe in sorted(who))
