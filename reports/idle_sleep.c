/* Preload it under a library that polls sockets without yielding, so that it can run more PEs than
 * there are cores.  cc -shared -fPIC idle_sleep.c -o idle_sleep.so */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#define IDLE_POLLS 8
#define SLEEP_MICROSECONDS 30

static int after_poll(int ready)
{
    static __thread int idle;
    if (ready > 0)
        idle = 0;
    else if (idle == IDLE_POLLS)
        usleep(SLEEP_MICROSECONDS);
    else
        idle++;
    return ready;
}

int epoll_wait(int poller, struct epoll_event *events, int most, int timeout)
{
    static __typeof__(epoll_wait) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "epoll_wait");
    return after_poll(real(poller, events, most, timeout));
}

int poll(struct pollfd *files, nfds_t count, int timeout)
{
    static __typeof__(poll) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "poll");
    return after_poll(real(files, count, timeout));
}
