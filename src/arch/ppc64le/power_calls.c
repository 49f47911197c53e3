#include "src/arch/calls.h"

/* A stub finds its target through r2 or r30, which are unknown. It saves r2 first, or begins to
 * build r12; or with 32 bits, r11. */
static bool is_stub(uint32_t first)
{
    if (sizeof(uintptr_t) == 4)
        return first >> 16 == 0x817e || first >> 16 == 0x3d7e || first >> 16 == 0x3d60;
    return first == 0xf8410018 || first >> 16 == 0x3d82 || first >> 16 == 0xe982 ||
           first >> 26 == 1;
}

bool pmcsdk_arch_call_before(const struct machine_code *code, uintptr_t return_address,
                             uintptr_t *target)
{
    const uintptr_t pc = return_address - 4;
    const uint32_t word = pc % 4 == 0 ? (uint32_t)code_fetch(code, pc, 4) : 0;
    const uintptr_t to = pc + (uintptr_t)signed_field(word, 2, 24) * 4;
    const bool is_direct = (word & 0xfc000003) == 0x48000001;

    *target = is_direct && !is_stub((uint32_t)code_fetch(code, to, 4)) ? to : 0;
    return is_direct || word == 0x4e800421; /* bctrl */
}
