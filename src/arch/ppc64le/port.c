#include "src/arch/arch.h"

enum { CONTEXT = offsetof(ucontext_t, uc_mcontext), DUMMY_FRAME = 128 };

#define CALL_HANDLER "\x21\x04\x80\x4e" /* bctrl */
#define POP_DUMMY "\x80\0\x21\x38"      /* addi r1, r1, 128 */
#define SIGRETURN "\xac\0\0\x38\x02\0\0\x44"

const struct arch_trampoline pmcsdk_arch_trampolines[] = {
    {SIGRETURN, 8, 8, DUMMY_FRAME + 16 + CONTEXT}, /* qemu-user's, which pops nothing */
    {POP_DUMMY SIGRETURN, 12, 12, CONTEXT},
    {POP_DUMMY SIGRETURN, 12, 4, DUMMY_FRAME + CONTEXT},
    {CALL_HANDLER POP_DUMMY SIGRETURN, 16, 4, DUMMY_FRAME + CONTEXT},
    {0},
};
