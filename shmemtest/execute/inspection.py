"""What one PE finds in its memory after one plan, with any wrong data put into words."""

from collections import defaultdict
from itertools import chain, islice, product
from typing import Any

import numpy as np

from shmemtest.execute.image import POISON, Image, Mismatch, differing
from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import Array, DType
from shmemtest.plan.memory import GUARD, Buffer, Initial, View
from shmemtest.plan.patterns import Given
from shmemtest.plan.routines import Routine
from shmemtest.plan.steps import Copy, accesses, walk
from shmemtest.text import counted

Inspection = dict[str, Any]
"""`wrong` (rule, text, and fields of a `Failure`) if memory is wrong, with `overrun` if a guard is
too, and perhaps `evidence`; `seen` and `times` if the plan has any."""
_UNWRITTEN = ("unwritten", None, "it was never written")
_SEARCHED = 1 << 16  # elements of each buffer, on each side of the wrong index
_FULLY_SEARCHED_PES = 32  # more PEs share the elements that these would get
_MOST_SEARCHES = 1 << 14  # each of one buffer on one PE
_TELLING_BYTES = 4  # a shorter value is found anywhere by chance


def inspect(image: Image) -> Inspection:
    record, unmet = image.observations(), image.unmet_expectations()
    if mismatch := next(unmet, None):
        record["wrong"] = _explain(image, mismatch, "wrong")
        record["overrun"] = image.broken_guard() is not None
        # A snapshot may only have come too early; what is still wrong at the end was written wrong.
        lasting = (each for each in chain([mismatch], unmet) if not _is_snapshot(each.view))
        if wrong := next(lasting, None):
            record["evidence"] = (
                _writers(image, wrong.view.buffer),
                _origin(image, wrong) == _UNWRITTEN,
            )
    elif guard := image.broken_guard():
        record["wrong"], record["overrun"] = _explain_guard(image, *guard), True
        record["evidence"] = _writers(image, guard[0]), True
    elif mismatch := image.stray_write():
        record["wrong"] = _explain(image, mismatch, "stray")
        record["evidence"] = _writers(image, mismatch.view.buffer), True
    return record


def show(value: Array, dtype: DType) -> str:
    """One element, as a message shows it."""
    if dtype.untyped:
        return "0x" + value.tobytes()[::-1].hex()
    return str(value[0])


def _explain(image: Image, mismatch: Mismatch, kind: str) -> dict[str, Any]:
    view, first = mismatch.view, mismatch.first
    got, wanted = image.read(view, first, first + 1), mismatch.expected.chunk(first, first + 1)
    name = view.buffer.name.removeprefix("seen_")
    text = f"{name}{_index(view, first)} is {show(got, view.dtype)}"
    text += f", expected {show(wanted, view.dtype)}"
    if kind == "stray":
        text += f": it must not change ({mismatch.wrong} such elements did)"
    elif view.size > 1:
        text += f" ({mismatch.wrong} of {view.size} wrong)"
    origin, owner, told = _origin(image, mismatch)
    facts: dict[str, Any] = {
        "kind": kind,
        "buffer": view.buffer.name,
        "origin": origin,
        "owner": owner,
        "check": mismatch.check,
        "element": _position(view, first),
        "few_bytes": mismatch.wrong * view.dtype.size < _TELLING_BYTES,
    }
    text = _labelled(image, (view.origin or view).buffer, "; ".join(filter(None, (text, told))))
    return facts | {"rule": mismatch.rule, "text": text}


def _labelled(image: Image, buffer: Buffer, text: str) -> str:
    label = image.plan.labels.get((buffer, image.pe))
    return f"in {label}: {text}" if label else text


def _explain_guard(image: Image, buffer: Buffer, changed: Array) -> dict[str, Any]:
    first = int(changed[0])
    place = f"{GUARD - first} before" if first < GUARD else f"{first - GUARD + 1} after"
    got, wanted = np.concatenate(image.guards(buffer))[first], buffer.guards(image.pe)[first]
    text = (
        f"guard byte {place} {buffer.name} is {got:#04x}, expected {wanted:#04x} "
        f"({counted(len(changed), 'guard byte')} written)"
    )
    return {
        "kind": "guard",
        "buffer": buffer.name,
        "check": image.plan.buffers.index(buffer),
        "rule": "API-2",
        "text": _labelled(image, buffer, text),
    }


