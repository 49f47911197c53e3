#include "src/arch/arch.h"

#include <cpuid.h>

static bool is_jump_through_got(const uint8_t *code)
{
    return code[0] == 0xff && code[1] == 0x25;
}

static bool is_push_from_got(const uint8_t *code)
{
    return code[0] == 0xff && code[1] == 0x35;
}

/* The length of an instruction that is known to leave the stack alone, or 0. */
static unsigned neutral_length(const uint8_t *code)
{
    if (code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e && code[3] == 0xfa)
        return 4; /* endbr64 */
    if (code[0] == 0x48 && code[1] == 0x85 && code[2] >= 0xc0)
        return 3; /* test r64, r64 */
    if (code[0] == 0x0f && code[1] == 0x05)
        return 2; /* syscall */
    if (code[0] >= 0x70 && code[0] <= 0x7f)
        return 2; /* a short conditional jump, not taken */
    return code[0] == 0xf2 && is_jump_through_got(code + 1) ? 1 : 0; /* the bnd prefix */
}

unsigned pmcsdk_arch_stub_frame_bytes(const uint8_t *code)
{
    /* A lazy PLT entry is jmp *got; push index; jmp first. The first is push got; jmp *got. */
    if (is_push_from_got(code) && is_jump_through_got(code + 6))
        return 16;
    if (is_push_from_got(code - 6) && is_jump_through_got(code))
        return 24;
    if (is_jump_through_got(code - 6) && code[0] == 0x68 && code[5] == 0xe9)
        return 8;
    if (is_jump_through_got(code - 11) && code[-5] == 0x68 && code[0] == 0xe9)
        return 16;

    for (unsigned at = 0, length; at + 4 <= ARCH_STUB_BYTES; at += length) {
        if (code[at] == 0xc3 || is_jump_through_got(code + at))
            return 8;
        length = neutral_length(code + at);
        if (length == 0)
            break;
    }
    return 0;
}

static void never_runs(void) {}

uintptr_t pmcsdk_arch_fiber_root(void)
{
    uintptr_t stack[32] = {0};
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};

    makecontext(&context, never_runs, 0);
    return *(const uintptr_t *)arch_context_register(&context, ARCH_SP);
}

bool pmcsdk_arch_ticks_are_steady(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;

    /* Hypervisors hide the invariant-TSC bit to keep guests movable, and hold the rate
     * themselves. */
    const bool virtual_machine = __get_cpuid(1, &a, &b, &c, &d) && (c >> 31) != 0;
    return virtual_machine || (__get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1U << 8) != 0);
}
