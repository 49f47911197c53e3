/* The 64-bit ARM port. src/arch/arch.h says what each name is for. */
#pragma once

enum { ARCH_FP = 29, ARCH_SP = 31, ARCH_PC = 32, ARCH_REGISTERS = 33, ARCH_RED_ZONE_BYTES = 0 };

#define ARCH_LIBUNWIND "libunwind-aarch64.so.8"
#define ARCH_LINK 30
#define ARCH_HAS_FRAME_RECORDS true
#define ARCH_INSTRUCTION_BYTES 4
#define ARCH_WATCH_REPEATS 1
#define ARCH_SEES_FAULTS 0
#define ARCH_TIMER_TASK_WORK_SINCE 516

/* The return address is saved below the locals. Clang's idea of a frame's base is the frame
 * pointer, which is lower. */
#define ARCH_RETURN_REACH_BYTES SIZE_MAX

/* DW_CFA_AARCH64_negate_ra_state, which says that the return address is signed from here on. We
 * strip every one, and libunwind before 1.7 gives up on the function. */
#define ARCH_HIDDEN_CFA_OPCODE 0x2d
#define ARCH_PLAIN_ADDRESS aarch64_strip_signature

static inline uintptr_t aarch64_strip_signature(uintptr_t address)
{
    register uintptr_t x30 __asm__("x30") = address;

    __asm__("hint 7" : "+r"(x30)); /* xpaclri, which older CPUs pass over */
    return x30;
}

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;

    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* The stack pointer and the program counter follow the 31 others. */
static inline size_t arch_context_offset(int number)
{
    return offsetof(mcontext_t, regs) + sizeof(uint64_t) * (size_t)number;
}

/* A fault leaves no trace, so only a system call is seen. */
READS_HOST_MEMORY static inline bool arch_came_from_kernel(const ucontext_t *context,
                                                           readable_test *is_readable)
{
    const uintptr_t previous = round_down(context->uc_mcontext.pc, 4) - 4;
    const uint32_t svc = 0xd4000001;

    return is_readable(previous) && *(const uint32_t *)previous == svc;
}

static inline uintptr_t arch_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

#define ARCH_GET_CONTEXT(context)                                                                  \
    __asm__ volatile(                                                                              \
        "stp x19, x20, [%0, 152]\n stp x21, x22, [%0, 168]\n stp x23, x24, [%0, 184]\n"            \
        "stp x25, x26, [%0, 200]\n stp x27, x28, [%0, 216]\n stp x29, x30, [%0, 232]\n"            \
        "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, 248]"                                       \
        :                                                                                          \
        : "r"((context)->uc_mcontext.regs)                                                         \
        : "x16", "x17", "memory")
