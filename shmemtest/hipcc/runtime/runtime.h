/* The emulated GPU.
 *
 * One thread of the process is the device. It takes turns between the jobs at the heads of the
 * streams, a kernel's job takes turns between its waves, and a wave between its lanes. Each lane is
 * a fibre: it has its own stack, and runs until it reaches a stop (see lockstep.py). */
#pragma once
#include <hip/hip_runtime_api.h>

#include <atomic>
#include <memory>
#include <random>
#include <vector>

namespace hipcpu {

constexpr int DEVICES = 8;
constexpr int PROCESSORS = 64; /* each holds one workgroup at a time */
constexpr int MAX_THREADS = 1024;
constexpr size_t MAX_SHARED_BYTES = 65536;
constexpr int CLOCK_KHZ = 100000;

[[noreturn]] void fatal(const char *format, ...);
int64_t now_ns();
hipError_t failure(hipError_t error); /* also keeps it for hipGetLastError */
int wave_size();
int current_device();
size_t memory_bytes();

/* What a turn came to. The device sleeps while all that it does is wait. */
struct Activity {
    bool progressed = false;
    bool waited = false; /* a lane read the clock, or memory that has not changed */

    void operator|=(Activity other)
    {
        progressed |= other.progressed;
        waited |= other.waited;
    }
};

/* Work on a stream. */
struct Job {
    virtual ~Job() = default;
    /* Does some of the work, on the device's thread. Returns whether it is finished. */
    virtual bool take_turn(Activity &activity) = 0;
    /* The same work, not yet begun. */
    virtual std::shared_ptr<Job> copy() = 0;

    std::vector<std::shared_ptr<Job>> after; /* jobs of other streams that must finish first */
    std::atomic<bool> finished{false};
    int64_t finished_at_ns = 0;
    bool awaited = false; /* a host thread must be woken when it finishes */
};

void enqueue(hipStream_t stream, std::shared_ptr<Job> job);

/* Each returns whether a graph is being captured, which then takes the call in the stream's place. */
bool capture_job(hipStream_t stream, const std::shared_ptr<Job> &job);
bool capture_record(hipEvent_t event, hipStream_t stream);
bool capture_wait(hipStream_t stream, hipEvent_t event);
bool spoil_capture(hipStream_t stream); /* for a call that no graph can hold */

struct KernelCode {
    void (*call)(void **arguments);
    std::vector<size_t> argument_bytes;
};

std::shared_ptr<Job> kernel_job(const KernelCode &code, dim3 grid, dim3 block, void **arguments,
                                size_t dynamic_shared_bytes);

} // namespace hipcpu
