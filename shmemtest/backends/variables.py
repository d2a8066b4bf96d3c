"""Checks and records a library's environment variables, and keeps secrets out of reports."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from shmemtest.errors import BadInput

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
SECRET = "(secret)"
"""What a report holds in place of a secret value."""
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|(?<!BY)PASS|PWD|KEY|CRED|AUTH|COOKIE|SESSION|(?<!DISABLE_)PRIVATE|JWT", re.I
)
_SECRET_VALUE = re.compile(
    r"://[^/\s]*@"  # a login in an address
    r"|(token|secret|passw|pwd|key|bearer)\w*[=: ]"
    r"|(?=[a-z+]*\d)[a-z\d+]{16}|[a-z\d+]{24}|[\da-f]{8}(-[\da-f]{4}){3}"  # random-looking text
    r"|[\x00-\x1f\x7f\ud800-\udfff]",  # not one line of text
    re.I,
)
_MOST_BYTES = 4096


def check_variable(name: str, value: str = "") -> None:
    if not NAME.fullmatch(name):
        raise BadInput(f"{name[:60]!r} is not the name of an environment variable")
    if name.startswith("SHMEMTEST_"):
        raise BadInput(f"{name} is shmemtest's own variable, not a setting for the PEs")
    if "\0" in value or len(value) > _MOST_BYTES:
        raise BadInput(f"the value of {name} must be text of at most {_MOST_BYTES:,} characters")


def looks_secret(name: str, value: str) -> bool:
    if _SECRET_NAME.search(name):
        return True
    is_path = value.isprintable() and all(map(os.path.exists, value.split(":")))
    return not is_path and bool(_SECRET_VALUE.search(value))


def recorded(variables: Mapping[str, str]) -> dict[str, str]:
    return {n: SECRET if looks_secret(n, v) else v for n, v in sorted(variables.items())}


def in_effect(environment: Mapping[str, Any]) -> dict[str, str]:
    """Return the variables in a report's `environment`: those inherited, and those of `--env`."""
    return dict(sorted({**environment.get("inherited", {}), **environment.get("env", {})}.items()))


def assignment(name: str, value: str) -> str:
    """Return NAME=VALUE quoted for a shell. A secret is left for that shell to fill in."""
    if value == SECRET or looks_secret(name, value):
        return f'{name}="${{{name}?}}"'
    return shlex.quote(f"{name}={value}")
