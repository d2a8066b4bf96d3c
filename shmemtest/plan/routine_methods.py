"""Generated from the routine table by tools/routine_methods.py. Do not edit."""

from collections.abc import Callable
from typing import Any, TypedDict, Unpack

import numpy as np

from shmemtest.plan.dtypes import Array
from shmemtest.plan.memory import View
from shmemtest.plan.teams import Team

Integer = int | View | Callable[[int], int | View]
Memory = View | None | Callable[[int], View | None]
Value = complex | np.generic | Array | View | Callable[[int], Any]
Name = str | Callable[[int], str]
Handle = Team | View | str | Callable[[int], Team | View | str]


class Options(TypedDict, total=False):
    """What `call` takes beside a routine's arguments."""

    ctx: View | str | None
    dtype: str | None
    into: View | None
    may_fail: bool
    staging: tuple[int, int] | None
    ping_pong: bool
    psync: View | None


class RoutineMethods:
    """A typed method for each routine family. Each passes its arguments on to `call`."""

    def call(self, family: str, *args: Any, **options: Unpack[Options]) -> View:
        raise NotImplementedError

    def put(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy `nelems` elements of `source` into `dest` on `pe`.

        It takes `ctx=`. Levels: all. From OpenSHMEM 1.0.
        """
        return self.call("put", dest, source, nelems, pe, **kw)

    def get(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy `nelems` elements of `source` on `pe` into `dest`.

        It takes `ctx=`. Levels: all. From OpenSHMEM 1.0.
        """
        return self.call("get", dest, source, nelems, pe, **kw)

    def put_nbi(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy `nelems` elements of `source` into `dest` on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: all. From OpenSHMEM 1.3.
        """
        return self.call("put_nbi", dest, source, nelems, pe, **kw)

    def get_nbi(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy `nelems` elements of `source` on `pe` into `dest`.

        It is complete only after a quiet. It takes `ctx=`. Levels: all. From OpenSHMEM 1.3.
        """
        return self.call("get_nbi", dest, source, nelems, pe, **kw)

    def iput(self, dest: Memory, source: Memory, dst: Integer, sst: Integer, nelems: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Put every `sst`-th element of `source` into every `dst`-th of `dest` on `pe`.

        It takes `ctx=`. Levels: all. From OpenSHMEM 1.0.
        """
        return self.call("iput", dest, source, dst, sst, nelems, pe, **kw)

    def iget(self, dest: Memory, source: Memory, dst: Integer, sst: Integer, nelems: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Get every `sst`-th element of `source` on `pe` into every `dst`-th of `dest`.

        It takes `ctx=`. Levels: all. From OpenSHMEM 1.0.
        """
        return self.call("iget", dest, source, dst, sst, nelems, pe, **kw)

    def ibput(self, dest: Memory, source: Memory, dst: Integer, sst: Integer, bsize: Integer, nblocks: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Put blocks of `bsize` elements, `sst` apart in `source`, `dst` apart on `pe`.

        It takes `ctx=`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("ibput", dest, source, dst, sst, bsize, nblocks, pe, **kw)

    def ibget(self, dest: Memory, source: Memory, dst: Integer, sst: Integer, bsize: Integer, nblocks: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Get blocks of `bsize` elements, `sst` apart on `pe`, `dst` apart in `dest`.

        It takes `ctx=`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("ibget", dest, source, dst, sst, bsize, nblocks, pe, **kw)

    def p(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Write `value` to `dest` on `pe`.

        It takes `ctx=`. Levels: host, stream, thread. From OpenSHMEM 1.0.
        """
        return self.call("p", dest, value, pe, **kw)

    def g(self, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Read `source` on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, stream, thread. From
        OpenSHMEM 1.0.
        """
        return self.call("g", source, pe, **kw)

    def tile_put(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy the tile `source` into `dest` on `pe`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_put", dest, source, pe, **kw)

    def tile_get(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy the tile `source` on `pe` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_get", dest, source, pe, **kw)

    def tile_put_add(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Add the tile `source` to `dest` on `pe`.

        Gives its status, which must be zero unless `may_fail`. Levels: host, thread, wave, wg.
        An extension of OpenSHMEM.
        """
        return self.call("tile_put_add", dest, source, pe, **kw)

    def put_signal(self, dest: Memory, source: Memory, nelems: Integer, sig_addr: Memory, signal: Integer, sig_op: Name, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Put, and once the data has arrived, set or add to `sig_addr` on `pe`.

        It takes `ctx=`. Levels: all. From OpenSHMEM 1.5.
        """
        return self.call("put_signal", dest, source, nelems, sig_addr, signal, sig_op, pe, **kw)

    def put_signal_nbi(self, dest: Memory, source: Memory, nelems: Integer, sig_addr: Memory, signal: Integer, sig_op: Name, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Put, and once the data has arrived, set or add to `sig_addr` on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: all. From OpenSHMEM 1.5.
        """
        return self.call("put_signal_nbi", dest, source, nelems, sig_addr, signal, sig_op, pe, **kw)

    def signal_op(self, sig_addr: Memory, signal: Integer, sig_op: Name, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Set or add to `sig_addr` on `pe`.

        Levels: host, stream, thread. An extension of OpenSHMEM.
        """
        return self.call("signal_op", sig_addr, signal, sig_op, pe, **kw)

    def signal_add(self, sig_addr: Memory, signal: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Add to `sig_addr` on `pe`.

        It takes `ctx=`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("signal_add", sig_addr, signal, pe, **kw)

    def signal_set(self, sig_addr: Memory, signal: Integer, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Set `sig_addr` on `pe`.

        It takes `ctx=`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("signal_set", sig_addr, signal, pe, **kw)

    def signal_fetch(self, sig_addr: Memory, /, **kw: Unpack[Options]) -> View:
        """Read the caller's own signal.

        Gives its result's register. Levels: all. From OpenSHMEM 1.5.
        """
        return self.call("signal_fetch", sig_addr, **kw)

    def signal_wait_until(self, sig_addr: Memory, cmp: Name, value: Integer, /, **kw: Unpack[Options]) -> View:
        """Wait until the caller's signal compares with `value` as `cmp` says.

        Gives its result's register. Levels: host, stream, thread. From OpenSHMEM 1.5.
        """
        return self.call("signal_wait_until", sig_addr, cmp, value, **kw)

    def atomic_fetch(self, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `fetch` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_fetch", source, pe, **kw)

    def atomic_fetch_nbi(self, fetch: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `fetch` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_fetch_nbi", fetch, source, pe, **kw)

    def atomic_set(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `set` to the variable on `pe`.

        It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_set", dest, value, pe, **kw)

    def atomic_swap(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `swap` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_swap", dest, value, pe, **kw)

    def atomic_swap_nbi(self, fetch: Memory, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `swap` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_swap_nbi", fetch, dest, value, pe, **kw)

    def atomic_compare_swap(self, dest: Memory, cond: Value, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `compare_swap` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_compare_swap", dest, cond, value, pe, **kw)

    def atomic_compare_swap_nbi(self, fetch: Memory, dest: Memory, cond: Value, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `compare_swap` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_compare_swap_nbi", fetch, dest, cond, value, pe, **kw)

    def atomic_inc(self, dest: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `inc` to the variable on `pe`.

        It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_inc", dest, pe, **kw)

    def atomic_fetch_inc(self, dest: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `inc` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_fetch_inc", dest, pe, **kw)

    def atomic_fetch_inc_nbi(self, fetch: Memory, dest: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `inc` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_fetch_inc_nbi", fetch, dest, pe, **kw)

    def atomic_add(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `add` to the variable on `pe`.

        It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_add", dest, value, pe, **kw)

    def atomic_fetch_add(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `add` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_fetch_add", dest, value, pe, **kw)

    def atomic_fetch_add_nbi(self, fetch: Memory, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `add` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_fetch_add_nbi", fetch, dest, value, pe, **kw)

    def atomic_and(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `and` to the variable on `pe`.

        It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_and", dest, value, pe, **kw)

    def atomic_or(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `or` to the variable on `pe`.

        It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_or", dest, value, pe, **kw)

    def atomic_xor(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `xor` to the variable on `pe`.

        It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_xor", dest, value, pe, **kw)

    def atomic_fetch_and(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `and` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_fetch_and", dest, value, pe, **kw)

    def atomic_fetch_or(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `or` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_fetch_or", dest, value, pe, **kw)

    def atomic_fetch_xor(self, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `xor` to the variable on `pe`.

        Gives its result's register. It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("atomic_fetch_xor", dest, value, pe, **kw)

    def atomic_fetch_and_nbi(self, fetch: Memory, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `and` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_fetch_and_nbi", fetch, dest, value, pe, **kw)

    def atomic_fetch_or_nbi(self, fetch: Memory, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `or` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_fetch_or_nbi", fetch, dest, value, pe, **kw)

    def atomic_fetch_xor_nbi(self, fetch: Memory, dest: Memory, value: Value, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Apply the atomic `xor` to the variable on `pe`.

        It is complete only after a quiet. It takes `ctx=`. Levels: host, thread. From OpenSHMEM
        1.5.
        """
        return self.call("atomic_fetch_xor_nbi", fetch, dest, value, pe, **kw)

    def fence(self, /, **kw: Unpack[Options]) -> View:
        """Order the caller's earlier updates to each PE before its later ones.

        It takes `ctx=`. Levels: host, thread. From OpenSHMEM 1.0.
        """
        return self.call("fence", **kw)

    def quiet(self, /, **kw: Unpack[Options]) -> View:
        """Complete the caller's operations.

        It takes `ctx=`. Levels: host, stream, thread. From OpenSHMEM 1.0.
        """
        return self.call("quiet", **kw)

    def pe_quiet(self, target_pes: Memory, npes: Integer, /, **kw: Unpack[Options]) -> View:
        """Complete the caller's operations on the listed PEs.

        It takes `ctx=`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("pe_quiet", target_pes, npes, **kw)

    def barrier_all(self, /, **kw: Unpack[Options]) -> View:
        """Complete the default context, and wait for every PE.

        Levels: all. From OpenSHMEM 1.0.
        """
        return self.call("barrier_all", **kw)

    def sync_all(self, /, **kw: Unpack[Options]) -> View:
        """Wait for every PE, and complete nothing.

        Levels: all. From OpenSHMEM 1.4.
        """
        return self.call("sync_all", **kw)

    def team_sync(self, team: Handle, /, **kw: Unpack[Options]) -> View:
        """Wait for every member, and complete nothing.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("team_sync", team, **kw)

    def team_barrier(self, team: Handle, /, **kw: Unpack[Options]) -> View:
        """Complete the context, and wait for every member.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("team_barrier", team, **kw)

    def team_wait(self, team: Handle, /, **kw: Unpack[Options]) -> View:
        """Wait on the stream until the operations of all members are complete.

        Levels: stream. An extension of OpenSHMEM.
        """
        return self.call("team_wait", team, **kw)

    def set_barrier(self, start: Integer, log_stride: Integer, size: Integer, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Complete the default context, and wait for every member.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_barrier", start, log_stride, size, psync, **kw)

    def set_sync(self, start: Integer, log_stride: Integer, size: Integer, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Wait for every member, and complete nothing.

        The members are an active set. Levels: host. From OpenSHMEM 1.4.
        """
        return self.call("set_sync", start, log_stride, size, psync, **kw)

    def broadcast(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy `source` of the member `root` into the members' `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("broadcast", team, dest, source, nelems, root, **kw)

    def collect(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Join the members' sources, of any lengths, in each one's `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("collect", team, dest, source, nelems, **kw)

    def fcollect(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Join the members' sources, of one length, in each one's `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("fcollect", team, dest, source, nelems, **kw)

    def alltoall(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Send each member its block of `source`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("alltoall", team, dest, source, nelems, **kw)

    def alltoalls(self, team: Handle, dest: Memory, source: Memory, dst: Integer, sst: Integer, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Send each member its block of `source`, with strides on both sides.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("alltoalls", team, dest, source, dst, sst, nelems, **kw)

    def sum_reduce(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `sum` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("sum_reduce", team, dest, source, nelems, **kw)

    def prod_reduce(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `prod` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("prod_reduce", team, dest, source, nelems, **kw)

    def min_reduce(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `min` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("min_reduce", team, dest, source, nelems, **kw)

    def max_reduce(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `max` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("max_reduce", team, dest, source, nelems, **kw)

    def and_reduce(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `and` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("and_reduce", team, dest, source, nelems, **kw)

    def or_reduce(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `or` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("or_reduce", team, dest, source, nelems, **kw)

    def xor_reduce(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `xor` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all.
        From OpenSHMEM 1.5.
        """
        return self.call("xor_reduce", team, dest, source, nelems, **kw)

    def sum_inscan(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Sum the sources of the members up to the caller, its own included, into `dest`.

        Gives its status, which must be zero unless `may_fail`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("sum_inscan", team, dest, source, nelems, **kw)

    def sum_exscan(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Sum the sources of the members before the caller into `dest`.

        Gives its status, which must be zero unless `may_fail`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("sum_exscan", team, dest, source, nelems, **kw)

    def sum_reducescatter(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `sum`, and give each member its block.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("sum_reducescatter", team, dest, source, nelems, **kw)

    def prod_reducescatter(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `prod`, and give each member its block.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("prod_reducescatter", team, dest, source, nelems, **kw)

    def min_reducescatter(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `min`, and give each member its block.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("min_reducescatter", team, dest, source, nelems, **kw)

    def max_reducescatter(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `max`, and give each member its block.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("max_reducescatter", team, dest, source, nelems, **kw)

    def and_reducescatter(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `and`, and give each member its block.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("and_reducescatter", team, dest, source, nelems, **kw)

    def or_reducescatter(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `or`, and give each member its block.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("or_reducescatter", team, dest, source, nelems, **kw)

    def xor_reducescatter(self, team: Handle, dest: Memory, source: Memory, nelems: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `xor`, and give each member its block.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: all. An
        extension of OpenSHMEM.
        """
        return self.call("xor_reducescatter", team, dest, source, nelems, **kw)

    def alltoallv(self, team: Handle, dest: Memory, dest_nelems: Memory, dest_displs: Memory, source: Memory, source_nelems: Memory, source_displs: Memory, /, **kw: Unpack[Options]) -> View:
        """Send each member a block of `source`, as long and as placed as the arrays say.

        Gives its status, which must be zero unless `may_fail`. Levels: host, wg. An extension of
        OpenSHMEM.
        """
        return self.call("alltoallv", team, dest, dest_nelems, dest_displs, source, source_nelems, source_displs, **kw)

    def set_broadcast(self, dest: Memory, source: Memory, nelems: Integer, root: Integer, start: Integer, log_stride: Integer, size: Integer, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Copy `source` of the member `root` into the members' `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_broadcast", dest, source, nelems, root, start, log_stride, size, psync, **kw)

    def set_collect(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Join the members' sources, of any lengths, in each one's `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_collect", dest, source, nelems, start, log_stride, size, psync, **kw)

    def set_fcollect(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Join the members' sources, of one length, in each one's `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_fcollect", dest, source, nelems, start, log_stride, size, psync, **kw)

    def set_alltoall(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Send each member its block of `source`.

        The members are an active set. Levels: host. From OpenSHMEM 1.3.
        """
        return self.call("set_alltoall", dest, source, nelems, start, log_stride, size, psync, **kw)

    def set_alltoalls(self, dest: Memory, source: Memory, dst: Integer, sst: Integer, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Send each member its block of `source`, with strides on both sides.

        The members are an active set. Levels: host. From OpenSHMEM 1.3.
        """
        return self.call("set_alltoalls", dest, source, dst, sst, nelems, start, log_stride, size, psync, **kw)

    def set_sum_reduce(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, pwrk: Memory, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `sum` into `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_sum_reduce", dest, source, nelems, start, log_stride, size, pwrk, psync, **kw)

    def set_prod_reduce(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, pwrk: Memory, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `prod` into `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_prod_reduce", dest, source, nelems, start, log_stride, size, pwrk, psync, **kw)

    def set_min_reduce(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, pwrk: Memory, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `min` into `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_min_reduce", dest, source, nelems, start, log_stride, size, pwrk, psync, **kw)

    def set_max_reduce(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, pwrk: Memory, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `max` into `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_max_reduce", dest, source, nelems, start, log_stride, size, pwrk, psync, **kw)

    def set_and_reduce(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, pwrk: Memory, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `and` into `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_and_reduce", dest, source, nelems, start, log_stride, size, pwrk, psync, **kw)

    def set_or_reduce(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, pwrk: Memory, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `or` into `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_or_reduce", dest, source, nelems, start, log_stride, size, pwrk, psync, **kw)

    def set_xor_reduce(self, dest: Memory, source: Memory, nelems: Integer, start: Integer, log_stride: Integer, size: Integer, pwrk: Memory, psync: Memory, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `xor` into `dest`.

        The members are an active set. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_xor_reduce", dest, source, nelems, start, log_stride, size, pwrk, psync, **kw)

    def tile_allgather(self, team: Handle, dest: Memory, source: Memory, /, **kw: Unpack[Options]) -> View:
        """Stack the members' tiles in each one's `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_allgather", team, dest, source, **kw)

    def tile_broadcast(self, team: Handle, dest: Memory, source: Memory, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Copy `source` of the member `root` into the members' `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_broadcast", team, dest, source, root, **kw)

    def tile_gather(self, team: Handle, dest: Memory, source: Memory, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Stack the members' tiles in the `dest` of `root`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_gather", team, dest, source, root, **kw)

    def tile_scatter(self, team: Handle, dest: Memory, source: Memory, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Give each member its tile from the stack in the `source` of `root`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_scatter", team, dest, source, root, **kw)

    def tile_sum_reduce(self, team: Handle, dest: Memory, source: Memory, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `sum` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_sum_reduce", team, dest, source, root, **kw)

    def tile_min_reduce(self, team: Handle, dest: Memory, source: Memory, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `min` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_min_reduce", team, dest, source, root, **kw)

    def tile_max_reduce(self, team: Handle, dest: Memory, source: Memory, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Reduce the members' sources with `max` into `dest`.

        Gives its status, which must be zero unless `may_fail`. It takes `ctx=`. Levels: host,
        thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("tile_max_reduce", team, dest, source, root, **kw)

    def wait_until(self, ivar: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Wait until `ivar` compares as `cmp` says.

        Levels: host, stream, thread. From OpenSHMEM 1.0.
        """
        return self.call("wait_until", ivar, cmp, value, **kw)

    def test(self, ivar: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Say at once whether `ivar` compares as `cmp` says.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.4.
        """
        return self.call("test", ivar, cmp, value, **kw)

    def wait_until_all(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Wait until all of `ivars` compare as `cmp` says.

        Levels: host, stream, thread. From OpenSHMEM 1.5.
        """
        return self.call("wait_until_all", ivars, nelems, status, cmp, value, **kw)

    def wait_until_any(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Wait until any of `ivars` compare as `cmp` says.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("wait_until_any", ivars, nelems, status, cmp, value, **kw)

    def wait_until_some(self, ivars: Memory, nelems: Integer, indices: Memory, status: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Wait until some of `ivars` compare as `cmp` says.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("wait_until_some", ivars, nelems, indices, status, cmp, value, **kw)

    def wait_until_all_vector(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, values: Memory, /, **kw: Unpack[Options]) -> View:
        """Wait until all of `ivars` compare as `cmp` says.

        Each variable has its own value to compare with. Levels: host, stream, thread. From
        OpenSHMEM 1.5.
        """
        return self.call("wait_until_all_vector", ivars, nelems, status, cmp, values, **kw)

    def wait_until_any_vector(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, values: Memory, /, **kw: Unpack[Options]) -> View:
        """Wait until any of `ivars` compare as `cmp` says.

        Each variable has its own value to compare with. Gives its result's register. Levels:
        host, thread. From OpenSHMEM 1.5.
        """
        return self.call("wait_until_any_vector", ivars, nelems, status, cmp, values, **kw)

    def wait_until_some_vector(self, ivars: Memory, nelems: Integer, indices: Memory, status: Memory, cmp: Name, values: Memory, /, **kw: Unpack[Options]) -> View:
        """Wait until some of `ivars` compare as `cmp` says.

        Each variable has its own value to compare with. Gives its result's register. Levels:
        host, thread. From OpenSHMEM 1.5.
        """
        return self.call("wait_until_some_vector", ivars, nelems, indices, status, cmp, values, **kw)

    def test_all(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Say at once whether all of `ivars` compare as `cmp` says.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("test_all", ivars, nelems, status, cmp, value, **kw)

    def test_any(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Say at once whether any of `ivars` compare as `cmp` says.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("test_any", ivars, nelems, status, cmp, value, **kw)

    def test_some(self, ivars: Memory, nelems: Integer, indices: Memory, status: Memory, cmp: Name, value: Value, /, **kw: Unpack[Options]) -> View:
        """Say at once whether some of `ivars` compare as `cmp` says.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("test_some", ivars, nelems, indices, status, cmp, value, **kw)

    def test_all_vector(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, values: Memory, /, **kw: Unpack[Options]) -> View:
        """Say at once whether all of `ivars` compare as `cmp` says.

        Each variable has its own value to compare with. Gives its result's register. Levels:
        host, thread. From OpenSHMEM 1.5.
        """
        return self.call("test_all_vector", ivars, nelems, status, cmp, values, **kw)

    def test_any_vector(self, ivars: Memory, nelems: Integer, status: Memory, cmp: Name, values: Memory, /, **kw: Unpack[Options]) -> View:
        """Say at once whether any of `ivars` compare as `cmp` says.

        Each variable has its own value to compare with. Gives its result's register. Levels:
        host, thread. From OpenSHMEM 1.5.
        """
        return self.call("test_any_vector", ivars, nelems, status, cmp, values, **kw)

    def test_some_vector(self, ivars: Memory, nelems: Integer, indices: Memory, status: Memory, cmp: Name, values: Memory, /, **kw: Unpack[Options]) -> View:
        """Say at once whether some of `ivars` compare as `cmp` says.

        Each variable has its own value to compare with. Gives its result's register. Levels:
        host, thread. From OpenSHMEM 1.5.
        """
        return self.call("test_some_vector", ivars, nelems, indices, status, cmp, values, **kw)

    def set_lock(self, lock: Memory, /, **kw: Unpack[Options]) -> View:
        """Wait for the lock, and take it.

        Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("set_lock", lock, **kw)

    def clear_lock(self, lock: Memory, /, **kw: Unpack[Options]) -> View:
        """Complete the caller's operations, and release the lock.

        Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("clear_lock", lock, **kw)

    def test_lock(self, lock: Memory, /, **kw: Unpack[Options]) -> View:
        """Take the lock if it is free; the result is then zero.

        Gives its result's register. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("test_lock", lock, **kw)

    def set_cache_inv(self, /, **kw: Unpack[Options]) -> View:
        """Manage a cache that is coherent anyway. It was removed in OpenSHMEM 1.5.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("set_cache_inv", **kw)

    def clear_cache_inv(self, /, **kw: Unpack[Options]) -> View:
        """Manage a cache that is coherent anyway. It was removed in OpenSHMEM 1.5.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("clear_cache_inv", **kw)

    def udcflush(self, /, **kw: Unpack[Options]) -> View:
        """Manage a cache that is coherent anyway. It was removed in OpenSHMEM 1.5.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("udcflush", **kw)

    def set_cache_line_inv(self, pointer: Memory, /, **kw: Unpack[Options]) -> View:
        """Manage one line of a cache that is coherent anyway. It was removed in OpenSHMEM 1.5.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("set_cache_line_inv", pointer, **kw)

    def clear_cache_line_inv(self, pointer: Memory, /, **kw: Unpack[Options]) -> View:
        """Manage one line of a cache that is coherent anyway. It was removed in OpenSHMEM 1.5.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("clear_cache_line_inv", pointer, **kw)

    def udcflush_line(self, pointer: Memory, /, **kw: Unpack[Options]) -> View:
        """Manage one line of a cache that is coherent anyway. It was removed in OpenSHMEM 1.5.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("udcflush_line", pointer, **kw)

    def pcontrol(self, level: Integer, /, **kw: Unpack[Options]) -> View:
        """Tell a profiler how much to record. The library itself does nothing.

        Levels: host. From OpenSHMEM 1.5.
        """
        return self.call("pcontrol", level, **kw)

    def team_split_strided(self, parent: Handle, start: Integer, stride: Integer, size: Integer, config: Integer, team_out: Memory, /, **kw: Unpack[Options]) -> View:
        """Make a team of `size` members of `parent`, `stride` apart from `start`.

        Gives its status, which must be zero unless `may_fail`. Levels: host. From OpenSHMEM 1.5.
        """
        return self.call("team_split_strided", parent, start, stride, size, config, team_out, **kw)

    def team_split_2d(self, parent: Handle, xrange: Integer, x_config: Integer, x: Memory, y_config: Integer, y: Memory, /, **kw: Unpack[Options]) -> View:
        """Make the teams of the caller's row and column in a grid `xrange` wide.

        Gives its status, which must be zero unless `may_fail`. Levels: host. From OpenSHMEM 1.5.
        """
        return self.call("team_split_2d", parent, xrange, x_config, x, y_config, y, **kw)

    def team_destroy(self, team: Handle, /, **kw: Unpack[Options]) -> View:
        """Destroy a team that a split has made.

        Levels: host. From OpenSHMEM 1.5.
        """
        return self.call("team_destroy", team, **kw)

    def team_my_pe(self, team: Handle, /, **kw: Unpack[Options]) -> View:
        """Ask for the caller's rank in the team.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("team_my_pe", team, **kw)

    def team_n_pes(self, team: Handle, /, **kw: Unpack[Options]) -> View:
        """Ask for the team's size.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("team_n_pes", team, **kw)

    def team_translate_pe(self, source: Handle, pe: Integer, dest: Handle, /, **kw: Unpack[Options]) -> View:
        """Ask which rank in `dest` the rank `pe` of `source` has.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.5.
        """
        return self.call("team_translate_pe", source, pe, dest, **kw)

    def team_get_config(self, team: Handle, config_out: Memory, /, **kw: Unpack[Options]) -> View:
        """Ask how many contexts the team was made for.

        Gives its status, which must be zero unless `may_fail`. Levels: host. From OpenSHMEM 1.5.
        """
        return self.call("team_get_config", team, config_out, **kw)

    def ctx_create(self, options: Name, ctx_out: Memory, /, **kw: Unpack[Options]) -> View:
        """Make a context.

        Gives its status, which must be zero unless `may_fail`. Levels: host, wg. From OpenSHMEM
        1.4.
        """
        return self.call("ctx_create", options, ctx_out, **kw)

    def team_create_ctx(self, team: Handle, options: Name, ctx_out: Memory, /, **kw: Unpack[Options]) -> View:
        """Make a context in which PEs are counted within the team.

        Gives its status, which must be zero unless `may_fail`. Levels: host, wg. From OpenSHMEM
        1.5.
        """
        return self.call("team_create_ctx", team, options, ctx_out, **kw)

    def ctx_destroy(self, ctx: Handle, /, **kw: Unpack[Options]) -> View:
        """Complete a context, and destroy it.

        Levels: host, wg. From OpenSHMEM 1.4.
        """
        return self.call("ctx_destroy", ctx, **kw)

    def ctx_get_team(self, ctx: Handle, team_out: Memory, /, **kw: Unpack[Options]) -> View:
        """Ask for a context's team.

        Gives its status, which must be zero unless `may_fail`. Levels: host. From OpenSHMEM 1.5.
        """
        return self.call("ctx_get_team", ctx, team_out, **kw)

    def ctx_session_start(self, ctx: Handle, session: Name, total_ops: Integer, /, **kw: Unpack[Options]) -> View:
        """Hint at how a context is about to be used.

        Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("ctx_session_start", ctx, session, total_ops, **kw)

    def ctx_session_stop(self, ctx: Handle, /, **kw: Unpack[Options]) -> View:
        """Withdraw the hints for a context. This completes nothing.

        Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("ctx_session_stop", ctx, **kw)

    def malloc(self, size: Integer, /, **kw: Unpack[Options]) -> View:
        """Allocate `size` symmetric bytes.

        Gives a register that holds the address. Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("malloc", size, **kw)

    def calloc(self, count: Integer, size: Integer, /, **kw: Unpack[Options]) -> View:
        """Allocate `count` zeroed elements of `size` bytes.

        Gives a register that holds the address. Levels: host. From OpenSHMEM 1.4.
        """
        return self.call("calloc", count, size, **kw)

    def align(self, alignment: Integer, size: Integer, /, **kw: Unpack[Options]) -> View:
        """Allocate `size` symmetric bytes at a multiple of `alignment`.

        Gives a register that holds the address. Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("align", alignment, size, **kw)

    def realloc(self, pointer: Memory, size: Integer, /, **kw: Unpack[Options]) -> View:
        """Resize a symmetric block, keeping its contents.

        Gives a register that holds the address. Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("realloc", pointer, size, **kw)

    def malloc_with_hints(self, size: Integer, hints: Name, /, **kw: Unpack[Options]) -> View:
        """Allocate `size` symmetric bytes for the use that `hints` names.

        Gives a register that holds the address. Levels: host. From OpenSHMEM 1.5.
        """
        return self.call("malloc_with_hints", size, hints, **kw)

    def free(self, pointer: Memory, /, **kw: Unpack[Options]) -> View:
        """Release a symmetric block.

        Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("free", pointer, **kw)

    def ptr(self, pointer: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Ask for the address at which the caller can load and store this memory of `pe`.

        Gives a register that holds the address. Levels: host, thread. From OpenSHMEM 1.0.
        """
        return self.call("ptr", pointer, pe, **kw)

    def team_ptr(self, team: Handle, pointer: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Like `ptr`, where `pe` is a rank in the team.

        Gives a register that holds the address. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("team_ptr", team, pointer, pe, **kw)

    def addr_accessible(self, pointer: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Ask whether this memory of `pe` can be reached.

        Gives its result's register. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("addr_accessible", pointer, pe, **kw)

    def my_pe(self, /, **kw: Unpack[Options]) -> View:
        """Ask for the caller's number.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.2.
        """
        return self.call("my_pe", **kw)

    def n_pes(self, /, **kw: Unpack[Options]) -> View:
        """Ask for the number of PEs.

        Gives its result's register. Levels: host, thread. From OpenSHMEM 1.2.
        """
        return self.call("n_pes", **kw)

    def pe_accessible(self, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Ask whether `pe` can be reached.

        Gives its result's register. Levels: host. From OpenSHMEM 1.0.
        """
        return self.call("pe_accessible", pe, **kw)

    def info_get_version(self, major: Memory, minor: Memory, /, **kw: Unpack[Options]) -> View:
        """Ask which version of OpenSHMEM the library claims.

        Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("info_get_version", major, minor, **kw)

    def info_get_name(self, name: Memory, /, **kw: Unpack[Options]) -> View:
        """Ask for the library's name.

        Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("info_get_name", name, **kw)

    def wtime(self, /, **kw: Unpack[Options]) -> View:
        """Read the library's clock, in seconds.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("wtime", **kw)

    def query_thread(self, provided: Memory, /, **kw: Unpack[Options]) -> View:
        """Ask for the thread level in force.

        Levels: host. From OpenSHMEM 1.4.
        """
        return self.call("query_thread", provided, **kw)

    def query_initialized(self, initialized: Memory, /, **kw: Unpack[Options]) -> View:
        """Ask whether the library is running.

        Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("query_initialized", initialized, **kw)

    def init_again(self, /, **kw: Unpack[Options]) -> View:
        """Start the library once more. The plan needs its own launch.

        Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("init_again", **kw)

    def init_thread_again(self, requested: Name, provided: Memory, /, **kw: Unpack[Options]) -> View:
        """Like `init_again`, asking for a thread level.

        Gives its status, which must be zero unless `may_fail`. Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("init_thread_again", requested, provided, **kw)

    def inner_finalize(self, /, **kw: Unpack[Options]) -> View:
        """Undo a start that is not the only one: a barrier, and no more.

        Levels: host. From OpenSHMEM 1.6.
        """
        return self.call("inner_finalize", **kw)

    def global_exit(self, code: Integer, /, **kw: Unpack[Options]) -> View:
        """End every PE, with the status `code`.

        Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("global_exit", code, **kw)

    def finalize(self, /, **kw: Unpack[Options]) -> View:
        """End the library. The plan needs its own launch, and ends with it stopped.

        Levels: host. From OpenSHMEM 1.2.
        """
        return self.call("finalize", **kw)

    def allocated_bytes(self, /, **kw: Unpack[Options]) -> View:
        """Measure the memory that the process has got from malloc.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("allocated_bytes", **kw)

    def mapped_bytes(self, /, **kw: Unpack[Options]) -> View:
        """Measure the address space of the process.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mapped_bytes", **kw)

    def device_bytes(self, /, **kw: Unpack[Options]) -> View:
        """Measure the memory that is taken on the PE's device.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("device_bytes", **kw)

    def open_files(self, /, **kw: Unpack[Options]) -> View:
        """Count the descriptors of the process.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("open_files", **kw)

    def running_threads(self, /, **kw: Unpack[Options]) -> View:
        """Count the threads of the process.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("running_threads", **kw)

    def malloc_address(self, /, **kw: Unpack[Options]) -> View:
        """Give the address of a small block from the C library's malloc.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("malloc_address", **kw)

    def stack_address(self, /, **kw: Unpack[Options]) -> View:
        """Give an address on the caller's stack.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("stack_address", **kw)

    def start_child(self, /, **kw: Unpack[Options]) -> View:
        """Fork a child that only sleeps. The result is its number, or -1.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("start_child", **kw)

    def end_child(self, child: Integer, /, **kw: Unpack[Options]) -> View:
        """End a child, and wait for it.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("end_child", child, **kw)

    def set_alarms(self, microseconds: Integer, /, **kw: Unpack[Options]) -> View:
        """Have a signal interrupt the process at this interval; with 0, no longer.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("set_alarms", microseconds, **kw)

    def mpi_initialized(self, /, **kw: Unpack[Options]) -> View:
        """Ask whether MPI has been started.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mpi_initialized", **kw)

    def mpi_finalized(self, /, **kw: Unpack[Options]) -> View:
        """Ask whether MPI has been ended.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mpi_finalized", **kw)

    def mpi_init(self, /, **kw: Unpack[Options]) -> View:
        """Start MPI. The plan needs its own launch.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mpi_init", **kw)

    def mpi_finalize(self, /, **kw: Unpack[Options]) -> View:
        """End MPI. The plan needs its own launch.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mpi_finalize", **kw)

    def mpi_total(self, own: Integer, /, **kw: Unpack[Options]) -> View:
        """Add up a number from each PE, with MPI_Allreduce.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mpi_total", own, **kw)

    def mpi_start_ring(self, own: Integer, /, **kw: Unpack[Options]) -> View:
        """Start to pass a number to the next MPI rank, and leave sends and receives pending.

        Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mpi_start_ring", own, **kw)

    def mpi_finish_ring(self, /, **kw: Unpack[Options]) -> View:
        """Complete that, and return the previous rank's number.

        Gives its result's register. Levels: host. An extension of OpenSHMEM.
        """
        return self.call("mpi_finish_ring", **kw)

    def group_fence(self, /, **kw: Unpack[Options]) -> View:
        """Sync the group, and order its earlier updates to each PE before its later ones.

        Levels: wave, wg. An extension of OpenSHMEM.
        """
        return self.call("group_fence", **kw)

    def group_quiet(self, /, **kw: Unpack[Options]) -> View:
        """Sync the group, and complete its operations.

        Levels: wave, wg. An extension of OpenSHMEM.
        """
        return self.call("group_quiet", **kw)

    def flush(self, /, **kw: Unpack[Options]) -> View:
        """Wait until the sources of the caller's non-blocking puts may be reused.

        Levels: all. An extension of OpenSHMEM.
        """
        return self.call("flush", **kw)

    def give_smem(self, /, **kw: Unpack[Options]) -> View:
        """Lend the library some of the workgroup's shared memory, to stage transfers in.

        Levels: wg. An extension of OpenSHMEM.
        """
        return self.call("give_smem", **kw)

    def release_smem(self, /, **kw: Unpack[Options]) -> View:
        """Take back the shared memory that was lent, as a kernel must before it ends.

        Levels: wg. An extension of OpenSHMEM.
        """
        return self.call("release_smem", **kw)

    def mc_ptr(self, team: Handle, pointer: Memory, /, **kw: Unpack[Options]) -> View:
        """Ask for the address at which a store reaches this memory of every member.

        Gives a register that holds the address. Levels: host, thread. An extension of OpenSHMEM.
        """
        return self.call("mc_ptr", team, pointer, **kw)

    def team_get_uniqueid(self, id: Memory, /, **kw: Unpack[Options]) -> View:
        """Make an id for a new team.

        Gives its status, which must be zero unless `may_fail`. Levels: host. An extension of
        OpenSHMEM.
        """
        return self.call("team_get_uniqueid", id, **kw)

    def team_init(self, id: Integer, size: Integer, rank: Integer, team_out: Memory, /, **kw: Unpack[Options]) -> View:
        """Make a team of the `size` PEs that bring this id.

        Gives its status, which must be zero unless `may_fail`. Levels: host. An extension of
        OpenSHMEM.
        """
        return self.call("team_init", id, size, rank, team_out, **kw)

    def warpgroup_barrier(self, team: Handle, /, **kw: Unpack[Options]) -> View:
        """A team's barrier, for a workgroup of 128 threads.

        Gives its status, which must be zero unless `may_fail`. Levels: wg. An extension of
        OpenSHMEM.
        """
        return self.call("warpgroup_barrier", team, **kw)

    def tile_warpgroup_put(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """A tile put, for a workgroup of 128 threads.

        Gives its status, which must be zero unless `may_fail`. Levels: wg. An extension of
        OpenSHMEM.
        """
        return self.call("tile_warpgroup_put", dest, source, pe, **kw)

    def tile_warpgroup_get(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """A tile get, for a workgroup of 128 threads.

        Gives its status, which must be zero unless `may_fail`. Levels: wg. An extension of
        OpenSHMEM.
        """
        return self.call("tile_warpgroup_get", dest, source, pe, **kw)

    def qp_create(self, count: Integer, qps: Memory, /, **kw: Unpack[Options]) -> View:
        """Make `count` queue pairs to every PE.

        Gives its status, which must be zero unless `may_fail`. Levels: host. An extension of
        OpenSHMEM.
        """
        return self.call("qp_create", count, qps, **kw)

    def qp_put(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """A put on a queue pair.

        Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_put", dest, source, nelems, pe, qp, **kw)

    def qp_put_nbi(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """A put on a queue pair.

        It is complete only after a quiet. Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_put_nbi", dest, source, nelems, pe, qp, **kw)

    def qp_get(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """A get on a queue pair.

        Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_get", dest, source, nelems, pe, qp, **kw)

    def qp_get_nbi(self, dest: Memory, source: Memory, nelems: Integer, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """A get on a queue pair.

        It is complete only after a quiet. Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_get_nbi", dest, source, nelems, pe, qp, **kw)

    def qp_p(self, dest: Memory, value: Value, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """Write `value` to `dest` on `pe`, on a queue pair.

        Levels: thread. An extension of OpenSHMEM.
        """
        return self.call("qp_p", dest, value, pe, qp, **kw)

    def qp_g(self, source: Memory, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """Read `source` on `pe`, on a queue pair.

        Gives its result's register. Levels: thread. An extension of OpenSHMEM.
        """
        return self.call("qp_g", source, pe, qp, **kw)

    def qp_put_signal(self, dest: Memory, source: Memory, nelems: Integer, sig_addr: Memory, signal: Integer, sig_op: Name, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """A put-with-signal on a queue pair.

        Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_put_signal", dest, source, nelems, sig_addr, signal, sig_op, pe, qp, **kw)

    def qp_put_signal_nbi(self, dest: Memory, source: Memory, nelems: Integer, sig_addr: Memory, signal: Integer, sig_op: Name, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """A put-with-signal on a queue pair.

        It is complete only after a quiet. Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_put_signal_nbi", dest, source, nelems, sig_addr, signal, sig_op, pe, qp, **kw)

    def qp_signal_op(self, sig_addr: Memory, signal: Integer, sig_op: Name, pe: Integer, qp: Integer, /, **kw: Unpack[Options]) -> View:
        """Set or add to `sig_addr` on `pe`, on a queue pair.

        Levels: thread. An extension of OpenSHMEM.
        """
        return self.call("qp_signal_op", sig_addr, signal, sig_op, pe, qp, **kw)

    def qp_fence(self, pe: Integer, qps: Memory, count: Integer, /, **kw: Unpack[Options]) -> View:
        """Order the updates to `pe` on these queue pairs.

        Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_fence", pe, qps, count, **kw)

    def qp_quiet(self, pe: Integer, qps: Memory, count: Integer, /, **kw: Unpack[Options]) -> View:
        """Complete the operations to `pe` on these queue pairs.

        Levels: thread, wave, wg. An extension of OpenSHMEM.
        """
        return self.call("qp_quiet", pe, qps, count, **kw)

    def array_put(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Pass two views, as they are, to the binding's put.

        Gives its status, which must be zero unless `may_fail`. Levels: host, stream. An
        extension of OpenSHMEM.
        """
        return self.call("array_put", dest, source, pe, **kw)

    def array_put_nbi(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Pass two views, as they are, to the binding's put.

        It is complete only after a quiet. Gives its status, which must be zero unless
        `may_fail`. Levels: host, stream. An extension of OpenSHMEM.
        """
        return self.call("array_put_nbi", dest, source, pe, **kw)

    def array_get(self, dest: Memory, source: Memory, pe: Integer, /, **kw: Unpack[Options]) -> View:
        """Pass two views, as they are, to the binding's get.

        Gives its status, which must be zero unless `may_fail`. Levels: host, stream. An
        extension of OpenSHMEM.
        """
        return self.call("array_get", dest, source, pe, **kw)

    def array_broadcast(self, team: Handle, dest: Memory, source: Memory, root: Integer, /, **kw: Unpack[Options]) -> View:
        """Pass two views, as they are, to the binding's broadcast.

        Gives its status, which must be zero unless `may_fail`. Levels: host, stream. An
        extension of OpenSHMEM.
        """
        return self.call("array_broadcast", team, dest, source, root, **kw)
