/* Graphs that are captured from streams. A replay runs their jobs in the order of capture. */
#include <map>
#include <mutex>

#include "runtime.h"

using namespace hipcpu;

struct ihipGraph {
    std::vector<std::shared_ptr<Job>> jobs; /* these never run: a replay queues copies of them */
};

struct hipGraphExec : ihipGraph {};

namespace {

/* For each stream, how many of the graph's jobs there were when its last known one was captured. */
using Frontier = std::map<hipStream_t, size_t>;

struct Capture {
    hipStream_t origin;
    ihipGraph graph;
    std::map<hipStream_t, Frontier> members; /* the streams that take part, and what each follows */
    bool invalidated = false;
};

std::mutex capture_mutex;
std::map<hipStream_t, std::shared_ptr<Capture>> captures;
std::map<hipEvent_t, std::pair<std::weak_ptr<Capture>, Frontier>> captured_events;

Capture *capture_of(hipStream_t stream)
{
    const auto found = captures.find(stream);
    return found == captures.end() ? nullptr : found->second.get();
}

} // namespace

bool hipcpu::capture_job(hipStream_t stream, const std::shared_ptr<Job> &job)
{
    std::lock_guard<std::mutex> lock(capture_mutex);
    Capture *capture = capture_of(stream);
    if (capture) {
        capture->graph.jobs.push_back(job);
        capture->members[stream][stream] = capture->graph.jobs.size();
    }
    return capture;
}

bool hipcpu::capture_record(hipEvent_t event, hipStream_t stream)
{
    std::lock_guard<std::mutex> lock(capture_mutex);
    Capture *capture = capture_of(stream);
    if (capture)
        captured_events[event] = {captures[stream], capture->members[stream]};
    else
        captured_events.erase(event);
    return capture;
}

bool hipcpu::capture_wait(hipStream_t stream, hipEvent_t event)
{
    std::lock_guard<std::mutex> lock(capture_mutex);
    const auto found = captured_events.find(event);
    const auto capture = found == captured_events.end() ? nullptr : found->second.first.lock();
    if (Capture *own = capture_of(stream); own && own != capture.get()) {
        own->invalidated = true; /* a graph cannot depend on work outside it */
        return true;
    }
    if (capture) {
        captures[stream] = capture;
        Frontier &known = capture->members[stream];
        for (const auto &[other, jobs] : found->second.second)
            known[other] = std::max(known[other], jobs);
    }
    return bool(capture);
}

bool hipcpu::spoil_capture(hipStream_t stream)
{
    std::lock_guard<std::mutex> lock(capture_mutex);
    Capture *capture = capture_of(stream);
    if (capture)
        capture->invalidated = true;
    return capture;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode)
{
    std::lock_guard<std::mutex> lock(capture_mutex);
    if (!stream || capture_of(stream))
        return failure(hipErrorStreamCaptureUnsupported);
    captures[stream] = std::make_shared<Capture>(Capture{stream});
    captures[stream]->members[stream] = {};
    return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph)
{
    std::lock_guard<std::mutex> lock(capture_mutex);
    *graph = nullptr;
    if (!capture_of(stream) || capture_of(stream)->origin != stream)
        return failure(hipErrorInvalidValue);
    const std::shared_ptr<Capture> capture = captures[stream];
    bool joined = true;
    for (auto &[member, known] : capture->members) {
        joined &= known[member] == capture->members[stream][member];
        captures.erase(member);
    }
    if (capture->invalidated)
        return failure(hipErrorStreamCaptureInvalidated);
    if (!joined)
        return failure(hipErrorStreamCaptureUnjoined);
    *graph = new ihipGraph(capture->graph);
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status)
{
    std::lock_guard<std::mutex> lock(capture_mutex);
    const Capture *capture = capture_of(stream);
    *status = !capture               ? hipStreamCaptureStatusNone
              : capture->invalidated ? hipStreamCaptureStatusInvalidated
                                     : hipStreamCaptureStatusActive;
    return hipSuccess;
}

hipError_t hipGraphInstantiate(hipGraphExec_t *instance, hipGraph_t graph, hipGraphNode_t *, char *,
                               size_t)
{
    if (!graph)
        return failure(hipErrorInvalidValue);
    *instance = new hipGraphExec{*graph};
    return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream)
{
    if (!instance)
        return failure(hipErrorInvalidValue);
    for (const auto &job : instance->jobs)
        enqueue(stream, job->copy());
    return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph)
{
    delete graph;
    return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t instance)
{
    delete instance;
    return hipSuccess;
}
