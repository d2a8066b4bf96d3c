/* The pretended device, beneath both stand-in libraries: its memory and its queues of work. */
#pragma once
#include <cstddef>
#include <functional>

#pragma GCC visibility push(default)
namespace device {

/* Ends the process, over something that would fault or be undefined on a real device. */
[[noreturn]] void misuse(const char *what);

/* Gives `backing` a device address. The host faults if it loads or stores there. */
char *map(char *backing, size_t bytes);
bool holds(const void *address);
/* Where the bytes at a device address really are. Any other address is a misuse. */
char *reach(const void *address, size_t bytes);

/* Each queue has a thread, which does its work in order. To show up a missing wait, it leaves
 * each piece of work alone for a while, unless somebody is waiting for it. */
struct Queue;
Queue *new_stream();
void close_stream(Queue *stream);
/* Null stands for the runtime's default stream. */
Queue *stream_of(void *handle);
/* The queue of a DMA engine or a network card. Waiting for the device does not wait for it. */
Queue *new_engine();

void submit(Queue *queue, std::function<void()> work);
void wait_for(Queue *queue);
void wait_for_streams();

} // namespace device
#pragma GCC visibility pop