def _is_snapshot(view: View) -> bool:
    return view.buffer.fill is None and view.buffer.space != "cells"


def _writers(image: Image, buffer: Buffer) -> list[Routine]:
    writes = ((call, view) for call in image.plan.calls() for view in accesses(call)[1])
    return sorted(
        {
            call.routine
            for call, view in writes
            if view.buffer is buffer and (view is call.result or call.routine.traits.kind != "wait")
        }
    )


def _index(view: View, flat: int) -> str:
    """An element of a slice by its place in the whole, since the message names the whole."""
    live = view.origin or view
    if live.buffer.declared:
        return _subscript(live.buffer, _position(live, flat))
    return _bracketed(list(map(int, np.unravel_index(flat, view.shape))) if view.shape else [])


def _bracketed(coordinates: list[int]) -> str:
    if len(coordinates) == 2:
        return f"[row {coordinates[0]}, column {coordinates[1]}]"
    return str(coordinates) if coordinates else ""


def _subscript(buffer: Buffer, position: int) -> str:
    """An element of an allocation, counted in the array that the tester declared there.

    One in the padding before that array, or in a gap, is counted as C would from its first element.
    """
    offset, shape, strides = buffer.declared or (0, (buffer.count,), (1,))
    rest, coordinates = position - offset, [0] * len(shape)
    for dimension in sorted(range(len(shape)), key=lambda d: -strides[d]):
        if shape[dimension] > 1:
            coordinates[dimension], rest = divmod(rest, strides[dimension])
    inside = all(0 <= at < extent for at, extent in zip(coordinates, shape, strict=True))
    if inside and not rest:
        return _bracketed(coordinates)
    return f"[{position - offset}]" if strides in ((), (1,)) else f"[offset {position - offset}]"


def _position(view: View, flat: int) -> int:
    where = view.positions(flat, flat + 1)
    return int(where.start if isinstance(where, slice) else where[0])


def _origin(image: Image, mismatch: Mismatch) -> tuple[str, int | None, str]:
    """Where the first wrong value came from, whose it was, and that in words."""
    view, first, pe = mismatch.view, mismatch.first, image.pe
    got = image.read(view, first, first + 1)
    copies = [(step.dest, step.source) for step in image.plan.steps() if isinstance(step, Copy)]
    pictured = [source for dest, source in copies if dest.buffer is view.buffer]
    live = view.origin or view
    if live.buffer.fill is not None and live.buffer.space != "cells":
        if _is_initial(image, mismatch, live.of(pe)):
            late = view.origin and _holds_expected(image, mismatch._replace(view=live))
            return ("late", None, "it arrived only later") if late else _UNWRITTEN
    elif set(got.tobytes()) == {POISON}:
        return _UNWRITTEN
    found = _search(image, view, first)
    if found is None:
        return "", None, "it is in no PE's initial data" if got.nbytes >= _TELLING_BYTES else ""
    owner, buffer, index = found
    expected = mismatch.expected
    element = buffer.name + _subscript(buffer, index)
    in_right_buffer = isinstance(expected, Initial) and expected.view.buffer is buffer
    if not in_right_buffer:
        element += _which_namesake(image.plan, buffer)
    if owner == pe and any(source.buffer is buffer for source in pictured):
        return "late", pe, f"it had not been written yet: that is the initial {element}"
    if owner == pe and (earlier := _stored_in_block(copies, view, first, (buffer, index))):
        return earlier, owner, f"the block still holds {element}, which was stored there before"
    source = f"PE {owner}'s {element}"
    if not isinstance(expected, Initial):
        return "misplaced", owner, f"that is {source}"
    stored = any(dest.buffer is buffer for dest, _ in copies)
    if not in_right_buffer and (stored or _was_fetched_early(image, live.buffer, buffer, owner)):
        return "stale", owner, f"it is stale: {source} from before it was overwritten"
    due = expected.view.buffer
    right = due.name + _subscript(due, _position(expected.view, first))
    if not in_right_buffer:
        right += _which_namesake(image.plan, due)
    return "misplaced", owner, f"that is {source}, not PE {expected.pe}'s {right}"


