#include "src/arch/machine.h"

#include <dlfcn.h>
#include <pmcsdk/ticks.h>
#include <signal.h>
#include <time.h>

enum { CONTEXT = offsetof(ucontext_t, uc_mcontext), RT_CONTEXT = sizeof(siginfo_t) + CONTEXT };

/* mov r7, SYS_sigreturn or SYS_rt_sigreturn; svc. glibc's are in Thumb or ARM, and the kernel's
 * have the number in the svc as well. */
const struct arch_trampoline pmcsdk_arch_trampolines[] = {
    {"\x4f\xf0\x77\x07\0\xdf", 6, 6, CONTEXT},
    {"\x4f\xf0\xad\x07\0\xdf", 6, 6, RT_CONTEXT},
    {"\x77\x27\0\xdf", 4, 4, CONTEXT},
    {"\xad\x27\0\xdf", 4, 4, RT_CONTEXT},
    {"\x77\x70\xa0\xe3\0\0\0\xef", 8, 8, CONTEXT},
    {"\xad\x70\xa0\xe3\0\0\0\xef", 8, 8, RT_CONTEXT},
    {"\x77\x70\xa0\xe3\x77\0\x90\xef", 8, 8, CONTEXT},
    {"\xad\x70\xa0\xe3\xad\0\x90\xef", 8, 8, RT_CONTEXT},
    {0},
};

__asm__(".pushsection .text\n"
        ".syntax unified\n"
        ".balign 4\n"
        ".globl pmcsdk_arch_syscall\n"
        ".hidden pmcsdk_arch_syscall\n"
        ".type pmcsdk_arch_syscall, %function\n"
        "pmcsdk_arch_syscall:\n"
        "push {r4, r5, r7, lr}\n"
        "mov r7, r0\n"
        "mov r0, r1\n"
        "mov r1, r2\n"
        "mov r2, r3\n"
        "ldr r3, [sp, #16]\n"
        "ldr r4, [sp, #20]\n"
        "ldr r5, [sp, #24]\n"
        "svc 0\n"
        "pop {r4, r5, r7, pc}\n"
        ".size pmcsdk_arch_syscall, . - pmcsdk_arch_syscall\n"
        ".popsection");

/* ---- Ticks ---- */

/* The Cortex-A8 and A9 have no counter that user mode can read, and on some boards that of later
 * cores differs from one to the next. Only the kernel knows, so ticks are its nanoseconds. libc is
 * passed by, because a host may have replaced its clock with one that is not signal-safe. */
static int (*vdso_clock)(clockid_t clock, struct timespec *time);

__attribute__((constructor)) static void find_vdso_clock(void)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = vdso != NULL ? dlsym(vdso, "__vdso_clock_gettime") : NULL;

    if (function == NULL)
        (void)dlerror(); /* or the host would find it */
    STORE(vdso_clock, (__typeof__(vdso_clock))(uintptr_t)function, RELAXED);
}

uint64_t pmcsdk_inline_clock(void)
{
    const __typeof__(vdso_clock) read_clock = LOAD(vdso_clock, RELAXED);
    struct timespec time = {0, 0};

    if (read_clock != NULL)
        read_clock(CLOCK_MONOTONIC, &time);
    else
        arch_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&time, 0, 0, 0, 0);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

bool pmcsdk_arch_ticks_are_steady(void)
{
    return true;
}
