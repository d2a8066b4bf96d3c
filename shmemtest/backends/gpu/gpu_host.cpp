/* The host's side of the GPU runner: memory, stream phases, and launching and watching kernels. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <vector>

#include "gpu_kernels.h"

#define CHECK(call) check(call, #call)
#define WATCH_NS 1000000
#define LAST_LOOK_MS 500
#define STACK_BYTES 4096

GPU(Stream_t) stream;
static GPU(Event_t) started, stopped;
static struct watch *watch;
static char *device_cells; /* a kernel works on a copy: the host's cells are a bus away */
static device_unit *device_units;
static int64_t device_routines[ROUTINE_LIMIT];
struct own_kernel {
    const void *function;
    bool waits;
};
static std::map<int64_t, own_kernel> own_kernels;

/* A fault on the device surfaces in whichever call comes next, and is the library's crash. */
static void check(GPU(Error_t) status, const char *call)
{
    if (status == GPU(Success))
        return;
    if (status == GPU_OUT_OF_MEMORY || status == GPU(ErrorInvalidValue) ||
        status == GPU(ErrorLaunchOutOfResources) || status == GPU(ErrorInvalidDeviceFunction))
        broken("%s: %s", call, GPU(GetErrorString)(status));
    fprintf(stderr, "The device reports: %s\n", GPU(GetErrorString)(status));
    fflush(NULL);
    _exit(1);
}

static void queue_copy(void *dest, const void *source, size_t bytes)
{
    if (bytes)
        CHECK(GPU(MemcpyAsync)(dest, source, bytes, GPU(MemcpyDefault), stream));
}

device_unit::device_unit(void (*enter)()) : enter(enter), next(device_units)
{
    device_units = this;
}

void enter_device_routines(const void *table, const int *numbers, int count)
{
    std::vector<int64_t> addresses(count);
    CHECK(GPU(MemcpyFromSymbol)(addresses.data(), table, count * sizeof(int64_t)));
    for (int i = 0; i < count; i++)
        device_routines[numbers[i]] = addresses[i];
}

void enter_kernel(int64_t key, const void *kernel, bool waits) { own_kernels[key] = {kernel, waits}; }

bool starts_by_unique_id() { return getenv("SHMEMTEST_UNIQUE_ID"); }

void exchange_unique_id(void *id, size_t bytes)
{
    memcpy(control->unique_id, id, bytes);
    share_unique_id();
    memcpy(id, control->unique_id, bytes);
}

void gpu_start()
{
    int devices = 0;
    GPU(Error_t) status = GPU(GetDeviceCount)(&devices);
    if (status == GPU(Success))
        status = GPU(SetDevice)(local_rank() % devices);
    if (status == GPU(Success))
        status = GPU(StreamCreateWithFlags)(&stream, GPU(StreamNonBlocking));
    if (status != GPU(Success))
        broken("no usable GPU: %s", GPU(GetErrorString)(status));
#if HIP_VERSION_MAJOR >= 6
    CHECK(hipDeviceSetLimit(hipLimitStackSize, STACK_BYTES)); /* not worked out for calls by pointer */
#endif
    CHECK(GPU(EventCreate)(&started));
    CHECK(GPU(EventCreate)(&stopped));
    CHECK(gpu_host_alloc((void **)&watch, sizeof *watch));
    memset((void *)watch, 0, sizeof *watch);
    for (device_unit *unit = device_units; unit; unit = unit->next)
        unit->enter();
    control->threads = 0;
}

char *gpu_space(int64_t space, size_t bytes)
{
    void *device, *host;
    if (GPU(Malloc)(&device, bytes) != GPU(Success))
        return NULL;
    if (space != SPACE_CELLS)
        return (char *)device;
    device_cells = (char *)device;
    return gpu_host_alloc(&host, bytes) == GPU(Success) ? (char *)host : NULL;
}

void gpu_finish() { CHECK(GPU(StreamSynchronize)(stream)); }

/* The GPU needs no help. A dialect whose host calls do need some defines its own. */
__attribute__((weak)) void library_progress(void) { sleep_us(50); }

void library_copy(void *dest, const void *source, size_t bytes, int64_t level)
{
    queue_copy(dest, source, bytes);
    if (level == LEVEL_HOST)
        gpu_finish();
}

static void check_combines(int64_t type)
{
    if (type == TYPE_LONGDOUBLE || type == TYPE_COMPLEXF || type == TYPE_COMPLEXD)
        broken("a GPU cannot combine type %lld", (long long)type);
}

void library_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type,
                     int64_t level)
{
    check_combines(type);
    queue_combine(dest, source, count, op, type);
    if (level == LEVEL_HOST)
        gpu_finish();
}

