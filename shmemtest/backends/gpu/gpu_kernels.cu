/* Interprets lockstep kernels: each thread, wave or workgroup that is a group runs its own lane. */
#include "gpu_combine.h"
#include "gpu_groups.h"

/* What a group's first thread works out for all of them. */
struct frame {
    int64_t next, operands[MAX_OPERANDS];
};

static __device__ __noinline__ void combine_shared(const int64_t *a, int rank, int threads)
{
    combine_part<1>(a, rank, threads);
}

/* A call, copy or combination. `rank` counts among the threads that may take part. */
static __device__ __noinline__ void perform(const struct step &step, const int64_t *a, int rank)
{
    int threads = threads_at(step.scope);
    if (rank >= threads)
        return;
    if (step.op >= FIRST_ROUTINE)
        ((device_call *)step.op)(a);
    else if (step.op == OP_COPY)
        copy_part(a, rank, threads);
    else if (step.op == OP_COMBINE)
        combine_shared(a, rank, threads);
}

/* As `resolve`, in a round of the deal whose counter is the cell `counter`. */
static __device__ int64_t resolve_dealt(operand of, char *const *spaces, int64_t counter,
                                        int64_t round)
{
    if (of.space == SPACE_CELLS && of.value == counter && of.indexer < 0)
        return round;
    if (of.indexer == counter)
        of.indexer = -1, of.value += round * of.scale;
    return resolve(&of, spaces);
}

struct group {
    const kernel_phase &phase;
    struct frame &frame;
    const struct step *steps;
    int number, rank;
    /* The rest is the first thread's. */
    int64_t moves = 0;
    struct vigil vigil;

    /* Resolves a step's operands and does the steps that need one thread. Returns the next one. */
    __device__ int64_t lead(int64_t at)
    {
        const struct step &step = steps[at];
        phase.watch->position[number] = at + (step.op == OP_DEAL);
        resolve_all(&step, phase.operands, phase.spaces, frame.operands);
        if (step.op == OP_DEAL)
            return step.jump;
        if (step.op == OP_SHARED) {
            *(char **)frame.operands[0] = shared_memory() + frame.operands[1];
            return at + 1;
        }
        if (step.op == OP_DELAY)
            delay(frame.operands[0]);
        int64_t next = steer(&step, at, frame.operands);
        if (next == UNKNOWN)
            phase.watch->unknown = 1 + step.op;
        if (next == REFUSED)
            report_refusal(phase.watch, number, at);
        bool polls = step.op == OP_BRANCH && next <= at;
        return next < 0 || (polls && vigil.abandoned(phase.watch)) ? FINISHED : next;
    }

    __device__ void deal(int64_t head)
    {
        const int width = width_at(frame.operands[2]);
        const int members = threads_at(steps[head].scope) / width;
        const int64_t counter = phase.operands[steps[head].first_operand].value;
        int64_t a[MAX_OPERANDS];
        if (rank / width >= members)
            return;
        for (int64_t round = rank / width; round < frame.operands[1]; round += members)
            /* Threads that skip a step still count past it, so that a wave's threads keep together. */
            for (int64_t at = head + 1, resumes = at; at < steps[head].jump - 1; at++) {
                if (at < resumes)
                    continue;
                const step *each = &steps[at];
                const operand *given = phase.operands + each->first_operand;
                for (int i = 0; i < each->operands; i++)
                    a[i] = resolve_dealt(given[i], phase.spaces, counter, round);
                if (each->op == OP_BRANCH && holds(a[0], a[1], a[2]))
                    resumes = each->jump;
                if (each->op == OP_DELAY)
                    delay(a[0]);
                perform(*each, a, rank % width);
            }
    }

    /* Returns whether the lane ran to its end. */
    __device__ bool run(int64_t length)
    {
        for (int64_t at = 0, next; at < length; at = next) {
            const struct step &step = steps[at];
            if (!rank)
                frame.next = lead(at);
            sync_at(phase.unit);
            if ((next = frame.next) == FINISHED)
                return false;
            if (step.op == OP_DEAL)
                deal(at);
            else
                perform(step, frame.operands, rank);
            if (step.op == OP_COPY)
                __threadfence_system(); /* plain stores reach other PEs only after a fence */
            sync_at(phase.unit);
            if (!rank && step.counts)
                phase.watch->moved = ++moves * MAX_GROUPS + number;
        }
        return true;
    }
};

static __global__ void run_groups(kernel_phase given)
{
    __shared__ kernel_phase phase; /* an argument whose address is taken is copied by each thread */
    if (!thread_number())
        phase = given;
    __syncthreads();
    int width = width_at(phase.unit), caller = thread_number() / width;
    if (caller >= phase.callers)
        return;
    int number = workgroup_number() * phase.callers + caller, rank = thread_number() % width;
    const struct lane &lane = phase.lanes[number];
    if (!lane.steps)
        return;
    frame own, *frames = (frame *)(shared_memory() + phase.shared);
    frame &shared = phase.unit == LEVEL_THREAD ? own : frames[caller];
    group self = {phase, shared, phase.steps + lane.first_step, number, rank};
    if (self.run(lane.steps) && !rank)
        phase.watch->position[number] = FINISHED;
}

const void *interpreting_kernel() { return (const void *)run_groups; }

size_t interpreting_shared_bytes(const kernel_phase &phase)
{
    return phase.unit == LEVEL_THREAD ? 0 : phase.callers * sizeof(frame);
}

static __global__ void combine_kernel(void *dest, const void *source, size_t count, int64_t op,
                                      int64_t type)
{
    const int64_t a[] = {(int64_t)dest, (int64_t)source, (int64_t)count, op, type};
    combine_shared(a, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
}

void queue_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type)
{
    combine_kernel<<<count < 65536 ? 1 : 256, 256, 0, stream>>>(dest, source, count, op, type);
}

static __global__ void delay_kernel(int64_t microseconds) { delay(microseconds); }

void queue_delay(int64_t microseconds) { delay_kernel<<<1, 1, 0, stream>>>(microseconds); }
