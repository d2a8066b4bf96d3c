"""Renders the Jinja templates of runners and stand-alone programs."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

_GPU = Path(__file__).parent / "backends" / "gpu"  # any template may import the macros there


@cache
def _environment(path: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([path, _GPU]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def render(path: Path, /, **values: Any) -> str:
    return _environment(path.parent).get_template(path.name).render(**values)
