/* The x86-64 port. src/arch/arch.h says what each name is for. */
#pragma once

enum { ARCH_FP = 6, ARCH_SP = 7, ARCH_PC = 16, ARCH_REGISTERS = 17, ARCH_RED_ZONE_BYTES = 128 };

#define ARCH_BEFORE_FIBER_END "\x55\xff\xe3" /* push %rbp; jmp *%rbx */
#define ARCH_FIBER_END "\x48\x31\xff\xe8"    /* xor %rdi, %rdi; call _exit */

#define ARCH_LIBUNWIND "libunwind-x86_64.so.8"
#define ARCH_KNOWS_LENGTHS 1
#define ARCH_WATCH_IS_LATE 1
#define ARCH_TIMER_TASK_WORK_SINCE 510

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline size_t arch_context_offset(int number)
{
    static const uint8_t slots[ARCH_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return sizeof(greg_t) * slots[number];
}

/* A system call comes back after its instruction, and a fault sets the resume flag. */
READS_HOST_MEMORY static inline bool arch_came_from_kernel(const ucontext_t *context,
                                                           readable_test *is_readable)
{
    const uintptr_t pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
    const uint8_t *code = (const uint8_t *)pc;
    const greg_t resume_flag = 1 << 16;

    return (context->uc_mcontext.gregs[REG_EFL] & resume_flag) != 0 ||
           (is_readable(pc - 2) && (pc % MIN_PAGE_BYTES != 1 || is_readable(pc - 1)) &&
            ((code[-2] == 0x0f && code[-1] == 0x05) || (code[-2] == 0xcd && code[-1] == 0x80)));
}

static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer;

    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

#define ARCH_GET_CONTEXT(context)                                                                  \
    __asm__ volatile(                                                                              \
        "mov %%r12, 32(%0)\n mov %%r13, 40(%0)\n mov %%r14, 48(%0)\n mov %%r15, 56(%0)\n"          \
        "mov %%rbp, 80(%0)\n mov %%rbx, 88(%0)\n mov %%rsp, 120(%0)\n"                             \
        "lea 0(%%rip), %%rax\n mov %%rax, 128(%0)"                                                 \
        :                                                                                          \
        : "D"((context)->uc_mcontext.gregs)                                                        \
        : "rax", "memory")
