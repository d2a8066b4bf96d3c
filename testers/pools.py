"""Judges for what comes from a limited pool: teams, contexts and heap blocks.

A library may refuse any one request. It may not run dry for good while nothing is held.
"""

from shmemtest.api import Seen


def disagreement(what: str, values: Seen) -> str | None:
    """A collective request must end alike on all PEs."""
    by_pe = {pe: seen.tolist() for pe, seen in values.items()}
    first, *others = by_pe
    for pe in others:
        if by_pe[pe] != by_pe[first]:
            return f"{what}: {by_pe[first]} on PE {first}, but {by_pe[pe]} on PE {pe}"
    return None


def leak(things: str, granted: Seen) -> str | None:
    """`granted` is nonzero for each round that got one. Each round gave its own back."""
    for pe, rounds in granted.items():
        successes = rounds.nonzero()[0]
        if len(successes) and (dry_from := successes[-1] + 1) <= len(rounds) * 3 // 4:
            return (
                f"PE {pe} got no more {things} from round {dry_from} to round {len(rounds) - 1}, "
                "although it had given back every one"
            )
    return None


def no_recovery(things: str, made: Seen) -> str | None:
    """`made` holds how many were granted before, and after, all were given back."""
    for pe, (before, after) in made.items():
        if before and not after:
            return f"PE {pe} made {before} {things} and destroyed them all, but then got none"
    return None
