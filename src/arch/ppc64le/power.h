/* What both PowerPC ports have in common. */
#pragma once

#define ARCH_LINK 32
#define ARCH_INSTRUCTION_BYTES 4
#define ARCH_HANDLER_BYTES 1536
#define ARCH_RESULT 3

/* The summary-overflow bit says that the result is an error number. */
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r0 __asm__("r0") = number;
    register long r3 __asm__("r3") = a;
    register long r4 __asm__("r4") = b;
    register long r5 __asm__("r5") = c;
    register long r6 __asm__("r6") = d;
    register long r7 __asm__("r7") = e;
    register long r8 __asm__("r8") = f;

    __asm__ volatile("sc\n bns+ 1f\n neg %1, %1\n1:"
                     : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6), "+r"(r7), "+r"(r8)
                     :
                     : "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
    return r3;
}

enum { POWER_SLOT_NIP = 32, POWER_SLOT_LINK = 36, POWER_SLOT_TRAP = 40 };

static inline size_t arch_context_offset(int number)
{
    const int slot = number < 32 ? number : number == ARCH_LINK ? POWER_SLOT_LINK : POWER_SLOT_NIP;
    return POWER_REGISTERS_OFFSET + sizeof(long) * (size_t)slot;
}

/* The context names the vector by which the kernel was entered, with flags in its low bits. */
static inline bool arch_came_from_kernel(const ucontext_t *context, readable_test *is_readable)
{
    const unsigned long vector =
        ((const unsigned long *)((const char *)ARCH_REGISTERS_IN(context) +
                                 POWER_REGISTERS_OFFSET))[POWER_SLOT_TRAP] &
        0xffe0;
    const bool is_fault = vector >= 0x300 && vector <= 0x480;

    (void)is_readable;
    return vector == 0xc00 || vector == 0x3000 || is_fault; /* sc, scv */
}
