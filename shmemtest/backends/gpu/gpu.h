/* The GPU runner, for CUDA and HIP: what it offers a dialect, and what a dialect must define. */
#pragma once
#include "gpu_runtime.h"
#include "runner.h"

/* The stream that stream steps and kernels are queued on. */
extern GPU(Stream_t) stream;

/* Takes the device (local rank mod devices) and makes the stream. Call it before the library. */
void gpu_start();
/* Whether the PEs meet by a unique id, rather than by the library's own bootstrap. */
bool starts_by_unique_id();
/* Every rank calls it; afterwards all hold rank 0's id. */
void exchange_unique_id(void *id, size_t bytes);
/* Memory of the runner's own: private buffers on the device, cells on the host. */
char *gpu_space(int64_t space, size_t bytes);
/* Waits for the stream. Ends the runner if the device reports a fault. */
void gpu_finish();
/* Follows each stream routine, so that a stream that stalls can name its step. */
void note_queued();
void plain_launch(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared);

/* The dialect's: launches a kernel on the stream, with all workgroups resident at once if they fit. */
void library_launch(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared);

/* Device routines. Each generated unit enters its own, once the device has been chosen. */
typedef void device_call(const int64_t *operands);
struct device_unit {
    device_unit(void (*enter)());
    void (*enter)();
    device_unit *next;
};
/* `table` is the symbol of a device array of calls. */
void enter_device_routines(const void *table, const int *numbers, int count);
