"""The keys of an expectation file that say which libraries and settings an entry applies to."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from shmemtest.backends.registry import backend_names
from shmemtest.backends.variables import in_effect
from shmemtest.config.document import Value
from shmemtest.errors import unknown

KEYS = ("backend", "library", "versions", "stack", "setup", "option", "env")
Test = Callable[[str], bool]
_backends = cache(backend_names)
NUMBER = re.compile(r"[0-9]+(\.[0-9]+)*")


def setup_name(environment: Mapping[str, Any]) -> str:
    """Returns the name that a matrix gave this setup, or else one made of its settings."""
    facts = dict(sorted(environment.get("options", {}).items()))
    facts |= environment.get("env", {})
    facts |= {"wrap": environment["wrap"]} if environment.get("wrap") else {}
    words = (environment.get("backend", ""), *(f"{key}={value}" for key, value in facts.items()))
    return environment.get("setup") or " ".join(words)


@dataclass(frozen=True, eq=False)
class Scope:
    """Tests on a report's `environment`. An entry applies where all of them pass."""

    facts: Mapping[str, Test]  # by key of the environment
    options: Mapping[str, Test]
    stack: Mapping[str, Test]
    env: Mapping[str, Test]

    def holds(self, environment: Mapping[str, Any]) -> bool:
        def fact(key: str) -> str:
            return setup_name(environment) if key == "setup" else environment.get(key, "")

        options, stack = environment.get("options", {}), environment.get("stack")
        return (
            all(test(fact(key)) for key, test in self.facts.items())
            and all(test(str(options.get(key, ""))) for key, test in self.options.items())
            and all(test(in_effect(environment).get(n, "")) for n, test in self.env.items())
            # The first release recorded no stack, and its reports keep their verdicts.
            and (stack is None or all(n in stack and t(stack[n]) for n, t in self.stack.items()))
        )


def read_scope(keys: Mapping[str, Value], outer: Scope | None = None) -> Scope:
    """Reads the scope among these keys. It inherits from `outer` whatever they do not set."""
    outer = outer or Scope({}, {}, {}, {})
    if keys.keys().isdisjoint(KEYS):
        return outer
    facts, options, stack = dict(outer.facts), dict(outer.options), dict(outer.stack)
    env = dict(outer.env)
    for key, value in keys.items():
        if key == "backend":
            for word in value.words:
                if word.text.lower() not in _backends() and not word.text.endswith(".py"):
                    raise word.error(unknown(key, word.text, _backends()))
            facts[key] = _globs(value.words)
        elif key == "library":
            facts[key] = _globs(value.words)
        elif key == "versions":
            facts["version"] = _range(value)
        elif key == "setup":
            facts[key] = _globs(value.items or value.words)
        elif key == "option":
            for item in value.items or value.words:
                options |= {name: _globs(each.items) for name, each in item.pairs().items()}
        elif key == "env":
            for item in value.items or value.words:
                env |= {name: _globs(each.items) for name, each in item.variables().items()}
        elif key == "stack":
            stack |= {name: _layer(each) for name, each in value.mapping().items()}
    return Scope(facts, options, stack, env)


def _globs(values: Sequence[Value]) -> Test:
    """Returns a test for any of these names or globs. Given none, it passes only empty text."""
    globs = {_plain(value.text) for value in values} or {""}
    return lambda text: _plain(text) in globs or any(fnmatchcase(_plain(text), g) for g in globs)


def _plain(text: str) -> str:
    """Evens out case and spaces: a name copied from a web page may have no-break spaces."""
    return " ".join(text.lower().split())


def _layer(value: Value) -> Test:
    """Returns a test for one component of the `stack`: a version range, releases or globs."""
    if any(word.text.startswith(tuple("<>=!~")) for word in value.words):
        return _range(value)
    tests = [_range(w) if NUMBER.fullmatch(w.text) else _globs([w]) for w in value.words]
    return lambda text: any(test(text) for test in tests)


def _range(value: Value) -> Test:
    """Returns a test for versions. A bare `4.1` means every 4.1 release; several mean any one."""
    texts = [word.text for word in value.words]
    bounds = [text for text in texts if not text[:1].isdigit()]
    releases = [[f"=={text.removesuffix('.*')}.*"] for text in texts if text[:1].isdigit()]
    try:
        ranges = [SpecifierSet(",".join(bounds + release)) for release in releases or [[]]]
    except InvalidSpecifier:
        raise value.error(f'{value.key} takes a range such as ">=4.1, <5"') from None
    return lambda text: bool((n := NUMBER.search(text)) and any(n[0] in r for r in ranges))
