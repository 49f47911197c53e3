/* The little-endian 64-bit POWER port. src/arch/arch.h says what each name is for. */
#pragma once

enum { ARCH_SP = 1, ARCH_FP = 31, ARCH_PC = 33, ARCH_REGISTERS = 34, ARCH_RED_ZONE_BYTES = 288 };

#define ARCH_LIBUNWIND "libunwind-ppc64.so.8"
#define ARCH_LIBUNWIND_NUMBER(number) ((number) < 32 ? (number) : (number) == ARCH_LINK ? 65 : 114)

/* The return address goes in the third word of the caller's frame. */
#define ARCH_LINKAGE_BYTES 24

#define ARCH_REGISTERS_IN(context) (&(context)->uc_mcontext)
#define POWER_REGISTERS_OFFSET offsetof(mcontext_t, gp_regs)

#include "src/arch/ppc64le/power.h"

/* r13 points some way into the thread's variables. */
static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t r13;

    __asm__("mr %0, 13" : "=r"(r13));
    return r13 - 0x7000;
}