void library_delay(int64_t microseconds, int64_t level)
{
    if (level == LEVEL_HOST)
        return sleep_us(microseconds);
    queue_delay(microseconds);
    note_queued();
}

/* When a kernel aborts or faults, a thread of HIP's ends the process with a signal. The device may
 * have gone far since we last looked at it, and an earlier step would be blamed. So that thread is
 * held back until we have looked again. */
static std::atomic<int64_t> looks;
static struct sigaction earlier_actions[NSIG];
static std::atomic<const struct phase *> running_kernel;
static std::atomic<int64_t> faulty_group{-1}; /* only an emulated GPU can tell */

#ifdef HIPCPU_WAVE_SIZE
/* Under shmemtest-hipcc a kernel's signal comes in the very lane that is at fault. */
extern "C" bool hipcpu_is_in_lane();
extern "C" unsigned coordinate_of_running_lane(int which) __asm__("hipcpu_coordinate");

/* Flattens the three coordinates from `index` on, within the three extents from `extents` on. */
static int64_t number_of_running_lane(int index, int extents)
{
    int64_t number = 0;
    for (int dimension = 2; dimension >= 0; dimension--)
        number = number * coordinate_of_running_lane(extents + dimension) +
                 coordinate_of_running_lane(index + dimension);
    return number;
}

static int64_t running_group(const struct phase *phase)
{
    if (!hipcpu_is_in_lane())
        return -1; /* another thread, such as the library's proxy */
    const int64_t thread = number_of_running_lane(0, 6), workgroup = number_of_running_lane(3, 9);
    const int64_t caller = phase->level == LEVEL_WAVE ? thread / HIPCPU_WAVE_SIZE : thread;
    return workgroup * phase->callers + (phase->callers > 1 ? caller : 0);
}
#else
static int64_t running_group(const struct phase *) { return -1; }
#endif

static void on_fatal_signal(int number, siginfo_t *info, void *)
{
    const bool on_main_thread = syscall(SYS_gettid) == getpid();
    if (const struct phase *phase = running_kernel; phase && !on_main_thread)
        faulty_group = running_group(phase);
    const int64_t enough = looks + 2; /* one may have been under way */
    for (int waited = 0; !on_main_thread && looks < enough && waited < LAST_LOOK_MS; waited++)
        usleep(1000);
    sigaction(number, &earlier_actions[number], NULL);
    if (info->si_code <= 0) /* it was sent; a fault comes again by itself when we return */
        raise(number);
}

static bool catch_fatal_signals()
{
    struct sigaction action = {};
    action.sa_sigaction = on_fatal_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int number : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE})
        sigaction(number, &action, &earlier_actions[number]);
    return true;
}

/* Waits for `stopped`, looking at what the device is doing now and then, and at the end. */
template <typename Look> static int64_t elapsed_ns(Look look)
{
    CHECK(GPU(EventRecord)(stopped, stream));
    GPU(Error_t) status;
    for (int64_t due = 0; (status = GPU(EventQuery)(stopped)) == GPU(ErrorNotReady); sched_yield())
        if (now_ns() > due) {
            look();
            looks++;
            due = now_ns() + WATCH_NS;
        }
    look();
    CHECK(status);
    float milliseconds;
    CHECK(GPU(EventElapsedTime)(&milliseconds, started, stopped));
    return milliseconds * 1e6;
}

/* Streams. An event follows each call, except in a timed loop or a graph; the first one pending is
 * the step. */

#include "gpu_streams.h"

struct mark {
    GPU(Event_t) event;
    int64_t position;
};
static std::vector<mark> marks;
static size_t marks_queued;
static bool marking;

void note_queued()
{
    if (!marking || capturing)
        return;
    if (marks_queued == marks.size()) {
        marks.push_back({});
        CHECK(GPU(EventCreateWithFlags)(&marks.back().event, GPU(EventDisableTiming)));
    }
    mark &latest = marks[marks_queued++];
    latest.position = control->position[0];
    CHECK(GPU(EventRecord)(latest.event, stream));
}

static int64_t run_stream(const struct phase *phase)
{
    marking = !phase->samples;
    marks_queued = 0;
    open_streams(phase->streams);
    CHECK(GPU(EventRecord)(started, stream));
    run_lane(phase, 0);
    size_t passed = 0;
    const int64_t elapsed = elapsed_ns([&] {
        for (; passed < marks_queued; passed++, control->progress++) {
            control->position[0] = marks[passed].position;
            if (GPU(EventQuery)(marks[passed].event) != GPU(Success))
                return;
        }
        control->position[0] = FINISHED;
    });
    static int64_t samples_taken;
    if (++samples_taken >= phase->samples) {
        samples_taken = 0;
        destroy_graphs();
    }
    return elapsed;
}

/* Kernels */

