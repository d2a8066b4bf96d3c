"""Compiles snippets against a library's headers: many at once, and each with its own verdict."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shmemtest.backends.native import tools
from shmemtest.backends.native.build import errors_by_marker
from shmemtest.backends.native.cache import workshop
from shmemtest.backends.native.tools import Tools, first_error
from shmemtest.errors import Unusable
from shmemtest.plan.data import Snippet

_MARKER = re.compile(r"snippet-(\d+)")
_STRICT = {"c": "-std=c11", "cpp": "-std=c++11"}
# For the snippet's own lines alone. A compiler ignores those that it does not know.
_FATAL = {
    "c": ("conversion", "sign-conversion", "int-conversion", "implicit-function-declaration"),
    "cpp": ("conversion", "sign-conversion"),
}
_POINTERS = ("incompatible-pointer-types", "pointer-sign", "discarded-qualifiers")


def strict_flags(snippet: Snippet) -> list[str]:
    return [_STRICT[snippet.suffix], "-pedantic-errors"] * snippet.strict


def preamble(snippet: Snippet) -> list[str]:
    """The library's header comes first, since it must stand alone; and twice, as it may."""
    headers = (*[snippet.header] * (1 + snippet.strict), "assert.h", "stddef.h", "stdint.h")
    lines = [f"#include <{name}>" for name in headers]
    fatal = _FATAL[snippet.suffix] + _POINTERS * (snippet.suffix == "c")
    return lines + [f'#pragma GCC diagnostic error "-W{name}"' for name in fatal if snippet.code]


def refusals(
    compiler: Sequence[str], environment: Mapping[str, str], snippets: Collection[Snippet]
) -> dict[Snippet, str]:
    """Those that do not compile, each with the compiler's first complaint."""
    alike: defaultdict[tuple[str, ...], list[Snippet]] = defaultdict(list)
    for snippet in dict.fromkeys(snippets):
        alike[snippet.suffix, *strict_flags(snippet), *preamble(snippet)].append(snippet)
    running = Tools(environment)
    with workshop() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        try:
            jobs = [
                pool.submit(_refused, running, compiler, folder / f"{n}.{group[0].suffix}", group)
                for n, group in enumerate(alike.values())
            ]
            return {snippet: why for job in jobs for snippet, why in job.result().items()}
        except BaseException:
            running.stop()
            raise


def _refused(
    running: Tools, compiler: Sequence[str], path: Path, snippets: list[Snippet]
) -> dict[Snippet, str]:
    """A snippet passes only in a file that compiles, so the rest are tried again without it."""
    refused: dict[Snippet, str] = {}
    flags = [*strict_flags(snippets[0]), "-Wno-deprecated-declarations", "-fsyntax-only", "-c"]
    while left := [snippet for snippet in snippets if snippet not in refused]:
        parts = (f'#line 1 "snippet-{n}"\n{snippet.code}' for n, snippet in enumerate(left))
        path.write_text("\n".join((*preamble(left[0]), *parts, "")))
        ran = running.attempt([*compiler, *flags, path.name], path.parent, tools.QUERY_SECONDS)
        if ran.status == 0:
            break
        if ran.status is None or ran.status < 0:
            raise Unusable(f"{compiler[0]} {ran.ending}")
        own = {left[n]: why for n, why in errors_by_marker(ran.output, _MARKER).items()}
        why = first_error(ran.output).replace(path.name, "").lstrip(":0123456789 ")
        refused |= own or dict.fromkeys(left, why)
    return refused
