/* What the runner offers a dialect, and what a dialect must define. It holds no test logic. */
#pragma once
#include "wire.h"

/* For a library that names its constants as OpenSHMEM does, after this prefix. */
#define COMPARISON(P, cmp)                                                                         \
    ((cmp) == CMP_EQ ? P##_CMP_EQ : (cmp) == CMP_NE ? P##_CMP_NE : (cmp) == CMP_GT ? P##_CMP_GT    \
     : (cmp) == CMP_GE ? P##_CMP_GE : (cmp) == CMP_LT ? P##_CMP_LT : P##_CMP_LE)
#define TO_TEAM(P, team)                                                                           \
    ((team) >= FIRST_HANDLE_ADDRESS ? *(team_t *)(team) : (team) == TEAM_WORLD ? (team_t)P##_TEAM_WORLD \
     : (team) == TEAM_SHARED ? (team_t)P##_TEAM_SHARED : (team_t)P##_TEAM_INVALID)
#define KIND_OF_TEAM(P, team)                                                                      \
    ((team) == P##_TEAM_INVALID ? HANDLE_INVALID : (team) == P##_TEAM_WORLD ? HANDLE_WORLD         \
     : (team) == P##_TEAM_SHARED ? HANDLE_SHARED : HANDLE_NEW)

#ifdef __cplusplus
extern "C" {
#endif

extern struct control *control;
extern struct program program;
extern int library_stopped; /* a plan has called finalize itself */

/* Host and stream routines by number. Each generated unit enters its own as it loads. */
typedef void routine_call(const int64_t *operands);
extern routine_call *routines[ROUTINE_LIMIT];

/* Runs one lane's steps on the calling thread. */
void run_lane(const struct phase *phase, int64_t number);
/* Runs a phase of any kind, as often as it has samples. */
void run_phase(const struct phase *phase);
int64_t now_ns(void);
void sleep_us(int64_t microseconds);
/* dest = dest op source on host memory; `type` is a TYPE_ constant. */
void combine(void *dest, const void *source, size_t count, int64_t op, int64_t type);

int local_rank(void); /* among the PEs of this host, as the launcher tells it */
/* Every rank calls this; afterwards all hold rank 0's control->unique_id. */
void share_unique_id(void);
/* Ends the batch as unsupported: the `require` step at the lane's position does not hold. */
void refuse(void) __attribute__((noreturn));
/* Ends the runner with a fault of our own, never the library's. */
void broken(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* Starts the library, and sets control->pe, ->pes and (if it was asked for) ->threads. */
void library_start(void);
void library_stop(void);
/* Memory for a space. The cells must be readable and writable by the host. */
char *library_space(int64_t space, size_t bytes);
/* Lets peers' operations on this PE complete. Called over and over while the runner waits. */
void library_progress(void);
/* Optional. All PEs are done: take in what has reached this one, before its memory is checked. */
void library_settle(void);
/* Lines the PEs up before a timed sample. */
void library_barrier(void);
/* Our own steps, for a host or stream `level`. At host level they are complete on return.
 * These and the next are optional where there is only the host. */
void library_copy(void *dest, const void *source, size_t bytes, int64_t level);
void library_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type,
                     int64_t level);
void library_delay(int64_t microseconds, int64_t level);
/* Only with several streams or graphs: OP_STREAM to OP_REPLAY. Returns whether the step jumps. */
int library_stream_step(int64_t op, const int64_t *operands);
/* Runs a stream or kernel phase to completion, and returns the nanoseconds that it took. */
int64_t library_run_phase(const struct phase *phase);

#ifdef __cplusplus
}
#endif
