"""The rules that expectations cite, by id."""

import tomllib
from pathlib import Path
from typing import NamedTuple


class Rule(NamedTuple):
    """One promise that a library makes, as rules.toml states it."""

    text: str
    since: str = "1.0"
    binding: bool = True  # if false, what happens is only reported
    needs: str = ""  # a routine family or level, without which the rule does not apply
    source: str = ""  # the section of the specification, or the vendor's page, that it rests on

    def __str__(self) -> str:
        return f"{self.text} ({self.source})" if self.source else self.text


RULES = {
    name: Rule(**entry)
    for name, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}


def define_rule(name: str, text: str) -> str:
    """Add a rule for a tester from another package, and return its id."""
    if RULES.setdefault(name, Rule(text)).text != text:
        raise ValueError(f"rule {name} is already defined")
    return name
