#include "src/arch/machine.h"

#include <signal.h>

/* A handler's three arguments come first, if it asked for them. */
enum { RT_CONTEXT = 12 + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext) };

const struct arch_trampoline pmcsdk_arch_trampolines[] = {
    {"\xb8\xad\0\0\0\xcd\x80", 7, 7, RT_CONTEXT}, /* mov $SYS_rt_sigreturn, %eax; int $0x80 */
    {"\xb8\x77\0\0\0\xcd\x80", 7, 7, 0},          /* the same for SYS_sigreturn, */
    {"\x58\xb8\x77\0\0\0\xcd\x80", 8, 1, 4},      /* which first pops the signal's number */
    {0},
};

/* Not inline, because the sixth argument goes in EBP, which a compiler will not give up. */
#define PUSH(name) "push %" #name "\n.cfi_adjust_cfa_offset 4\n.cfi_rel_offset %" #name ", 0\n"
#define POP(name) "pop %" #name "\n.cfi_adjust_cfa_offset -4\n.cfi_restore %" #name "\n"

/* clang-format off */
__asm__(".pushsection .text\n"
        ".globl pmcsdk_arch_syscall\n"
        ".hidden pmcsdk_arch_syscall\n"
        ".type pmcsdk_arch_syscall, @function\n"
        "pmcsdk_arch_syscall:\n"
        ".cfi_startproc\n"
        PUSH(ebp) PUSH(edi) PUSH(esi) PUSH(ebx)
        "mov 20(%esp), %eax\n"
        "mov 24(%esp), %ebx\n"
        "mov 28(%esp), %ecx\n"
        "mov 32(%esp), %edx\n"
        "mov 36(%esp), %esi\n"
        "mov 40(%esp), %edi\n"
        "mov 44(%esp), %ebp\n"
        "call *%gs:0x10\n"
        POP(ebx) POP(esi) POP(edi) POP(ebp)
        "ret\n"
        ".cfi_endproc\n"
        ".size pmcsdk_arch_syscall, . - pmcsdk_arch_syscall\n"
        ".popsection");
/* clang-format on */
