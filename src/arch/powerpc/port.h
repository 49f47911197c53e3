/* The 32-bit PowerPC port, which is big-endian. src/arch/arch.h says what each name is for. */
#pragma once

enum { ARCH_SP = 1, ARCH_FP = 31, ARCH_PC = 33, ARCH_REGISTERS = 34, ARCH_RED_ZONE_BYTES = 0 };

/* libunwind calls the program counter its link register, and knows the real one by DWARF's number.
 */
#define ARCH_LIBUNWIND "libunwind-ppc32.so.8"
#define ARCH_LIBUNWIND_NUMBER(number) ((number) < 32 ? (number) : (number) == ARCH_LINK ? 65 : 36)
#define ARCH_PAIRS_REGISTERS 1

/* The return address goes in the second word of the caller's frame. */
#define ARCH_LINKAGE_BYTES 8

#define ARCH_REGISTERS_IN(context) ((context)->uc_mcontext.uc_regs)
#define POWER_REGISTERS_OFFSET offsetof(mcontext_t, gregs)

#include "src/arch/ppc64le/power.h"

/* r2 points some way into the thread's variables. */
static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t r2;

    __asm__("mr %0, 2" : "=r"(r2));
    return r2 - 0x7000;
}

#define ARCH_GET_CONTEXT(context)                                                                  \
    __asm__ volatile("stmw 1, 4(%0)\n bcl 20, 31, 1f\n1: mflr 0\n stw 0, 128(%0)"                  \
                     :                                                                             \
                     : "b"(ARCH_REGISTERS_IN(context) =                                            \
                               (mcontext_t *)round_up((uintptr_t)(context)->uc_reg_space, 16))     \
                     : "r0", "lr", "memory")
