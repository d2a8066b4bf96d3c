/* The PTO dialect: each routine as one instruction, over what pto.cpp supplies. */
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <pto/pto-inst.hpp>

#include "runner.h"

typedef int32_t signal_t;

/* World PEs start, start + stride, ... Teams that exist at one time have different slots. */
struct team_t {
    int32_t start, stride, size, slot;
    int pe(int rank) const { return start + rank * stride; }
};

struct team_config_t {
    int num_contexts;
};

#define NUM_CONTEXTS_MASK 1
#define kind_of_team(team) ((team).size ? HANDLE_NEW : HANDLE_INVALID)

team_t to_team(int64_t operand);

inline pto::comm::WaitCmp to_cmp(int64_t cmp)
{
    using enum pto::comm::WaitCmp;
    static const pto::comm::WaitCmp values[] = {EQ, NE, GT, GE, LT, LE};
    return values[cmp];
}

inline pto::comm::NotifyOp to_sig_op(int64_t op)
{
    return op == SIG_OP_SET ? pto::comm::NotifyOp::Set : pto::comm::NotifyOp::AtomicAdd;
}

/* Ours, because PTO has none of these. */
namespace runner {

/* Where this process sees `pe`'s copy of an address in its own heap. */
void *address_on(int pe, const void *address);
int team_split_strided(team_t parent, int start, int stride, int size, team_config_t *, long,
                       team_t *team);
int team_sync(team_t team);
inline void team_destroy(team_t) {}
/* Waits for the calling core's `pending` events. */
void quiet();
inline thread_local pto::comm::AsyncSession session;
inline thread_local std::vector<pto::comm::AsyncEvent> pending;
inline void fence() { quiet(); }
inline int team_barrier(team_t team) { return quiet(), team_sync(team); }
inline void sync_all() { team_sync(to_team(TEAM_WORLD)); }
inline void barrier_all() { team_barrier(to_team(TEAM_WORLD)); }
inline int my_pe() { return control->pe; }
inline int n_pes() { return control->pes; }

} // namespace runner

namespace issue {

namespace comm = pto::comm;
constexpr int ANY = pto::DYNAMIC;
using Shape = pto::Shape<ANY, ANY, ANY, ANY, ANY>;
using Stride = pto::Stride<ANY, ANY, ANY, ANY, ANY>;
template <typename T> using Tensor = pto::GlobalTensor<T, Shape, Stride, pto::Layout::ND>;
template <typename T>
using Stage = pto::Tile<pto::TileType::Vec, T, STAGING, STAGING, pto::BLayout::RowMajor, ANY, ANY>;
enum Side { DEST, SOURCE };

/* A tile in PTO's five dimensions. Its first becomes the rows, along which gather and scatter
   stack. A device needs adjacent columns, so any other layout has a single column. */
class Geometry {
  public:
    explicit Geometry(const struct tile *tile) : tile_(tile)
    {
        int last = tile->rank - 1;
        if (last > 0 && tile->dest_stride[last] == 1 && tile->source_stride[last] == 1)
            place(last--, COLUMNS);
        place(0, ROWS);
        for (int outer = ROWS - 1; last > 0;)
            place(last--, outer--);
    }

    template <typename T> Tensor<T> tensor(Side side, const T *first, int stacked = 1) const
    {
        const int64_t *n = extent_, *s = stride_[side];
        return Tensor<T>(const_cast<T *>(first), Shape(n[0], n[1], n[2], n[3] * stacked, n[4]),
                         Stride(s[0], s[1], s[2], s[3], s[4]));
    }

    template <typename T> Tensor<T> tensor_on(int pe, Side side, const T *first) const
    {
        return tensor(side, (T *)runner::address_on(pe, first));
    }

    /* The n-th staging tile. One that holds the whole tensor must have exactly its shape. */
    template <typename T> Stage<T> stage(int number) const
    {
        int64_t rows = tile_->staging_rows ? tile_->staging_rows : STAGING;
        int64_t columns = tile_->staging_columns ? tile_->staging_columns : STAGING;
        int64_t all_rows = extent_[0] * extent_[1] * extent_[2] * extent_[ROWS];
        if (all_rows && extent_[COLUMNS] && all_rows <= rows && extent_[COLUMNS] <= columns)
            rows = all_rows, columns = extent_[COLUMNS];
        Stage<T> stage(rows, columns);
        pto::TASSIGN(stage, number * STAGING * STAGING * sizeof(T));
        return stage;
    }

    /* Gives an instruction one staging tile, or with ping-pong two. */
    template <typename T, typename Instruction> int staged(Instruction instruction) const
    {
        Stage<T> ping = stage<T>(0), pong = stage<T>(1);
        if (tile_->ping_pong)
            instruction(ping, pong);
        else
            instruction(ping);
        return 0;
    }

  private:
    enum { ROWS = 3, COLUMNS = 4 };

    void place(int ours, int theirs)
    {
        extent_[theirs] = tile_->extent[ours];
        stride_[DEST][theirs] = tile_->dest_stride[ours];
        stride_[SOURCE][theirs] = tile_->source_stride[ours];
    }

