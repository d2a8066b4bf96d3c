/* The ACLSHMEM dialect: start-up, device memory and the stream. Not yet run on hardware. */
#include "aclshmem.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

/* The runtime underneath is not under test, so its failures are ours. */
#define ACL(call)                                                                                  \
    do {                                                                                           \
        if (int status = (call))                                                                   \
            broken("%s returned %d", #call, status);                                               \
    } while (0)

aclrtStream stream;

namespace {

constexpr size_t SPARE_HEAP = 64 << 20; /* for the testers that allocate */
constexpr size_t COPY_ALIGNMENT = 64;
int device;
bool over_roce;

bool is_set(const char *variable, const char *value) { return !strcmp(getenv(variable), value); }

void exit_unless_zero(int status, const char *routine)
{
    if (status) {
        fprintf(stderr, "%s returned %d\n", routine, status);
        exit(1);
    }
}

bool within(const void *address, const void *first, size_t bytes)
{
    return (uintptr_t)address - (uintptr_t)first < bytes;
}

/* Of the addresses that the runner copies, only the mailbox and the cells are not the device's. */
bool on_host(const void *address)
{
    return within(address, control, control->offset[SPACE_CELLS] + control->capacity[SPACE_CELLS]) ||
           within(address, program.spaces[SPACE_CELLS], control->capacity[SPACE_CELLS]);
}

aclrtMemcpyKind direction(bool to_host, bool from_host)
{
    if (from_host)
        return to_host ? ACL_MEMCPY_HOST_TO_HOST : ACL_MEMCPY_HOST_TO_DEVICE;
    return to_host ? ACL_MEMCPY_DEVICE_TO_HOST : ACL_MEMCPY_DEVICE_TO_DEVICE;
}

/* CANN queues no copy within the host, and one within the device only between aligned addresses. */
bool can_queue_copy(const void *dest, const void *source, aclrtMemcpyKind kind)
{
    if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE)
        return (uintptr_t)dest % COPY_ALIGNMENT == 0 && (uintptr_t)source % COPY_ALIGNMENT == 0;
    return kind != ACL_MEMCPY_HOST_TO_HOST;
}

size_t type_size(int64_t type)
{
    switch (type) {
    case TYPE_CHAR: case TYPE_INT8: case TYPE_UINT8: return 1;
    case TYPE_INT16: case TYPE_UINT16: return 2;
    case TYPE_FLOAT: case TYPE_INT: case TYPE_INT32: case TYPE_UINT32: return 4;
    case TYPE_DOUBLE: case TYPE_LONG: case TYPE_INT64: case TYPE_UINT64: return 8;
    default: broken("type %lld is not one of ACLSHMEM's", (long long)type);
    }
}

std::vector<char> fetched(const void *source, size_t bytes)
{
    std::vector<char> copy(bytes);
    ACL(aclrtMemcpy(copy.data(), bytes, source, bytes, direction(true, on_host(source))));
    return copy;
}

} // namespace

void await_device() { ACL(aclrtSynchronizeDevice()); }

signal_t read_signal(const signal_t *signal)
{
    return *(signal_t *)fetched(signal, sizeof *signal).data();
}

