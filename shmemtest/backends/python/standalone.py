"""Copies a backend's methods into a script, which then needs only the library and numpy."""

import ast
import os
import re
import sys
import tokenize
from collections.abc import Iterator
from functools import cache, partial
from textwrap import indent

from shmemtest.backends.base import Job
from shmemtest.backends.native.tools import wrapped
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.python.methods import Methods
from shmemtest.backends.recipe import PythonSyntax, Recipe

_RANK = 'int(next(filter(None, map(os.getenv, ["PMIX_RANK", "PMI_RANK", "SLURM_PROCID"])), 0))'
# What a script has in place of those members of `PythonBackend` that need shmemtest.
_STAND_INS = """
scratch = Path("repro.job").absolute()
settings = SimpleNamespace(options={options})

def choice(self, key, choices):
    return {options}.get(key, choices[0]).lower()

def share(self, data):
    if self.pe == 0:
        (self.scratch / "new").write_bytes(data)
        (self.scratch / "new").rename(self.scratch / "id")
    while not (self.scratch / "id").exists():
        time.sleep(0.01)
    return (self.scratch / "id").read_bytes()
"""
_GLOBALS = """
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace
import numpy as np
import ml_dtypes

class Unsupported(Exception):
    pass
"""


def python_recipe(backend: PythonBackend, job: Job) -> Recipe:
    launcher = backend.launcher(job.pes)
    opening = partial(_opening, backend, job.pes, _RANK if launcher else "int(sys.argv[1])")
    environment = backend.environment(job)
    folders = [os.path.dirname(backend.name) or "."] if backend.name.endswith(".py") else []
    if folders := [*folders, *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]:
        environment["PYTHONPATH"] = ":".join(map(os.path.abspath, folders))
    return Recipe(
        PythonSyntax(backend=backend, opening=opening, starts_slowly=backend.start_seconds > 1),
        backend.contract(),
        [sys.executable, "-m", "py_compile", "repro.py"],
        [*wrapped(sys.executable, backend.settings.wrap), "repro.py"],
        environment,
        ["rm -rf repro.job && mkdir repro.job"],
        per_pe=not launcher,
        launcher=launcher,
    )


def _opening(backend: PythonBackend, pes: int, rank: str, code: str) -> list[str]:
    """Return the imports, a class with the methods that `code` needs, and the library's start."""
    cls, start = type(backend), ["lib = Library()", f"lib.pe, lib.pes = {rank}, {pes}"]
    stand_ins = _STAND_INS.format(options=dict(backend.settings.options))
    classes = [each for each in cls.__mro__ if issubclass(each, Methods) and each is not Methods]
    modules = [_module(str(sys.modules[each.__module__].__file__)) for each in classes]
    bodies = [
        node.body
        for each, module in zip(classes, modules, strict=True)
        for node in module.body
        if isinstance(node, ast.ClassDef) and node.name == each.__name__
    ]
    wanted = {"start", *re.findall(r"\blib\.(\w+)", code)}
    members = _needed([*bodies, ast.parse(stand_ins).body], wanted, r"\bself\.(\w+)")
    text = "\n\n".join(map(ast.unparse, members))
    own = "\n".join([text, *start, code])
    outside = [[node for node in each.body if not _is_ours(node, classes)] for each in modules]
    names = _needed([*outside, ast.parse(_GLOBALS).body], _words(own), r"(?<![\w.])(\w+)")
    imports = [node for node in names if isinstance(node, ast.Import | ast.ImportFrom)]
    others = [f"\n{ast.unparse(node)}" for node in names if node not in imports]
    lines = [
        *sorted(set(map(ast.unparse, imports)), key=lambda line: (line[0] == "f", line)),
        *others,
    ]
    return [*lines, "", "", "class Library:", indent(text, "    "), "", "", *start, "lib.start()"]


def _words(code: str) -> set[str]:
    return set(re.findall(r"(?<![\w.])\w+", code))


@cache
def _module(path: str) -> ast.Module:
    """Return a file's syntax tree, without its docstrings and annotations."""
    with tokenize.open(path) as file:
        tree = ast.parse(file.read())
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            node.body = (node.body[1:] or [ast.Pass()]) if ast.get_docstring(node) else node.body
        elif isinstance(node, ast.arg):
            node.annotation = None
    _PlainAssignments().visit(tree)
    return ast.fix_missing_locations(tree)


class _PlainAssignments(ast.NodeTransformer):
    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.Assign([node.target], node.value) if node.value else node


def _is_ours(node: ast.stmt, classes: list[type]) -> bool:
    """Whether a statement imports shmemtest, or defines one of the backend's classes."""
    if isinstance(node, ast.ClassDef):
        return node.name in (each.__name__ for each in classes)
    return bool(re.match(r"(from|import) shmemtest\b", ast.unparse(node)))


def _needed(bodies: list[list[ast.stmt]], wanted: set[str], use: str) -> list[ast.stmt]:
    """Return the statements that define the wanted names, and whatever those `use` in turn.

    A name is taken from the first body that defines it.
    """
    defining: dict[str, list[ast.stmt]] = {}
    for body in reversed(bodies):
        here: dict[str, list[ast.stmt]] = {}
        for node in body:
            for name in _defined_by(node):
                here.setdefault(name, []).append(node)
        defining |= here
    found: list[ast.stmt] = []
    for name in (names := sorted(wanted)):
        for node in defining.pop(name, ()):
            found.append(node)
            names += re.findall(use, ast.unparse(node))
            if isinstance(node, ast.Assign):  # such as `get_nbi = get`
                names += _words(ast.unparse(node.value))
    return [node for body in bodies for node in body if node in found]


def _defined_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.AnnAssign) or node.value:
        for child in ast.iter_child_nodes(node):
            yield from _defined_by(child)
