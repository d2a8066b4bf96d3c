/* Runs steps on the host. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "runner.h"

#define MAX_FIXED_CALLS 8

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

/* Returns whether the values will be the same next time. */
static int resolve_all(const struct step *step, int64_t *values)
{
    int fixed = 1;
    for (int64_t i = 0; i < step->operands; i++) {
        const struct operand *operand = &program.operands[step->first_operand + i];
        values[i] = resolve(operand, program.spaces);
        fixed &= is_fixed(operand);
    }
    return fixed;
}

static int has_fixed_operands(const struct step *step)
{
    for (int64_t i = 0; i < step->operands; i++)
        if (!is_fixed(&program.operands[step->first_operand + i]))
            return 0;
    return 1;
}

static routine_call *routine_of(const struct step *step)
{
    if (!routines[step->op])
        broken("routine %lld is not in this runner", (long long)step->op);
    return routines[step->op];
}

/* A loop of plain calls, each perhaps repeated, is decoded once: it then costs what C would. */
static int run_fixed_loop(const struct step *steps, int64_t head, int64_t times,
                          volatile int64_t *position)
{
    struct fixed_call {
        routine_call *routine;
        int64_t times, position, operands[MAX_OPERANDS];
    } calls[MAX_FIXED_CALLS], *end = calls;
    for (int64_t at = head + 1; at < steps[head].jump - 1; at++, end++) {
        if (end == calls + MAX_FIXED_CALLS)
            return 0;
        int repeated = steps[at].op == OP_REPEAT && steps[at].jump == at + 3;
        const struct step *call = &steps[at + repeated];
        if (call->op < FIRST_ROUTINE || !has_fixed_operands(call) ||
            !has_fixed_operands(&steps[at]))
            return 0;
        resolve_all(&steps[at], end->operands);
        end->times = repeated ? end->operands[1] : 1;
        end->position = at + repeated;
        end->routine = routine_of(call);
        resolve_all(call, end->operands);
        at += 2 * repeated;
    }
    volatile int64_t *progress = &control->progress;
    for (int64_t done = 0, count = *progress; done < times; done++)
        for (const struct fixed_call *call = calls; call < end; call++) {
            *position = call->position;
            for (int64_t left = call->times; left > 0; left--) {
                call->routine(call->operands);
                *progress = ++count;
            }
        }
    return 1;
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
        next = at + 1;
        resolve_all(step, a);
        switch (step->op) {
        case OP_NOTHING: break;
        case OP_COPY: library_copy((void *)a[0], (void *)a[1], a[2], step->scope); break;
        case OP_COMBINE:
            library_combine((void *)a[0], (void *)a[1], a[2], a[3], a[4], step->scope);
            break;
        case OP_DELAY: library_delay(a[0], step->scope); break;
        case OP_CALC: store_integer((void *)a[0], a[1], calculate(a[2], a[3], a[4])); break;
        case OP_REQUIRE:
            if (!holds(a[0], a[1], a[2]))
                refuse();
            break;
        case OP_REPEAT:
            *(int64_t *)a[0] = 0;
            if (a[1] <= 0) {
                next = step->jump;
            } else if (step->counts && run_fixed_loop(steps, at, a[1], position)) {
                *(int64_t *)a[0] = a[1];
                next = step->jump;
            }
            break;
        case OP_NEXT:
            if (++*(int64_t *)a[0] < a[1])
                next = step->jump;
            break;
        case OP_BRANCH:
            if (holds(a[0], a[1], a[2]))
                next = step->jump;
            if (next <= at)
                sched_yield(); /* polling: the PE that we wait for may need this core */
            break;
        default: routine_of(step)(a);
        }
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
