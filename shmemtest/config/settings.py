"""The keys of a matrix cell. Every other key is an axis of a tester."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from shmemtest.config.document import Value

_FLAG = TypeAdapter(bool)
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]

SELECTING = {
    "tester": "Testers, globs or case ids. Default: every tester.",
    "level": "host, stream, thread, wave or wg. Default: all that the backend has.",
    "size": "Bytes: 8, 4K or a doubling range such as 8:4M.",
}
"""In `defaults` and `include` these take lists, as testers' axes do."""


class CellSettings(BaseModel):
    """The keys that have one value in a cell."""

    model_config = ConfigDict(frozen=True)

    backend: str = Field("shm", description="The library.")
    name: str | None = Field(None, description="What reports call this backend and its settings.")
    launcher: str | None = Field(None, description="The command that starts {pes} PEs.")
    wrap: str | None = Field(None, description="A tool to run around each PE's runner.")
    listen: str | None = Field(None, description="This host's address, as other hosts reach it.")
    suite: Literal["quick", "standard", "full"] = Field("standard", description="How many cases.")
    bench: bool = Field(False, description="Time a sweep of sizes, as `shmemtest bench` does.")
    seed: int = Field(1, description="Seeds all data.")
    repeat: int = Field(1, ge=1, le=10**6, description="How many independent launches.")
    timeout: float = Field(5.0, ge=0.1, le=86400, description="Seconds without progress.")
    iterations: int | None = Field(None, ge=1, le=10**9, description="In a timed sample.")
    fail_fast: bool = Field(False, description="Stop at the first failure.")
    allow_unavailable: bool = Field(False, description="A missing backend is a stated skip.")
    expect: str | None = Field(None, description="An expectation file, or a ready one's name.")
    min_bandwidth_gb_per_s: Positive | None = Field(None, description="A floor for timed cases.")
    max_latency_us: Positive | None = Field(None, description="A ceiling for timed cases.")
    max_pair_slowdown: Annotated[float, Field(gt=1, allow_inf_nan=False)] | None = Field(
        None, description="With `pairs: all`: how many times slower than its kind a pair may be."
    )


SETTINGS = CellSettings.model_fields


def _refusal(value: Value, error: ValidationError) -> Exception:
    cause = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable")[0]
    return value.wrong(f"{value.key} {cause}, not {value.text!r}")


def switch(value: Value) -> bool:
    try:
        return _FLAG.validate_python(value.text)
    except ValidationError as error:
        raise _refusal(value, error) from None


def setting(key: str, value: Value) -> Any:
    text = value.text.lower() if key in ("backend", "suite") else value.text
    try:
        return getattr(CellSettings.model_validate({key: text}), key)
    except ValidationError as error:
        raise _refusal(value, error) from None
