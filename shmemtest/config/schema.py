"""The JSON Schema of matrix files, for editors."""

from typing import Any

from shmemtest.config.expansion import tester_axes
from shmemtest.config.matrix import SCHEMA
from shmemtest.config.settings import SELECTING, CellSettings


def _ref(name: str) -> dict[str, Any]:
    return {"$ref": f"#/definitions/{name}"}


def _one_or_more(item: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def matrix_schema() -> dict[str, Any]:
    """It lists the axes of the installed testers."""
    keys = {key: _ref("values") | {"description": text} for key, text in SELECTING.items()}
    for key, rule in CellSettings.model_json_schema()["properties"].items():
        single = rule["anyOf"][0] if "anyOf" in rule else rule
        single = {k: v for k, v in single.items() if k not in ("title", "description", "default")}
        if key == "backend":
            single = {"anyOf": [single, _ref("cell")]}
        keys[key] = {"description": rule["description"]} | _one_or_more(single)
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
