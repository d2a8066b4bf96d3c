/* This is built as libruntime.so, which a program finds only through the other two libraries. */
#include "device.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace device {

using Clock = std::chrono::steady_clock;

struct Queue {
    struct Entry {
        Clock::time_point due;
        std::function<void()> work;
    };
    Clock::duration lag;
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Entry> entries; /* the first stays here while it runs */
    int waiters = 0;
};

namespace {

constexpr auto STREAM_LAG = std::chrono::milliseconds(1);
constexpr auto ENGINE_LAG = std::chrono::milliseconds(5);
constexpr size_t REGION_ALIGNMENT = 1 << 30; /* as that of the real heap */

struct Region {
    char *address, *backing;
    size_t bytes;
};
std::mutex regions_mutex;
std::vector<Region> regions;
std::vector<Queue *> streams;

Region region_of(const void *address)
{
    std::lock_guard lock(regions_mutex);
    for (const Region &region : regions)
        if ((uintptr_t)address - (uintptr_t)region.address < region.bytes)
            return region;
    return {};
}

void serve(Queue *queue)
{
    std::unique_lock lock(queue->mutex);
    for (;;) {
        queue->changed.wait(lock, [&] { return !queue->entries.empty(); });
        Queue::Entry &next = queue->entries.front();
        queue->changed.wait_until(lock, next.due, [&] { return queue->waiters > 0; });
        lock.unlock();
        next.work();
        lock.lock();
        queue->entries.pop_front();
        if (queue->entries.empty())
            queue->changed.notify_all();
    }
}

/* A queue and its thread last as long as the process. */
Queue *new_queue(Clock::duration lag)
{
    Queue *queue = new Queue;
    queue->lag = lag;
    std::thread(serve, queue).detach();
    return queue;
}

} // namespace

void misuse(const char *what)
{
    fprintf(stderr, "ACLSHMEM stand-in: %s\n", what);
    abort();
}

char *map(char *backing, size_t bytes)
{
    size_t reserved = bytes + REGION_ALIGNMENT;
    void *room = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        misuse("there is no room for device memory");
    char *address = (char *)room + -(uintptr_t)room % REGION_ALIGNMENT;
    std::lock_guard lock(regions_mutex);
    regions.push_back({address, backing, bytes});
    return address;
}

bool holds(const void *address) { return region_of(address).address != nullptr; }

char *reach(const void *address, size_t bytes)
{
    Region region = region_of(address);
    size_t offset = (uintptr_t)address - (uintptr_t)region.address;
    if (!region.address || bytes > region.bytes - offset)
        misuse("an operand is not in device memory");
    return region.backing + offset;
}

Queue *new_stream() { return streams.emplace_back(new_queue(STREAM_LAG)); }

Queue *new_engine() { return new_queue(ENGINE_LAG); }

void close_stream(Queue *stream)
{
    streams.erase(std::remove(streams.begin(), streams.end(), stream), streams.end());
}

Queue *stream_of(void *handle)
{
    if (!handle) {
        static Queue *by_default = new_stream();
        return by_default;
    }
    if (std::find(streams.begin(), streams.end(), handle) == streams.end())
        misuse("there is no such stream");
    return (Queue *)handle;
}

void submit(Queue *queue, std::function<void()> work)
{
    std::lock_guard lock(queue->mutex);
    queue->entries.push_back({Clock::now() + queue->lag, std::move(work)});
    if (queue->entries.size() == 1)
        queue->changed.notify_all();
}

void wait_for(Queue *queue)
{
    std::unique_lock lock(queue->mutex);
    if (queue->entries.empty())
        return;
    queue->waiters++;
    queue->changed.notify_all();
    queue->changed.wait(lock, [&] { return queue->entries.empty(); });
    queue->waiters--;
}

void wait_for_streams()
{
    for (Queue *stream : streams)
        wait_for(stream);
}

} // namespace device
