"""Handles the cases that are not plain C programs: those in C++, and those that only compile."""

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
    """Adapts the recipe to a C++ case or a snippet. The C wrapper compiles C++ as well."""
    if snippet := plan.snippet:
        recipe = recipe._replace(build=[*recipe.build, *strict_flags(snippet)])
    if (snippet.suffix != "cpp") if snippet else (plan.spelling != "cxx"):
        return recipe
    build = ["repro.cpp" if word == "repro.c" else word for word in recipe.build]
    syntax = replace(recipe.syntax, suffix="cpp")
    return recipe._replace(syntax=syntax, build=[*build, "-fno-exceptions"])


def snippet_program(snippet: Snippet, heading: Iterable[str]) -> str:
    """Returns a program that holds the snippet, and passes if it builds."""
    lines = [*comment(heading), *preamble(snippet), "#include <stdio.h>"]
    if snippet.code:
        lines += ["", snippet.code]
    return "\n".join((*lines, _MAIN))
