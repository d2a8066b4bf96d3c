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

static routine_call *routine_of(int64_t op)
{
    if (op < FIRST_ROUTINE || op >= ROUTINE_LIMIT || !routines[op])
        broken("step %lld is not in this runner", (long long)op);
    return routines[op];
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
        else if (next == UNKNOWN || step->op >= FIRST_ROUTINE)
            routine_of(step->op)(a);
        else if (step->op == OP_COPY)
            library_copy((void *)a[0], (void *)a[1], a[2], step->scope);
        else if (step->op == OP_COMBINE)
            library_combine((void *)a[0], (void *)a[1], a[2], a[3], a[4], step->scope);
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