/* Copies rows of a table to the device. The result is indexed as the whole table is. */
template <typename Row> static const Row *upload(const Row *rows, int64_t first, int64_t count)
{
    static Row *buffer;
    static int64_t capacity;
    if (count > capacity) {
        CHECK(GPU(Free)(buffer));
        capacity = 2 * count + 1024;
        CHECK(GPU(Malloc)((void **)&buffer, capacity * sizeof(Row)));
    }
    queue_copy(buffer, rows, count * sizeof(Row));
    return buffer - first;
}

static kernel_phase upload_phase(const struct phase *phase)
{
    const struct lane *lanes = program.lanes + phase->first_lane, &last = lanes[phase->lanes - 1];
    std::vector<step> steps(program.steps + lanes->first_step,
                            program.steps + last.first_step + last.steps);
    if (steps.empty())
        return {};
    for (step &each : steps) {
        if (each.op == OP_COMBINE)
            check_combines(program.operands[each.first_operand + 4].value);
        if (each.op < FIRST_ROUTINE)
            continue;
        if (each.op >= ROUTINE_LIMIT || !device_routines[each.op])
            broken("step %lld is not in this runner", (long long)each.op);
        each.op = device_routines[each.op];
    }
    char *spaces[SPACE_COUNT];
    memcpy(spaces, program.spaces, sizeof spaces);
    spaces[SPACE_CELLS] = device_cells;
    int64_t first = steps.front().first_operand;
    std::vector<operand> operands(program.operands + first,
                                  program.operands + steps.back().first_operand + steps.back().operands);
    for (operand &each : operands)
        if (phase->kernel && each.space >= 0)
            each.value += (int64_t)spaces[each.space];
    kernel_phase uploaded = {upload(lanes, 0, phase->lanes),
                             upload(steps.data(), lanes->first_step, steps.size()),
                             upload(operands.data(), first, operands.size())};
    memcpy(uploaded.spaces, spaces, sizeof spaces);
    uploaded.callers = phase->callers;
    uploaded.unit = phase->callers == 1 ? (int64_t)LEVEL_WG : phase->level;
    uploaded.shared = phase->shared;
    uploaded.watch = watch;
    queue_copy(device_cells, program.spaces[SPACE_CELLS], control->used[SPACE_CELLS]);
    gpu_finish();
    return uploaded;
}

static void watch_kernel(const struct phase *phase)
{
    static int64_t moved;
    int64_t refused = watch->refused;
    int64_t culprit = refused ? refused - 1 : faulty_group.load();
    for (int64_t lane = 0; lane < phase->lanes; lane++)
        control->position[lane] = culprit < 0 || lane == culprit ? watch->position[lane] : FINISHED;
    if (refused)
        refuse();
    if (watch->unknown)
        broken("step %lld is not in this runner", (long long)watch->unknown - 1);
    if (watch->abandoned)
        broken("a kernel gave up polling, since this process stood still for seconds");
    if (moved != watch->moved)
        control->progress++;
    moved = watch->moved;
    watch->heartbeat++;
}

static int64_t run_kernel(const struct phase *phase)
{
    kernel_phase uploaded = upload_phase(phase);
    if (!uploaded.lanes)
        return 0;
    for (int64_t lane = 0; lane < phase->lanes; lane++)
        watch->position[lane] = FINISHED;
    if (phase->kernel && !own_kernels.count(phase->kernel))
        broken("the kernel of phase %lld is not in this runner", (long long)phase->number);
    const own_kernel kernel = phase->kernel ? own_kernels[phase->kernel]
                                            : own_kernel{interpreting_kernel(), true};
    const size_t shared = phase->shared + (phase->kernel ? 0 : interpreting_shared_bytes(uploaded));
    const dim3 grid(phase->workgroups / (phase->grid_y * phase->grid_z), phase->grid_y, phase->grid_z);
    const dim3 block(phase->threads / (phase->block_y * phase->block_z), phase->block_y, phase->block_z);
    void *arguments[] = {&uploaded};
    running_kernel = phase;
    CHECK(GPU(EventRecord)(started, stream));
    (kernel.waits ? library_launch : plain_launch)(kernel.function, grid, block, arguments, shared);
    int64_t elapsed = elapsed_ns([&] { watch_kernel(phase); });
    running_kernel = nullptr;
    library_copy(program.spaces[SPACE_CELLS], device_cells, control->used[SPACE_CELLS], LEVEL_HOST);
    return elapsed;
}

void plain_launch(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared)
{
    CHECK(GPU(LaunchKernel)(kernel, grid, block, arguments, shared, stream));
}

int64_t library_run_phase(const struct phase *phase)
{
    [[maybe_unused]] static const bool catching = catch_fatal_signals();
    int64_t elapsed = phase->kind == PHASE_STREAM ? run_stream(phase) : run_kernel(phase);
    control->progress++;
    return elapsed;
}
