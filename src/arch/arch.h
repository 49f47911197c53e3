/* What a port provides. Everything here is signal-safe.
 *
 * A port is a folder with a `port.h` and a `port.c`. Besides the functions declared below, its
 * header defines:
 *
 *   ARCH_REGISTERS, ARCH_PC, ARCH_SP, ARCH_FP   how many registers, in libunwind's numbering
 *   ARCH_RED_ZONE_BYTES                         how much below the stack pointer is still live
 *   ARCH_LIBUNWIND                              the library that unwinds this CPU remotely
 *   arch_syscall()                              a system call that returns -errno
 *   arch_context_register()                     a register of an interrupted thread
 *   arch_context_offset()                       where a signal frame holds a register
 *   arch_came_from_kernel()                     whether a signal followed a system call or fault
 *   arch_return_address_slot()                  where a live frame holds its return address
 *   arch_thread_pointer()                       an address just above a thread's stack */
#pragma once

#include "src/base/util.h"

#if defined(__x86_64__)
#include "src/arch/x86_64/port.h"
#endif

enum { ARCH_STUB_BYTES = 16 };

/* For code that has no unwind table, such as lld's PLT and the tail of clone(). If the instructions
 * at `code` prove how far above the stack pointer the caller's frame begins, returns that distance;
 * otherwise 0. Reads ARCH_STUB_BYTES on either side of `code`. */
unsigned pmcsdk_arch_stub_frame_bytes(const uint8_t *code);

/* The address to which the first function of a makecontext() fiber returns. Not signal-safe. */
uintptr_t pmcsdk_arch_fiber_root(void);

/* Whether pmcsdk_inline_ticks() runs at one rate in every power state, as far as the CPU says. */
bool pmcsdk_arch_ticks_are_steady(void);
