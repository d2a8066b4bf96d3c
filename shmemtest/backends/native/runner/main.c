/* The runner's side of the conversation with its worker: see mailbox.py. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner.h"

struct control *control;
struct program program;
int library_stopped;
static int worker;

static void say(char message)
{
    while (write(worker, &message, 1) != 1)
        if (errno != EINTR)
            _exit(1);
}

static char hear(void)
{
    char message;
    for (;;) {
        ssize_t got = read(worker, &message, 1);
        if (got == 1)
            return message;
        if (got == 0 || errno != EINTR)
            _exit(1);
    }
}

static void __attribute__((noreturn)) say_last(char message)
{
    say(message);
    for (;;)
        pause(); /* the worker ends us; exiting would look like a crash to the peers */
}

void refuse(void) { say_last(SAY_REFUSED); }

void broken(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(control->text, sizeof control->text, format, arguments);
    va_end(arguments);
    say_last(SAY_BROKEN);
}

void share_unique_id(void)
{
    say(SAY_SHARE_ID);
    hear();
}

/* Only a worker that a launcher started sets it. Others would see an enclosing job's ranks. */
int local_rank(void)
{
    const char *told = getenv("SHMEMTEST_LOCAL_RANK");
    return told ? atoi(told) : control->rank;
}

static void attach(void)
{
    int mailbox;
    struct stat status;
    const char *link = getenv("SHMEMTEST_LINK");
    if (!link || sscanf(link, "%d,%d", &worker, &mailbox) != 2 || fstat(mailbox, &status)) {
        fputs("This program is started by shmemtest.\n", stderr);
        exit(2);
    }
    void *memory = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, mailbox, 0);
    if (memory == MAP_FAILED) {
        perror("shmemtest runner: mmap");
        exit(2);
    }
    control = (struct control *)memory;
    control->reached = REACHED_MAIN;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void transfer(int inwards)
{
    for (int space = 0; space < SPACE_COUNT; space++) {
        char *mailed = (char *)control + control->offset[space], *live = program.spaces[space];
        if (control->used[space])
            library_copy(inwards ? live : mailed, inwards ? mailed : live, control->used[space],
                         LEVEL_HOST);
    }
}

static void load(void)
{
    const int64_t *words = (const int64_t *)((char *)control + control->program);
    program.phase_count = words[0];
    program.lane_count = words[1];
    program.step_count = words[2];
    program.operand_count = words[3];
    program.phases = (const struct phase *)(words + 4);
    program.lanes = (const struct lane *)(program.phases + program.phase_count);
    program.steps = (const struct step *)(program.lanes + program.lane_count);
    program.operands = (const struct operand *)(program.steps + program.step_count);
    transfer(1);
}

static void execute(void)
{
    for (int64_t number = 0; number < program.phase_count; number++) {
        for (int64_t lane = 0; lane < program.phases[number].lanes; lane++)
            control->position[lane] = FINISHED;
        control->phase = number;
        run_phase(&program.phases[number]);
        control->progress++;
    }
    control->phase = -1;
}

/* Peers may still be running, and some of their calls complete only with our help. */
static void serve_peers(void)
{
    struct pollfd link = {worker, POLLIN, 0};
    while (poll(&link, 1, 0) <= 0) {
        if (!library_stopped)
            library_progress();
        sched_yield();
    }
}

#define DEFAULT __attribute__((weak))
DEFAULT void library_settle(void) {}
DEFAULT void library_copy(void *to, const void *from, size_t n, int64_t level) { memcpy(to, from, n); }
DEFAULT void library_delay(int64_t microseconds, int64_t level) { sleep_us(microseconds); }
DEFAULT int64_t library_run_phase(const struct phase *phase) { broken("no streams or kernels"); }

int main(void)
{
    attach();
    library_start();
    for (int space = 0; space < SPACE_COUNT; space++) {
        if (!control->capacity[space])
            continue;
        const char *told = space == SPACE_HEAP ? getenv("SHMEMTEST_HEAP_SKIP") : NULL;
        const long long skip = told ? atoll(told) : 0, bytes = skip + control->capacity[space];
        char *block = library_space(space, bytes);
        if (!block)
            broken("could not get %lld bytes of memory for the test buffers", bytes);
        program.spaces[space] = block + skip;
    }
    say(SAY_STARTED);
    for (char command; (command = hear()) != SAY_QUIT;) {
        if (command == SAY_LOAD) {
            load();
        } else if (command == SAY_EXECUTE) {
            execute();
        } else {
            if (!library_stopped)
                library_settle();
            transfer(0);
        }
        say(SAY_DONE);
        if (command == SAY_EXECUTE)
            serve_peers();
    }
    if (!library_stopped)
        library_stop();
    control->reached = REACHED_END;
    return 0;
}
