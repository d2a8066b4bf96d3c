/* Fibres: stacks between which one thread switches. x86-64 only. */
#pragma once
#include <stddef.h>
#include <stdint.h>

extern "C" {
/* Saves the running fibre's stack pointer in `*from`, and goes on with the fibre at `to`. */
__attribute__((visibility("hidden"))) void hipcpu_switch(void **from, void *to);

/* These exist only in a program with AddressSanitizer, which must be told of each switch. */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom,
                                                          size_t bytes);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom,
                                                           size_t *bytes);
}

asm(R"(
    .pushsection .text
    .type hipcpu_switch, @function
hipcpu_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

namespace hipcpu {

class Fibre {
public:
    /* Makes it ready to call `entry`, which must never return. */
    void prepare(char *stack, size_t bytes, void (*entry)())
    {
        const int saved_registers = 6;
        void **top = (void **)(stack + bytes);
        top[-1] = nullptr; /* where a call would have left its return address */
        top[-2] = (void *)entry;
        top[-3] = nullptr; /* the frame pointer, so that a backtrace ends here */
        stack_pointer = top - 2 - saved_registers;
        bottom = stack;
        size = bytes;
    }

    /* Called by the running fibre. It returns when another one switches back. */
    void switch_to(Fibre &other)
    {
        if (__sanitizer_start_switch_fiber) {
            previous = this;
            __sanitizer_start_switch_fiber(&fake_stack, other.bottom, other.size);
        }
        hipcpu_switch(&stack_pointer, other.stack_pointer);
        arrive();
    }

    bool holds(const void *frame) const { return frame >= bottom; }

    /* The first thing that `entry` must do. */
    void arrive()
    {
        if (__sanitizer_finish_switch_fiber)
            __sanitizer_finish_switch_fiber(fake_stack, &previous->bottom, &previous->size);
    }

private:
    void *stack_pointer = nullptr;
    const void *bottom = nullptr;
    size_t size = 0;
    void *fake_stack = nullptr;
    static inline Fibre *previous;
};

} // namespace hipcpu