    const struct tile *tile_;
    int64_t extent_[5] = {1, 1, 1, 1, 1}, stride_[2][5] = {{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}};
};

template <pto::AtomicType atomic = pto::AtomicType::AtomicNone, typename T>
int tile_put(T *dest, const T *source, const struct tile *tile, int pe)
{
    Geometry geometry(tile);
    Tensor<T> to = geometry.tensor_on(pe, DEST, dest), from = geometry.tensor(SOURCE, source);
    return geometry.staged<T>([&](auto &...stages) { comm::TPUT<atomic>(to, from, stages...); });
}

template <typename T> int tile_put_add(T *dest, const T *source, const struct tile *tile, int pe)
{
    return tile_put<pto::AtomicType::AtomicAdd>(dest, source, tile, pe);
}

template <typename T> int tile_get(T *dest, const T *source, const struct tile *tile, int pe)
{
    Geometry geometry(tile);
    Tensor<T> to = geometry.tensor(DEST, dest), from = geometry.tensor_on(pe, SOURCE, source);
    return geometry.staged<T>([&](auto &...stages) { comm::TGET(to, from, stages...); });
}

inline struct tile one_row(int64_t bytes) { return {2, {1, bytes}, {}, {bytes, 1}, {bytes, 1}}; }

inline void put(void *dest, const void *source, size_t bytes, int pe)
{
    struct tile row = one_row(bytes);
    tile_put((uint8_t *)dest, (const uint8_t *)source, &row, pe);
}

inline void get(void *dest, const void *source, size_t bytes, int pe)
{
    struct tile row = one_row(bytes);
    tile_get((uint8_t *)dest, (const uint8_t *)source, &row, pe);
}

inline Tensor<uint8_t> flat(const void *first, int64_t bytes)
{
    return {(uint8_t *)first, Shape(1, 1, 1, 1, bytes), Stride(bytes, bytes, bytes, bytes, 1)};
}

inline void put_nbi(void *dest, const void *source, size_t bytes, int pe)
{
    Tensor<uint8_t> to = flat(runner::address_on(pe, dest), bytes), from = flat(source, bytes);
    runner::pending.push_back(comm::TPUT_ASYNC(to, from, runner::session));
}

inline void get_nbi(void *dest, const void *source, size_t bytes, int pe)
{
    Tensor<uint8_t> to = flat(dest, bytes), from = flat(runner::address_on(pe, source), bytes);
    runner::pending.push_back(comm::TGET_ASYNC(to, from, runner::session));
}

/* Every member calls this, but only the root issues the instruction: it takes the group of all
   members' tensors on the `remote` side, and the root's own `stacked` tiles on the other. */
template <typename T, typename Instruction>
int collective(team_t team, int root, const Geometry &geometry, Side remote, T *dest,
               const T *source, int stacked, Instruction instruction)
{
    runner::team_sync(team);
    if (team.pe(root) == control->pe) {
        const T *first[] = {dest, source};
        Side local = remote == DEST ? SOURCE : DEST;
        std::vector<Tensor<T>> members;
        for (int rank = 0; rank < team.size; rank++)
            members.push_back(geometry.tensor_on(team.pe(rank), remote, first[remote]));
        comm::ParallelGroup<Tensor<T>> group(members.data(), team.size, root);
        Tensor<T> own = geometry.tensor(local, first[local], stacked);
        geometry.staged<T>([&](auto &...stages) { instruction(group, own, stages...); });
    }
    return runner::team_sync(team);
}

template <typename T>
int tile_broadcast(team_t team, T *dest, const T *source, const struct tile *tile, int root)
{
    return collective(team, root, Geometry(tile), DEST, dest, source, 1,
                      [](auto &...operands) { comm::TBROADCAST(operands...); });
}

template <typename T>
int tile_gather(team_t team, T *dest, const T *source, const struct tile *tile, int root)
{
    return collective(team, root, Geometry(tile), SOURCE, dest, source, team.size,
                      [](auto &...operands) { comm::TGATHER(operands...); });
}

template <typename T>
int tile_scatter(team_t team, T *dest, const T *source, const struct tile *tile, int root)
{
    return collective(team, root, Geometry(tile), DEST, dest, source, team.size,
                      [](auto &...operands) { comm::TSCATTER(operands...); });
}

template <typename T>
int reduce(comm::ReduceOp op, team_t team, T *dest, const T *source, const struct tile *tile,
           int root)
{
    Geometry geometry(tile);
    return collective(team, root, geometry, SOURCE, dest, source, 1,
                      [&](auto &group, auto &result, auto &...stages) {
                          Stage<T> total = geometry.stage<T>(2);
                          comm::TREDUCE(group, result, total, stages..., op);
                      });
}

int tile_sum_reduce(auto... operands) { return reduce(comm::ReduceOp::Sum, operands...); }
int tile_min_reduce(auto... operands) { return reduce(comm::ReduceOp::Min, operands...); }
int tile_max_reduce(auto... operands) { return reduce(comm::ReduceOp::Max, operands...); }

inline void signal_op(signal_t *address, signal_t value, comm::NotifyOp op, int pe)
{
    comm::Signal signal((signal_t *)runner::address_on(pe, address));
    comm::TNOTIFY(signal, value, op);
}

inline void wait_until(signal_t *address, comm::WaitCmp cmp, signal_t value)
{
    comm::Signal signal(address);
    comm::TWAIT(signal, value, cmp);
}

/* TWAIT gives no value, so this is what the signal holds just after it. */
inline signal_t signal_wait_until(signal_t *address, comm::WaitCmp cmp, signal_t value)
{
    wait_until(address, cmp, value);
    return __atomic_load_n(address, __ATOMIC_RELAXED);
}

inline int test(signal_t *address, comm::WaitCmp cmp, signal_t value)
{
    comm::Signal signal(address);
    return comm::TTEST(signal, value, cmp);
}

} // namespace issue
