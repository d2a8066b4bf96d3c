/* Tiny, the library under test: all PEs of one host map one file. It knows nothing of shmemtest.
   One source file defines TINY_IMPLEMENTATION before it includes this. */
#pragma once
#include <stddef.h>

/* Returns this PE's heap, or NULL. The file must be new. */
char *tiny_init(const char *file, int pe, int pes, size_t heap_bytes);
int tiny_my_pe(void);
int tiny_n_pes(void);
void tiny_putmem(void *dest, const void *source, size_t bytes, int pe);
void tiny_getmem(void *dest, const void *source, size_t bytes, int pe);
void tiny_quiet(void);
void tiny_sync_all(void);
void tiny_barrier_all(void);

#ifdef TINY_IMPLEMENTATION
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TINY_PAGE 4096

static struct {
    int pe, pes;
    ptrdiff_t spacing;   /* from one heap to the next */
    long syncs;          /* that this PE has entered */
    _Atomic long *total; /* that all PEs have entered; in the file's first page */
} tiny;

char *tiny_init(const char *file, int pe, int pes, size_t heap_bytes)
{
    tiny.pe = pe;
    tiny.pes = pes;
    tiny.spacing = (heap_bytes / TINY_PAGE + 1) * TINY_PAGE;
    size_t bytes = TINY_PAGE + pes * tiny.spacing;
    int descriptor = open(file, O_RDWR | O_CREAT, 0600);
    if (descriptor < 0 || ftruncate(descriptor, bytes))
        return NULL;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    tiny.total = (_Atomic long *)memory;
    return memory == MAP_FAILED ? NULL : memory + TINY_PAGE + pe * tiny.spacing;
}

int tiny_my_pe(void) { return tiny.pe; }

int tiny_n_pes(void) { return tiny.pes; }

static char *tiny_on(int pe, const void *own) { return (char *)own + (pe - tiny.pe) * tiny.spacing; }

void tiny_putmem(void *dest, const void *source, size_t bytes, int pe)
{
    memmove(tiny_on(pe, dest), source, bytes);
}

void tiny_getmem(void *dest, const void *source, size_t bytes, int pe)
{
    memmove(dest, tiny_on(pe, source), bytes);
}

void tiny_quiet(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

void tiny_sync_all(void)
{
    long everyone = ++tiny.syncs * tiny.pes;
    for (++*tiny.total; *tiny.total < everyone;)
        sched_yield();
}

void tiny_barrier_all(void)
{
    tiny_quiet();
    tiny_sync_all();
}
#endif
