/* Streams and events, and the device's thread, which runs the jobs that are queued on them. */
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "runtime.h"

using namespace hipcpu;

struct ihipStream_t {
    bool blocking; /* it waits for the null stream, and the null stream for it */
    std::deque<std::shared_ptr<Job>> queue;
};

struct ihipEvent_t {
    std::shared_ptr<Job> latest_record;
};

namespace {

struct Marker : Job {
    bool take_turn(Activity &) override { return true; }
    std::shared_ptr<Job> copy() override { return std::make_shared<Marker>(); }
};

/* When every wave waits, the process that they wait for may need our core. */
class Pacer {
public:
    void after_round(Activity activity)
    {
        if (activity.progressed) {
            waiting_since = 0;
        } else if (activity.waited) {
            const int64_t now = now_ns();
            if (!waiting_since)
                waiting_since = awake_since = now;
            if (now - awake_since >= SPIN_NS) {
                const int64_t nap = std::clamp((now - waiting_since) / 16, SPIN_NS, LONGEST_NAP_NS);
                std::this_thread::sleep_for(std::chrono::nanoseconds(nap));
                awake_since = now_ns();
            }
        }
    }

private:
    static constexpr int64_t SPIN_NS = 5000, LONGEST_NAP_NS = 200000;
    int64_t waiting_since = 0, awake_since = 0;
};

class Device {
public:
    /* It is never destroyed, since its thread may still be running when the program exits. */
    static Device &get()
    {
        static Device &device = *new Device;
        return device;
    }

    hipStream_t create_stream(bool blocking)
    {
        std::lock_guard<std::mutex> lock(mutex);
        streams.push_back(new ihipStream_t{blocking});
        return streams.back();
    }

    void destroy_stream(hipStream_t stream)
    {
        wait_for(last_job(stream));
        std::lock_guard<std::mutex> lock(mutex);
        streams.erase(std::remove(streams.begin(), streams.end(), stream), streams.end());
        delete stream;
    }

    void enqueue(hipStream_t handle, std::shared_ptr<Job> job)
    {
        std::lock_guard<std::mutex> lock(mutex);
        const hipStream_t stream = resolve(handle);
        for (hipStream_t other : streams) {
            const bool involves_null = stream == &null_stream || other == &null_stream;
            if (other != stream && involves_null && stream->blocking && other->blocking &&
                !other->queue.empty())
                job->after.push_back(other->queue.back());
        }
        stream->queue.push_back(std::move(job));
        work_queued.notify_one();
    }

    std::shared_ptr<Job> last_job(hipStream_t handle)
    {
        std::lock_guard<std::mutex> lock(mutex);
        const auto &queue = resolve(handle)->queue;
        return queue.empty() ? nullptr : queue.back();
    }

    std::vector<std::shared_ptr<Job>> last_jobs()
    {
        std::lock_guard<std::mutex> lock(mutex);
        std::vector<std::shared_ptr<Job>> jobs;
        for (hipStream_t stream : streams)
            if (!stream->queue.empty())
                jobs.push_back(stream->queue.back());
        return jobs;
    }

    /* The jobs that must finish before a stream is idle. The null stream also waits for others. */
    std::vector<std::shared_ptr<Job>> awaited_by(hipStream_t handle)
    {
        std::lock_guard<std::mutex> lock(mutex);
        const hipStream_t stream = resolve(handle);
        std::vector<std::shared_ptr<Job>> jobs;
        for (hipStream_t each : streams)
            if (!each->queue.empty() && (each == stream || (!handle && each->blocking)))
                jobs.push_back(each->queue.back());
        return jobs;
    }

    void wait_for(const std::shared_ptr<Job> &job)
    {
        std::unique_lock<std::mutex> lock(mutex);
        while (job && !job->finished) {
            job->awaited = true;
            job_finished.wait(lock);
        }
    }

    /* It waits a little, since a caller that asks in a loop would take the core from the kernel. */
    hipError_t query(const std::shared_ptr<Job> &job)
    {
        std::unique_lock<std::mutex> lock(mutex);
        if (job && !job->finished) {
            job->awaited = true;
            job_finished.wait_for(lock, std::chrono::milliseconds(1));
        }
        return !job || job->finished ? hipSuccess : hipErrorNotReady;
    }

private:
    Device() { std::thread([this] { run(); }).detach(); }

