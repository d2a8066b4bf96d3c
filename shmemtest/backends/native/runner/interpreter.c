/* Runs steps on the host. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "runner.h"

routine_call *routines[ROUTINE_LIMIT];

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

void sleep_us(int64_t microseconds)
{
    struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};
    while (nanosleep(&left, &left) && errno == EINTR)
        continue;
}

static void compute_us(int64_t microseconds)
{
    for (int64_t start = now_ns(); (now_ns() - start) / 1000 < microseconds;)
        continue;
}

static routine_call *routine_of(int64_t op)
{
    if (op < FIRST_ROUTINE || op >= ROUTINE_LIMIT || !routines[op])
        broken("step %lld is not in this runner", (long long)op);
    return routines[op];
}

/* Whether their values are the same every time that the step runs. */
static int has_fixed_operands(const struct step *step, const struct operand *operands)
{
    operands += step->first_operand;
    for (int i = 0; i < step->operands; i++)
        if (operands[i].pointer >= 0 || operands[i].indexer >= 0 || operands[i].load)
            return 0;
    return 1;
}

/* A loop of plain calls, each perhaps repeated, is decoded once: it then costs what C would. */
#define MAX_FIXED_CALLS 8
struct fixed_call {
    int64_t op, position, times, *counter, operands[MAX_OPERANDS];
};

/* Returns how many calls the loop at `head` has, or 0 if it is not such a loop. */
static int decode_fixed_loop(const struct step *steps, int64_t head, char *const *spaces,
                             const struct operand *operands, struct fixed_call *calls)
{
    int count = 0;
    for (int64_t at = head + 1; at < steps[head].jump - 1; at++, count++) {
        int repeated = steps[at].op == OP_REPEAT && steps[at].jump == at + 3;
        const struct step *step = &steps[at + repeated];
        if (count == MAX_FIXED_CALLS || step->op < FIRST_ROUTINE ||
            !has_fixed_operands(step, operands) || !has_fixed_operands(&steps[at], operands))
            return 0;
        struct fixed_call *call = &calls[count];
        resolve_all(&steps[at], operands, spaces, call->operands);
        call->counter = repeated ? (int64_t *)call->operands[0] : NULL;
        call->times = !repeated ? 1 : call->operands[1] > 0 ? call->operands[1] : 0;
        call->op = step->op, call->position = at + repeated;
        resolve_all(step, operands, spaces, call->operands);
        at += 2 * repeated;
    }
    for (int i = 0; i < count; i++)
        if (calls[i].counter)
            *calls[i].counter = calls[i].times;
    return has_fixed_operands(&steps[head], operands) ? count : 0;
}

static int run_fixed_loop(const struct step *steps, int64_t head, int64_t times,
                          volatile int64_t *position)
{
    struct fixed_call calls[MAX_FIXED_CALLS], *end = calls, *call;
    end += decode_fixed_loop(steps, head, program.spaces, program.operands, calls);
    for (call = calls; call < end; call++)
        call->op = (int64_t)routine_of(call->op);
    volatile int64_t *progress = &control->progress;
    for (int64_t done = 0, count = *progress; done < times && end > calls; done++)
        for (call = calls; call < end; call++) {
            *position = call->position;
            for (int64_t left = call->times; left > 0; left--) {
                ((routine_call *)call->op)(call->operands);
                *progress = ++count;
            }
        }
    return end > calls;
}

__attribute__((weak)) int library_stream_step(int64_t op, const int64_t *operands)
{
    broken("this runner has one stream, and no graphs");
}

void run_lane(const struct phase *phase, int64_t number)
{
    const struct lane *lane = &program.lanes[phase->first_lane + number];
    const struct step *steps = program.steps + lane->first_step;
    volatile int64_t *position = &control->position[number];
    int64_t a[MAX_OPERANDS];
    for (int64_t at = 0, next; at < lane->steps; at = next) {
        const struct step *step = &steps[at];
        *position = at;
        resolve_all(step, program.operands, program.spaces, a);
        if ((next = steer(step, at, a)) == REFUSED)
            refuse();
        else if (step->op >= OP_STREAM && step->op <= OP_REPLAY)
            next = library_stream_step(step->op, a) ? step->jump : at + 1;
        else if (next == UNKNOWN || step->op >= FIRST_ROUTINE)
            routine_of(step->op)(a);
        else if (step->op == OP_COPY)
            library_copy((void *)a[0], (void *)a[1], a[2], step->scope);
        else if (step->op == OP_COMBINE)
            library_combine((void *)a[0], (void *)a[1], a[2], a[3], a[4], step->scope);
        else if (step->op == OP_DELAY && a[1])
            compute_us(a[0]);
        else if (step->op == OP_DELAY && a[0] > 0)
            library_delay(a[0], step->scope);
        else if (step->op == OP_BRANCH && next <= at)
            sched_yield(); /* polling: the PE that we wait for may need this core */
        else if (step->op == OP_REPEAT && a[1] > 0 && step->counts &&
                 run_fixed_loop(steps, at, a[1], position))
            *(int64_t *)a[0] = a[1], next = step->jump;
        if (step->counts)
            control->progress++;
    }
    *position = FINISHED;
}

struct host_thread {
    pthread_t id;
    const struct phase *phase;
    int64_t number;
    pthread_barrier_t *start;
};

static void *run_thread(void *argument)
{
    struct host_thread *thread = (struct host_thread *)argument;
    pthread_barrier_wait(thread->start);
    run_lane(thread->phase, thread->number);
    return NULL;
}

static void run_threads(const struct phase *phase)
{
    static struct host_thread threads[MAX_GROUPS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, phase->lanes);
    for (int64_t number = 0; number < phase->lanes; number++) {
        struct host_thread *thread = &threads[number];
        thread->phase = phase;
        thread->number = number;
        thread->start = &start;
        if (pthread_create(&thread->id, NULL, run_thread, thread))
            broken("could not start host thread %lld", (long long)number);
    }
    for (int64_t number = 0; number < phase->lanes; number++)
        pthread_join(threads[number].id, NULL);
    pthread_barrier_destroy(&start);
}

static int64_t run_once(const struct phase *phase)
{
    if (phase->kind != PHASE_HOST)
        return library_run_phase(phase);
    int64_t start = now_ns();
    if (phase->lanes == 1)
        run_lane(phase, 0);
    else
        run_threads(phase);
    return now_ns() - start;
}

void run_phase(const struct phase *phase)
{
    if (!phase->samples)
        run_once(phase);
    for (int64_t sample = 0; sample < phase->samples; sample++) {
        library_barrier();
        ((int64_t *)(program.spaces[SPACE_CELLS] + phase->times))[sample] = run_once(phase);
    }
}
