"""What a library offers and promises, as data. Testers read this and never a vendor's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from shmemtest.plan.routines import LEVELS, PROCESS_CALLS, Routine

UNLIMITED = 1 << 62


@dataclass(frozen=True, eq=False)
class Contract:
    """The routines that one library offers, the rules that bind it, and its limits."""

    names: Mapping[Routine, str]
    """Every routine on offer, with the library's own name for it."""
    version: str = "1.5"
    """The OpenSHMEM version whose rules it is held to."""
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Why something is not on offer, by `family`, `level:family`, `family:type`, or a named
    constant such as `sig_op=add`. These are never composed. `graph:awaited_set` rules out graphs
    that both set a signal and wait for one, where that would leave a kernel spinning."""
    c_headers: bool = False
    """Whether it has OpenSHMEM's own headers, against which snippets can be compiled."""
    undeclared: tuple[str, ...] = ()
    """The `names` that its version requires, but that its headers lack."""
    supplied: tuple[str, ...] = ()
    """Families in `names` that the backend adds because the library lacks them. Plans may use them,
    but they are never under test, and count towards neither `levels` nor coverage."""
    beyond_table: tuple[str, ...] = ()
    """The other functions in its headers. No plan can call them, so they count as not covered."""
    waived_rules: Mapping[str, str] = field(default_factory=dict)
    """Why a rule is not promised, by `rule` or `level:rule`. Cases that cite it are unsupported."""
    spaces: tuple[str, ...] = ("heap", "static", "private")
    """Memory that routines accept. Without `private`, local operands are on the heap too."""
    signal_type: str = "uint64"
    tile_writes_root: bool = True
    """Whether a tile broadcast also writes the root's destination."""
    tile_dimensions: tuple[int, ...] = (1, 2, 3, 4)
    """The numbers of dimensions that its tile routines take. A tile that breaks this limit, or one
    of the next two, is moved by composed calls."""
    tile_unit_stride: str = "any"
    """`any`; `same`: both sides are contiguous in one dimension; `last`: in the last one."""
    tile_row_multiple: int = 1
    """A contiguous run of a tile, and its address, must be a multiple of this many bytes."""
    tile_min_members: int = 1
    """Tile collectives on smaller teams are composed."""
    tile_needs_multicast: bool = False
    """Native tile collectives work only on a team for which `mc_ptr` gives an address."""
    unsound_syncs: tuple[str, ...] = ()
    """Levels whose team sync is known to be wrong. It is tested, but other plans use the
    barrier."""
    max_staging: tuple[int, int] = (1 << 62, 1 << 62)
    """The most rows and columns of the on-chip tile that a tile routine may be told to use."""
    threads: bool = False
    """Whether the library can be started for several host threads."""
    max_teams: int = 32
    raised_teams: int = 0
    """How many teams it holds in a launch for which the backend raises its limit."""
    max_contexts: int = 32
    max_resident_groups: int = 4096
    """How many workgroups of a kernel that waits can run at once."""
    pes_share_device: bool = False
    """Whether `max_resident_groups` is the limit for all PEs together."""
    wave_size: int = 64
    independent_threads: bool = True
    """Whether the other threads of a wave go on while one of them waits. They do not where a wave
    runs in lockstep, as on AMD's GPUs. There, a plan in which a thread waits while another of its
    wave has work of its own is unsupported."""
    launch_shapes: bool = False
    """Whether the runner can launch blocks and grids of two or three dimensions."""
    part_waves: bool = False
    """Whether a workgroup's last wave may make a wave's calls if it is not whole."""
    shared_bytes: int = 0
    """How much of a workgroup's shared memory may be the local side of its transfers."""
    several_streams: bool = False
    """Whether the runner can queue calls on further streams, and join them by events."""
    graphs: bool = False
    """Whether calls on a stream may be captured in a graph, and the runner can do that."""
    compiles_kernels: bool = False
    """Whether each timed or free-running kernel has to be compiled."""
    compiles_for_cpu: bool = False
    """Whether what it builds runs on the CPU, which only emulates the device."""
    syncs_on_entry: tuple[str, ...] = ()
    """Families whose wave and workgroup calls act only once every thread of the group has come."""
    syncs_on_exit: tuple[str, ...] = ()
    """Families whose wave and workgroup calls are done for all threads once any thread returns. For
    a family that is not listed in these two, that behaviour is reported but cannot fail."""
    max_transfer: int = UNLIMITED
    """The most bytes that one call may move."""
    max_reducescatter: int = UNLIMITED
    """The most bytes in the source of the library's own reduce-scatter."""
    max_steps: int = 0
    """If given, the most steps that a case may take, over all its PEs and rounds."""
    scheduled: bool = False
    """Whether a scheduler of ours, and not the chance of hardware, orders the calls of threads and
    the arrival of data. Many rounds and many callers then show nothing that a few do not."""
    long_run: int = 66_000
    """How many calls that wait for a peer a case may make in a row, and still be cheap. The
    default takes a counter of 16 bits past its end."""
    large_heap: bool = False
    """Whether the backend can start the library with buffers that lie 4 GiB into its heap."""
    bench_workgroups: int = 1
    """How many workgroups `bench` spreads a large transfer over."""
    sync_value: int = 0
    sync_size: int = 64
    work_size: int = 64
    """The three above: the header's constants for the pSync and pWrk of active sets."""
    sync_sizes: Mapping[str, int] = field(default_factory=dict)
    """The pSync lengths for particular calls, such as `BCAST_SYNC_SIZE`. Others use `sync_size`."""

    @cached_property
    def own_names(self) -> Mapping[Routine, str]:
        """`names`, less what the backend supplies."""
        if not self.supplied:
            return self.names
        return {key: name for key, name in self.names.items() if key.family not in self.supplied}

    @cached_property
    def levels(self) -> tuple[str, ...]:
        offered = {routine.level for routine in self.own_names}
        return tuple(level for level in LEVELS if level in offered)

    @cached_property
    def spellings(self) -> frozenset[str]:
        return frozenset(routine.spelling for routine in self.names)

    @cached_property
    def types(self) -> frozenset[str]:
        return frozenset(routine.type for routine in self.names)

    def offers(self, family: str, dtype: str = "", level: str = "host", ctx: bool = False) -> bool:
        return Routine(family, dtype, ctx, level) in self.names

    def with_process_calls(self, *, device: bool = False, mpi: bool = False) -> "Contract":
        """Return this contract with the `PROCESS_CALLS` that a runner supplies.

        `device` adds the gauge of a GPU's memory, and `mpi` the calls of MPI.
        """
        calls = [name for name in PROCESS_CALLS if device or name != "device_bytes"]
        calls = [name for name in calls if mpi or not name.startswith("mpi_")]
        names = {**self.names, **{Routine(name): name for name in calls}}
        return replace(self, names=names, supplied=(*self.supplied, *calls))

    def resident_groups(self, pes: int) -> int:
        return max(1, self.max_resident_groups // (pes if self.pes_share_device else 1))

    def why_withheld(self, routine: Routine) -> str | None:
        family, reason = routine.family, self.withheld.get
        in_part = reason(f"{routine.level}:{family}") or reason(f"{family}:{routine.type}")
        return in_part or reason(family)

    def to_record(self) -> dict[str, Any]:
        record = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return record | {"names": [[*routine, name] for routine, name in self.names.items()]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Contract":
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in record.items()
        }
        values["names"] = {Routine(*row[:-1]): row[-1] for row in record["names"]}
        return cls(**values)
