#include "src/arch/machine.h"

enum { CONTEXT = offsetof(ucontext_t, uc_mcontext) };

/* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
const struct arch_trampoline pmcsdk_arch_trampolines[] = {
    {"\xb8\x0f\0\0\0\x0f\x05", 7, 7, CONTEXT},
    {"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, 9, CONTEXT},
    {0},
};

ARCH_ASSEMBLE(pmcsdk_arch_call_on_stack, "push %rbp\n mov %rsp, %rbp\n mov %rsi, %rsp\n"
                                         "call *%rdi\n leave\n ret\n");
