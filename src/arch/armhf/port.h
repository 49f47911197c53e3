/* The ARMv7 port, for ARM and Thumb code. src/arch/arch.h says what each name is for. */
#pragma once

#include <sys/syscall.h>

enum { ARCH_FP = 7, ARCH_SP = 13, ARCH_PC = 15, ARCH_REGISTERS = 16, ARCH_RED_ZONE_BYTES = 0 };

#define ARCH_LIBUNWIND "libunwind-arm.so.8"
#define ARCH_LINK 14
#define ARCH_FP2 11                   /* r7 is Thumb's */
#define ARCH_TABLE_SEGMENT 0x70000001 /* PT_ARM_EXIDX */
#define ARCH_INSTRUCTION_BYTES 2
#define ARCH_WATCH_REPEATS 1
#define ARCH_SEES_FAULTS 0
#define ARCH_MODES 2
#define ARCH_PAIRS_REGISTERS 1
#define ARCH_MODE_IN(status) ((status) >> 5 & 1)
#define ARCH_MODE_AFTER(code) ((code) != 0xef000000) /* any but ARM's svc */

/* Four arguments may be saved above the return address. Clang's idea of a frame's base is the frame
 * pointer, which is lower. */
#define ARCH_RETURN_REACH_BYTES 28

/* ARM has only mmap2, which counts its offset in pages. */
#define SYS_mmap SYS_mmap2

/* Not inline, because the number goes in r7, which a compiler may not give up. */
long pmcsdk_arch_syscall(long number, long a, long b, long c, long d, long e, long f);
#define arch_syscall pmcsdk_arch_syscall

static inline size_t arch_context_offset(int number)
{
    return offsetof(mcontext_t, arm_r0) + sizeof(uint32_t) * (size_t)number;
}

/* A fault leaves no trace, so only a system call is seen. */
READS_HOST_MEMORY static inline bool arch_came_from_kernel(const ucontext_t *context,
                                                           readable_test *is_readable)
{
    const bool is_thumb = ARCH_MODE_IN(context->uc_mcontext.arm_cpsr);
    const uintptr_t bytes = is_thumb ? 2 : 4;
    const uintptr_t previous = round_down(context->uc_mcontext.arm_pc, bytes) - bytes;

    return is_readable(previous) && (is_thumb ? *(const uint16_t *)previous == 0xdf00
                                              : *(const uint32_t *)previous == 0xef000000);
}

static inline uintptr_t arch_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}
