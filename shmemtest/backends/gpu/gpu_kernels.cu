/* Runs steps on the device: each thread, wave or workgroup that is a group runs its own lane. */
#include "gpu_combine.h"
#include "gpu_groups.h"

#define COPIES_IN_FLIGHT 8
#define REPORT_CYCLES (1 << 24)
#define HEARTBEAT_NS 5000000000

/* What a group's first thread works out for all of them. */
struct frame {
    int64_t next, operands[MAX_OPERANDS];
    int fixed_calls;
    fixed_call calls[MAX_FIXED_CALLS];
};

static __device__ int64_t device_ns()
{
#if !defined(__HIPCC__)
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
#elif HIP_VERSION_MAJOR >= 6
    return 10 * wall_clock64(); /* at 100 MHz; where it ticks more slowly, delays are longer */
#else
    return 10 * __builtin_amdgcn_s_memrealtime();
#endif
}

static __device__ void delay(int64_t microseconds)
{
    for (int64_t end = device_ns() + 1000 * microseconds; device_ns() < end;)
        continue;
}

/* Reads past the caches, and from the end: that is where a late transfer shows. */
template <typename Word>
static __device__ void copy_as(char *dest, const char *source, int64_t bytes, int rank, int threads)
{
    const volatile Word *from = (const volatile Word *)source;
    for (int64_t last = bytes / sizeof(Word) - 1 - rank; last >= 0;
         last -= COPIES_IN_FLIGHT * threads) {
        Word words[COPIES_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < COPIES_IN_FLIGHT; i++)
            if (last >= i * threads)
                words[i] = from[last - i * threads];
#pragma unroll
        for (int i = 0; i < COPIES_IN_FLIGHT; i++)
            if (last >= i * threads)
                ((Word *)dest)[last - i * threads] = words[i];
    }
}

static __device__ __noinline__ void copy_part(const int64_t *a, int rank, int threads)
{
    int64_t alignment = a[0] | a[1] | a[2];
    if (alignment % 8 == 0)
        copy_as<uint64_t>((char *)a[0], (char *)a[1], a[2], rank, threads);
    else if (alignment % 4 == 0)
        copy_as<uint32_t>((char *)a[0], (char *)a[1], a[2], rank, threads);
    else
        copy_as<uint8_t>((char *)a[0], (char *)a[1], a[2], rank, threads);
}

