#include "src/arch/arch.h"

/* Above a dummy frame, the kernel puts a struct sigcontext; or a gap, a siginfo_t and the first
 * members of its own struct ucontext. */
enum {
    DUMMY_FRAME = 64,
    CONTEXT = DUMMY_FRAME + 32,
    REAL_TIME_CONTEXT = DUMMY_FRAME + 16 + 128 + 192
};

/* li r0, SYS_sigreturn or SYS_rt_sigreturn; sc */
const struct arch_trampoline pmcsdk_arch_trampolines[] = {
    {"\x38\0\0\x77\x44\0\0\x02", 8, 8, CONTEXT},
    {"\x38\0\0\xac\x44\0\0\x02", 8, 8, REAL_TIME_CONTEXT},
    {0},
};
