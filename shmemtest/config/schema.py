"""The JSON Schema of matrix files, for editors."""

from typing import Any

import click

from shmemtest.config.matrix import SCHEMA
from shmemtest.config.settings import SELECTING, SETTINGS
from shmemtest.suite.query import tester_axes


def _ref(name: str) -> dict[str, Any]:
    return {"$ref": f"#/definitions/{name}"}


def _one_or_more(item: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _schema_of(kind: "click.ParamType[Any]") -> dict[str, Any]:
    if isinstance(kind, click.Choice):
        return {"enum": list(kind.choices), "type": "string"}
    schema: dict[str, Any] = {}
    if isinstance(kind, click.IntRange | click.FloatRange):
        if kind.max is not None:
            schema["maximum"] = kind.max
        schema["exclusiveMinimum" if kind.min_open else "minimum"] = kind.min
    names = {"text": "string", "float": "number", "integer": "integer", "boolean": "boolean"}
    return schema | {"type": names[kind.name.removesuffix(" range")]}


def matrix_schema() -> dict[str, Any]:
    """Returns the schema. It has a key for each axis of the testers that are installed."""
    keys = {key: _ref("values") | {"description": text} for key, text in SELECTING.items()}
    for key, setting in SETTINGS.items():
        single = _schema_of(setting.kind)
        if key == "backend":
            single = {"anyOf": [single, _ref("cell")]}
        keys[key] = {"description": setting.help} | _one_or_more(single)
    pairs = _one_or_more({"type": ["object", "string"], "additionalProperties": _ref("values")})
    keys["option"] = {"description": "Settings of the backend."} | pairs
    keys["env"] = {"description": "Environment variables for the PEs."} | pairs
    keys["set"] = {"description": "Testers' axes; they may also stand as keys."} | pairs
    for name in sorted(tester_axes()):
        keys.setdefault(name, _ref("values"))
    others = {"type": "object", "additionalProperties": False}
    rules = {
        "exclude": {"description": "Drop the cells that match."} | _one_or_more(_ref("cell")),
        "include": {"description": "Extend cells, or add one."} | _one_or_more(_ref("cell")),
    }
    shared = {key: _ref(f"cell/properties/{key}") for key in keys}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "shmemtest matrix",
        "type": "object",
        "required": ["matrix"],
        "additionalProperties": False,
        "properties": {
            "schema": {"const": SCHEMA},
            "defaults": _ref("cell"),
            "matrix": _one_or_more(others | {"properties": shared | rules}),
        },
        "definitions": {
            "values": _one_or_more({"type": ["string", "number", "boolean"]}),
            "cell": others | {"properties": keys},
        },
    }