template <bool timed> struct group {
    const kernel_phase &phase;
    struct frame &frame;
    const struct step *steps;
    int number, rank;
    /* The rest is the first thread's. A timed loop names its steps only the first time round. */
    bool naming_steps = true;
    int64_t moves = 0, reported = 0, heartbeat = -1, heard = 0;

    __device__ void report_position(int64_t at)
    {
        if (naming_steps)
            phase.watch->position[number] = at;
    }

    __device__ void report_progress()
    {
        if (timed && clock64() - reported < REPORT_CYCLES)
            return;
        reported = clock64();
        phase.watch->moved = ++moves * MAX_GROUPS + number;
    }

    /* A polling loop must not outlive the runner, whose context an MPS server would keep. */
    __device__ bool abandoned()
    {
        int64_t now = device_ns();
        if (!heard)
            heard = now;
        if (now - heard < HEARTBEAT_NS)
            return false;
        int64_t before = heartbeat;
        heard = now;
        heartbeat = phase.watch->heartbeat;
        if (heartbeat == before)
            phase.watch->abandoned = 1;
        return heartbeat == before;
    }

    __device__ void run_fixed_loop()
    {
        const int calls = frame.fixed_calls;
        const int64_t times = frame.operands[1];
        int level = LEVEL_THREAD;
        for (int i = 0; i < calls; i++)
            level = max(level, (int)frame.calls[i].level);
        if (rank >= threads_at(level))
            return;
        for (int64_t done = 0; done < times; done++) {
            for (int i = 0; i < calls; i++) {
                const auto &call = frame.calls[i];
                if (!done && !rank)
                    report_position(call.position);
                if (rank < threads_at(call.level))
                    for (int64_t left = call.times; left > 0; left--)
                        ((device_call *)call.op)(call.operands);
                sync_at(level);
            }
            if (!rank) {
                if (!done)
                    report_position(0);
                report_progress();
            }
        }
        if (!rank)
            *(int64_t *)frame.operands[0] = times;
    }

    /* Resolves a step's operands and does the steps that need one thread. Returns the next one. */
    __device__ int64_t lead(int64_t at, int64_t length)
    {
        const struct step &step = steps[at];
        report_position(at);
        resolve_all(&step, phase.operands, phase.spaces, frame.operands);
        if (step.op == OP_DELAY)
            delay(frame.operands[0]);
        if (timed && at == length - 1) {
            report_position(0);
            naming_steps = false;
        }
        int64_t next = steer(&step, at, frame.operands);
        if (next == UNKNOWN)
            phase.watch->unknown = 1 + step.op;
        if (next == REFUSED) {
            phase.watch->position[number] = at;
            __threadfence_system();
            phase.watch->refused = 1 + number;
        }
        return next < 0 || (step.op == OP_BRANCH && next <= at && abandoned()) ? FINISHED : next;
    }

    __device__ void perform(const struct step &step)
    {
        const int64_t *a = frame.operands;
        int threads = threads_at(step.scope);
        if (rank >= threads)
            return;
        if (step.op >= FIRST_ROUTINE) {
            ((device_call *)step.op)(a);
        } else if (step.op == OP_COPY) {
            copy_part(a, rank, threads);
            __threadfence_system(); /* plain stores reach other PEs only after a fence */
        } else if (step.op == OP_COMBINE) {
            combine_part((void *)a[0], (void *)a[1], a[2], a[3], a[4], rank, threads);
        }
    }

    /* Returns whether the lane ran to its end. */
    __device__ bool run(int64_t length)
    {
        if (timed) {
            if (!rank) {
                reported = clock64();
                frame.fixed_calls = decode_fixed_loop(steps, 0, phase.spaces, phase.operands, frame.calls);
                resolve_all(steps, phase.operands, phase.spaces, frame.operands);
            }
            sync_at(phase.unit);
            if (frame.fixed_calls) {
                run_fixed_loop();
                return true;
            }
        }
        for (int64_t at = 0, next; at < length; at = next) {
            if (!rank)
                frame.next = lead(at, length);
            sync_at(phase.unit);
            if ((next = frame.next) == FINISHED)
                return false;
            perform(steps[at]);
            sync_at(phase.unit);
            if (!rank && steps[at].counts)
                report_progress();
        }
        return true;
    }
};

template <bool timed> static __global__ void run_groups(kernel_phase given)
{
    extern __shared__ frame frames[];
    __shared__ kernel_phase phase; /* an argument whose address is taken is copied by each thread */
    if (!threadIdx.x)
        phase = given;
    __syncthreads();
    int threads = threads_at(phase.unit), caller = threadIdx.x / threads;
    if (caller >= phase.callers)
        return;
    int number = blockIdx.x * phase.callers + caller, rank = threadIdx.x % threads;
    const struct lane &lane = phase.lanes[number];
    if (!lane.steps)
        return;
    frame own;
    frame &shared = phase.unit == LEVEL_THREAD ? own : frames[caller];
    group<timed> self = {phase, shared, phase.steps + lane.first_step, number, rank};
    if (self.run(lane.steps) && !rank)
        phase.watch->position[number] = FINISHED;
}

const void *phase_kernel(bool timed)
{
    return timed ? (const void *)run_groups<true> : (const void *)run_groups<false>;
}

size_t phase_kernel_shared_bytes(const kernel_phase &phase)
{
    return phase.unit == LEVEL_THREAD ? 0 : phase.callers * sizeof(frame);
}

static __global__ void combine_kernel(void *dest, const void *source, size_t count, int64_t op,
                                      int64_t type)
{
    size_t rank = blockIdx.x * blockDim.x + threadIdx.x;
    combine_part(dest, source, count, op, type, rank, gridDim.x * blockDim.x);
}

void queue_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type)
{
    combine_kernel<<<count < 65536 ? 1 : 256, 256, 0, stream>>>(dest, source, count, op, type);
}

static __global__ void delay_kernel(int64_t microseconds) { delay(microseconds); }

void queue_delay(int64_t microseconds) { delay_kernel<<<1, 1, 0, stream>>>(microseconds); }