def _stored_in_block(
    copies: list[tuple[View, View]], seen: View, first: int, found: tuple[Buffer, int]
) -> str:
    """The symptom, if a snapshot of a block from malloc shows what the plan stored at that place.

    A block has no initial data, so the first that the plan stores there stands for that.
    """
    fixed = [(dest, source) for dest, source in copies if not (dest.index or source.index)]
    for snapshot, block in fixed:
        if snapshot.buffer is seen.buffer and (pointer := block.buffer.pointer):
            place = block.offset + _position(seen, first) - snapshot.offset
            stored = [
                (source.buffer, source.offset + place - dest.offset)
                for dest, source in fixed
                if dest.buffer.pointer is pointer and 0 <= place - dest.offset < dest.span
            ]
            if found in stored:
                return "unwritten" if found == stored[0] else "stale"
    return ""


def _was_fetched_early(image: Image, into: Buffer, source: Buffer, owner: int) -> bool:
    """Whether a get fills `into` from this buffer of that PE, which another call is to write."""
    is_fetched = is_written = False
    for call in image.plan.calls():
        read, written = ({view.buffer for view in views} for views in accesses(call))
        aims_at_owner = any(name == "pe" and arg == owner for name, _, arg in call.arguments())
        is_fetched |= aims_at_owner and source in read and into in written
        is_written |= source in written
    return is_fetched and is_written and into is not source


def _is_initial(image: Image, mismatch: Mismatch, initial: Initial) -> bool:
    """Whether the first few wrong bytes are those from before the case. One may be, by chance."""
    view = mismatch.view
    span = (mismatch.first, min(view.size, mismatch.first + _TELLING_BYTES))
    got = image.read(view, *span)
    wrong = differing(got, mismatch.expected.chunk(*span))
    assert wrong is not None
    telling = np.flatnonzero(wrong)[: -(-_TELLING_BYTES // view.dtype.size)]
    return differing(got[telling], initial.chunk(*span)[telling]) is None


def _which_namesake(plan: PlanData, buffer: Buffer) -> str:
    """Words that tell a buffer from the others of its name. Each group or round may have one."""
    namesakes = [each for each in plan.buffers if each.name == buffer.name]
    if len(namesakes) == 1:
        return ""
    used_by: defaultdict[int, set[Buffer]] = defaultdict(set)
    for phase in plan.phases:
        for (_, group), lane in phase.lanes.items():
            for step in walk(lane):
                views = chain(*accesses(step))
                used_by[group].update(v.buffer for v in views if v.buffer.name == buffer.name)
    groups = [group for group, used in used_by.items() if buffer in used]
    if len(groups) == 1 and used_by[groups[0]] == {buffer}:
        return f" of group {groups[0]}"
    return f" in buffer {namesakes.index(buffer) + 1} of the {len(namesakes)} of that name"


def _holds_expected(image: Image, mismatch: Mismatch) -> bool:
    span = (mismatch.first, mismatch.first + 1)
    return differing(image.read(mismatch.view, *span), mismatch.expected.chunk(*span)) is None


def _search(image: Image, view: View, first: int) -> tuple[int, Buffer, int] | None:
    position = _position(view, first)
    run = image.elements(view.buffer)[position : position + -(-_TELLING_BYTES // view.dtype.size)]
    if run.nbytes < _TELLING_BYTES:
        return None
    patterned = (
        buffer
        for buffer in image.plan.buffers
        if buffer.fill is not None
        and not isinstance(buffer.fill, Given)
        and buffer.dtype.numpy == view.dtype.numpy
    )
    reach = min(_SEARCHED, _SEARCHED * _FULLY_SEARCHED_PES // image.plan.pes)
    for buffer, owner in islice(product(patterned, image.plan.world), _MOST_SEARCHES):
        start = max(0, min(position, buffer.count) - reach)
        values = buffer.initial(owner, start, min(buffer.count, position + reach))
        for index in np.flatnonzero(values == run[0]):
            # By their bits, as the check compared them: a zero of the wrong sign is no match.
            found = values[index : index + len(run)]
            if len(found) == len(run) and differing(found, run) is None:
                return owner, buffer, start + int(index)
    return None
