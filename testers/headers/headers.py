"""What the headers must declare. These cases are compiled, and never run."""

from shmemtest.api import (
    HALF_TYPES,
    Axes,
    Axis,
    Case,
    Plan,
    Tester,
    Unsupported,
    families,
    family_types,
)

from ..common import only_pes, starting_with

_FILES = {
    "shmem": ("shmem.h", "1.0"),
    "shmemx": ("shmemx.h", "1.2"),
    "mpp_shmem": ("mpp/shmem.h", "1.0"),
    "mpp_shmemx": ("mpp/shmemx.h", "1.2"),
    "pshmem": ("pshmem.h", "1.5"),
}
_WITH_OLD_NAMES = (
    *("major_version", "minor_version", "max_name_len", "vendor_string", "sync_value"),
    *(f"cmp_{name}" for name in ("eq", "ne", "gt", "ge", "lt", "le")),
    *(f"{name}_sync_size" for name in ("barrier", "bcast", "collect", "reduce")),
    "reduce_min_wrkdata_size",
)
_CONSTANTS_SINCE = {
    "1.2": _WITH_OLD_NAMES,
    "1.3": ("alltoall_sync_size", "alltoalls_sync_size"),
    "1.4": (
        *("sync_size", "ctx_default", "ctx_private", "ctx_serialized", "ctx_nostore"),
        *(f"thread_{level}" for level in ("single", "funneled", "serialized", "multiple")),
    ),
    "1.5": (
        *("team_world", "team_shared", "team_invalid", "team_num_contexts", "ctx_invalid"),
        *("signal_set", "signal_add", "malloc_atomics_remote", "malloc_signal_remote"),
    ),
    "1.6": ("ctx_session_batch", "ctx_session_total_ops"),
}
_CONSTANTS = {name: since for since, names in _CONSTANTS_SINCE.items() for name in names}
_NOT_INTEGERS = {
    "vendor_string": "const char *",
    **dict.fromkeys(("ctx_default", "ctx_invalid"), "shmem_ctx_t "),
    **dict.fromkeys(("team_world", "team_shared", "team_invalid"), "shmem_team_t "),
}
_LANGUAGES = Axis(("c", "cxx"), routine=True, meaning="the language that is compiled")
_TYPES = (name or "none" for family in families() for name in family_types(family))


def _require_version(plan: Plan, what: str, since: str) -> None:
    if since > plan.contract.version:
        raise Unsupported(f"{what} is from OpenSHMEM {since}, beyond the claimed version")


class HeaderTester(Tester):
    """The base of testers that only compile, and so have no axes but their own."""

    levels = ("host",)
    compiles = True

    def axes_at(self, level: str) -> dict[str, Axis]:
        return {"pes": only_pes(1)} | self.axes


class Header(HeaderTester):
    """Each required header is there, stands alone, and is strict C11 and C++11."""

    name = "header"
    axes = Axes(file=Axis(tuple(_FILES), routine=True, meaning="the header"), language=_LANGUAGES)

    def listed(self, case: Case) -> bool:
        # C++ is slow to compile, and the other headers only pass these on.
        return bool(case.language == "c" or case.file in ("shmem", "shmemx"))

    def build(self, plan: Plan, case: Case) -> None:
        header, since = _FILES[case.file]
        _require_version(plan, header, since)
        plan.compiles(header, header=header, language=case.language, strict=True, rule="HDR-1")


class Constant(HeaderTester):
    """Each constant is defined, and so is its old name with a leading underscore."""

    name = "constant"
    axes = Axes(
        constant=Axis(tuple(_CONSTANTS), routine=True, meaning="the constant, without its SHMEM_"),
        underscore=Axis((False, True), routine=True, meaning="whether it is the old name"),
        language=_LANGUAGES,
    )

    def objection(self, case: Case) -> str | None:
        if case.underscore and case.constant not in _WITH_OLD_NAMES:
            return f"{case.constant} has no old name"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        usual = f"SHMEM_{case.constant.upper()}"
        name = f"_{usual}" if case.underscore else usual
        _require_version(plan, name, _CONSTANTS[case.constant])
        if kind := _NOT_INTEGERS.get(case.constant):
            code = f"{kind}use_{name}(void) {{ return {name}; }}"
        else:
            claim = f'{name} == {usual}, "it must be a constant, and equal {usual}"'
            code = f"void use_{name}(void) {{ static_assert({claim}); }}"
        plan.compiles(name, code, language=case.language, rule="HDR-2")


class Prototype(HeaderTester):
    """Each routine takes and returns the stated types, with const wherever that is stated."""

    name = "prototype"
    axes = Axes(
        call=Axis(starting_with(("put", "g"), families()), routine=True),
        dtype=Axis(starting_with(("long", "none", "bits32", "ulong"), _TYPES), routine=True),
    )

    def axes_at(self, level: str) -> dict[str, Axis]:
        return super().axes_at(level) | {"spelling": Tester.axes_at(self, level)["spelling"]}

    def objection(self, case: Case) -> str | None:
        if case.dtype not in (name or "none" for name in family_types(case.call)):
            return f"there is no {case.call} on {case.dtype}"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        return case.dtype not in HALF_TYPES and case.spelling != "vendor"

    def plain_family(self, case: Case) -> str:
        return str(case.call)

    def build(self, plan: Plan, case: Case) -> None:
        plan.declares(case.call, "" if case.dtype == "none" else case.dtype, rule="HDR-3")