    hipStream_t resolve(hipStream_t handle)
    {
        static thread_local hipStream_t own;
        if (handle != hipStreamPerThread)
            return handle ? handle : &null_stream;
        if (!own)
            streams.push_back(own = new ihipStream_t{true});
        return own;
    }

    void run()
    {
        prctl(PR_SET_TIMERSLACK, 1000); /* in ns; else each nap would last 50 us longer */
        Pacer pacer;
        std::vector<hipStream_t> ready;
        std::unique_lock<std::mutex> lock(mutex);
        for (;;) {
            ready.clear();
            std::copy_if(streams.begin(), streams.end(), std::back_inserter(ready), can_go_on);
            if (ready.empty())
                work_queued.wait(lock);
            Activity activity;
            for (hipStream_t stream : ready)
                give_turn(*stream, activity, lock);
            lock.unlock();
            pacer.after_round(activity);
            lock.lock();
        }
    }

    static bool can_go_on(hipStream_t stream)
    {
        if (stream->queue.empty())
            return false;
        auto &after = stream->queue.front()->after;
        while (!after.empty() && after.back()->finished)
            after.pop_back();
        return after.empty();
    }

    void give_turn(ihipStream_t &stream, Activity &activity, std::unique_lock<std::mutex> &lock)
    {
        Job &job = *stream.queue.front();
        lock.unlock();
        const bool finished = job.take_turn(activity);
        lock.lock();
        if (finished) {
            activity.progressed = true;
            job.finished_at_ns = now_ns();
            job.finished = true;
            if (job.awaited)
                job_finished.notify_all();
            stream.queue.pop_front();
        }
    }

    std::mutex mutex;
    std::condition_variable work_queued, job_finished;
    ihipStream_t null_stream{true};
    std::vector<hipStream_t> streams{&null_stream};
};

} // namespace

void hipcpu::enqueue(hipStream_t stream, std::shared_ptr<Job> job)
{
    if (!capture_job(stream, job))
        Device::get().enqueue(stream, std::move(job));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags)
{
    *stream = Device::get().create_stream(!(flags & hipStreamNonBlocking));
    return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t *stream) { return hipStreamCreateWithFlags(stream, 0); }

hipError_t hipStreamDestroy(hipStream_t stream)
{
    if (!stream || stream == hipStreamPerThread)
        return failure(hipErrorInvalidHandle);
    Device::get().destroy_stream(stream);
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    if (spoil_capture(stream))
        return failure(hipErrorStreamCaptureUnsupported);
    for (const auto &job : Device::get().awaited_by(stream))
        Device::get().wait_for(job);
    return hipSuccess;
}

hipError_t hipStreamQuery(hipStream_t stream)
{
    if (spoil_capture(stream))
        return failure(hipErrorStreamCaptureUnsupported);
    for (const auto &job : Device::get().awaited_by(stream))
        if (Device::get().query(job) != hipSuccess)
            return hipErrorNotReady;
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned)
{
    if (capture_wait(stream, event))
        return hipSuccess;
    auto marker = std::make_shared<Marker>();
    if (event->latest_record)
        marker->after.push_back(event->latest_record);
    enqueue(stream, marker);
    return hipSuccess;
}

hipError_t hipDeviceSynchronize()
{
    for (const auto &job : Device::get().last_jobs())
        Device::get().wait_for(job);
    return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned)
{
    *event = new ihipEvent_t;
    return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t *event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event)
{
    delete event;
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    if (capture_record(event, stream))
        return hipSuccess;
    event->latest_record = std::make_shared<Marker>();
    enqueue(stream, event->latest_record);
    return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    Device::get().wait_for(event->latest_record);
    return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) { return Device::get().query(event->latest_record); }

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop)
{
    const auto &first = start->latest_record, &last = stop->latest_record;
    if (!first || !last)
        return failure(hipErrorInvalidHandle);
    if (!first->finished || !last->finished)
        return hipErrorNotReady;
    *milliseconds = (last->finished_at_ns - first->finished_at_ns) / 1e6;
    return hipSuccess;
}
