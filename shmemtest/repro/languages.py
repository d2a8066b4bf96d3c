"""Programs that are not plain C: a case that goes through C++, and one that only compiles."""

from collections.abc import Iterable
from dataclasses import replace

from shmemtest.backends.native.snippets import preamble, strict_flags
from shmemtest.backends.recipe import Recipe
from shmemtest.plan.data import PlanData, Snippet
from shmemtest.repro.text import comment

_MAIN = """
int main(void) {
    fprintf(stderr, "FINISHED: one PE\\n"); /* that it builds is all that is checked */
    return 0;
}
"""


def in_language(recipe: Recipe, plan: PlanData) -> Recipe:
    """As in the runner, the C wrapper compiles C++ too, and nothing needs the C++ library."""
    if snippet := plan.snippet:
        recipe = recipe._replace(build=[*recipe.build, *strict_flags(snippet)])
    if (snippet.suffix != "cpp") if snippet else (plan.spelling != "cxx"):
        return recipe
    build = ["repro.cpp" if word == "repro.c" else word for word in recipe.build]
    syntax = replace(recipe.syntax, suffix="cpp")
    return recipe._replace(syntax=syntax, build=[*build, "-fno-exceptions"])


def snippet_program(snippet: Snippet, heading: Iterable[str]) -> str:
    lines = (*comment(heading), *preamble(snippet), "#include <stdio.h>")
    return "\n".join((*lines, *["", snippet.code] * bool(snippet.code), _MAIN))