void library_start(void)
{
    uint32_t devices = 0;
    ACL(aclInit(nullptr));
    ACL(aclrtGetDeviceCount(&devices));
    if (!devices)
        broken("this host has no Ascend device");
    device = local_rank() % devices;
    ACL(aclrtSetDevice(device));
    ACL(aclrtCreateStream(&stream));

    static aclshmemx_init_attr_t attributes; /* the library keeps pointers to these two */
    static aclshmemx_uniqueid_t id;
    static_assert(sizeof id <= sizeof control->unique_id);
    size_t heap = ((control->capacity[SPACE_HEAP] + GUARD) / SPARE_HEAP + 2) * SPARE_HEAP;
    bool by_id = is_set("SHMEMTEST_BOOTSTRAP", "uid");
    exit_unless_zero(aclshmemx_set_conf_store_tls(false, nullptr, 0), "set_conf_store_tls");
    if (by_id) {
        if (control->rank == 0)
            exit_unless_zero(aclshmemx_get_uniqueid(&id), "aclshmemx_get_uniqueid");
        memcpy(control->unique_id, &id, sizeof id);
        share_unique_id();
        memcpy(&id, control->unique_id, sizeof id);
        exit_unless_zero(
            aclshmemx_set_attr_uniqueid_args(control->rank, control->ranks, heap, &id, &attributes),
            "aclshmemx_set_attr_uniqueid_args");
    } else {
        attributes.my_pe = control->rank;
        attributes.n_pes = control->ranks;
        attributes.local_mem_size = heap;
        snprintf(attributes.ip_port, sizeof attributes.ip_port, "tcp://%s",
                 getenv("SHMEMTEST_ADDRESS"));
    }
    over_roce = is_set("SHMEMTEST_ENGINE", "roce");
    attributes.option_attr.data_op_engine_type = over_roce ? ACLSHMEM_DATA_OP_ROCE
                                                 : is_set("SHMEMTEST_ENGINE", "sdma")
                                                     ? ACLSHMEM_DATA_OP_SDMA
                                                     : ACLSHMEM_DATA_OP_MTE;
    auto bootstrap = by_id ? ACLSHMEMX_INIT_WITH_UNIQUEID : ACLSHMEMX_INIT_WITH_DEFAULT;
    exit_unless_zero(aclshmemx_init_attr(bootstrap, &attributes), "aclshmemx_init_attr");
    control->pe = aclshmem_my_pe();
    control->pes = aclshmem_n_pes();
}

void library_stop(void)
{
    exit_unless_zero(aclshmem_finalize(), "aclshmem_finalize");
    ACL(aclrtDestroyStream(stream));
    ACL(aclrtResetDevice(device));
    ACL(aclFinalize());
}

char *library_space(int64_t space, size_t bytes)
{
    void *block = nullptr;
    if (space == SPACE_HEAP)
        block = aclshmem_malloc(bytes + GUARD);
    else if (space == SPACE_CELLS)
        ACL(aclrtMallocHost(&block, bytes + GUARD));
    else
        ACL(aclrtMalloc(&block, bytes + GUARD, ACL_MEM_MALLOC_HUGE_FIRST));
    return block ? (char *)block + -(uintptr_t)block % GUARD : nullptr;
}

void library_progress(void) { sleep_us(200); /* the devices need nothing from their hosts */ }

void library_barrier(void)
{
    if (over_roce)
        aclshmemx_handle_wait({ACLSHMEM_TEAM_WORLD}, stream);
    else
        aclshmem_barrier_all();
    await_device();
}

void library_copy(void *dest, const void *source, size_t bytes, int64_t level)
{
    if (!bytes)
        return;
    aclrtMemcpyKind kind = direction(on_host(dest), on_host(source));
    if (level == LEVEL_STREAM && can_queue_copy(dest, source, kind)) {
        ACL(aclrtMemcpyAsync(dest, bytes, source, bytes, kind, stream));
        return;
    }
    if (level == LEVEL_STREAM)
        ACL(aclrtSynchronizeStream(stream));
    ACL(aclrtMemcpy(dest, bytes, source, bytes, kind));
}

/* With no kernels of our own, a composed reduction takes its operands through the host. */
void library_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type,
                     int64_t level)
{
    size_t bytes = count * type_size(type);
    if (!bytes)
        return;
    if (level == LEVEL_STREAM)
        ACL(aclrtSynchronizeStream(stream));
    std::vector<char> total = fetched(dest, bytes);
    combine(total.data(), fetched(source, bytes).data(), count, op, type);
    ACL(aclrtMemcpy(dest, bytes, total.data(), bytes, direction(on_host(dest), true)));
}

/* A stream is held back by queueing its next call late. */
void library_delay(int64_t microseconds, int64_t level)
{
    if (level == LEVEL_STREAM)
        ACL(aclrtSynchronizeStream(stream));
    sleep_us(microseconds);
}

int64_t library_run_phase(const struct phase *phase)
{
    int64_t start = now_ns();
    run_lane(phase, 0);
    ACL(aclrtSynchronizeStream(stream));
    return now_ns() - start;
}
