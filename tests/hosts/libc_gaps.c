#include "tests/hosts/libc_gaps.h"

#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef __GLIBC__

int close_range(unsigned first, unsigned last, int flags)
{
    return (int)syscall(SYS_close_range, first, last, flags);
}

void closefrom(int first)
{
    close_range((unsigned)first, ~0U, 0);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *end)
{
    struct timespec now, real;

    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &real);
    const long ns = (real.tv_sec + end->tv_sec - now.tv_sec) * 1000000000L + real.tv_nsec +
                    end->tv_nsec - now.tv_nsec;
    return sem_timedwait(semaphore, &(struct timespec){ns / 1000000000, ns % 1000000000});
}

/* Like glibc's, it goes past our wrappers. */
sighandler_t sysv_signal(int signo, sighandler_t handler)
{
    const struct {
        sighandler_t handler;
        uint64_t flags, restorer, mask;
    } action = {.handler = handler};

    return syscall(SYS_rt_sigaction, signo, &action, NULL, sizeof action.mask) == 0 ? SIG_DFL
                                                                                    : SIG_ERR;
}

/* ---- Fibers for x86-64, with one argument at most and no signal mask ---- */

#define EACH_REGISTER(X)                                                                           \
    X(72, r12) X(80, r13) X(88, r14) X(96, r15) X(104, rdi) X(120, rbp) X(128, rbx)
#define SAVE(offset, name) "mov %" #name ", " #offset "(%rdi)\n"
#define RESTORE(offset, name) "mov " #offset "(%rsi), %" #name "\n"
#define SAVE_ALL                                                                                   \
    EACH_REGISTER(SAVE) "mov (%rsp), %rax\n" SAVE(168, rax) "lea 8(%rsp), %rax\n" SAVE(160, rax)
#define FUNCTION(name) ".globl " #name "\n.type " #name ", %function\n" #name ":\n"

/* While the registers are half restored, no caller is known. */
__asm__(".pushsection .text\n" FUNCTION(getcontext) ".cfi_startproc\n" SAVE_ALL
                                                    "xor %eax, %eax\n ret\n" FUNCTION(swapcontext)
                                                        SAVE_ALL
        ".cfi_undefined %rip\n"
        "resume:\n" EACH_REGISTER(RESTORE)
            RESTORE(160, rsp) "xor %eax, %eax\n jmp *168(%rsi)\n" FUNCTION(
                end_of_fiber) "mov %rbx, %rsi\n jmp resume\n.cfi_endproc\n.popsection");

void end_of_fiber(void);

void makecontext(ucontext_t *context, void (*body)(void), int count, ...)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uintptr_t *top =
        (uintptr_t *)(((uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size) & ~15UL) - 1;
    va_list arguments;

    va_start(arguments, count);
    registers[REG_RDI] = count != 0 ? va_arg(arguments, int) : 0;
    va_end(arguments);
    *top = (uintptr_t)end_of_fiber;
    registers[REG_RSP] = (greg_t)top;
    registers[REG_RIP] = (greg_t)body;
    registers[REG_RBX] = (greg_t)context->uc_link;
}

#endif
