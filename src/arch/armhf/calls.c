#include "src/arch/calls.h"

/* A target would be of no use, since no table here says where a function starts. */
bool pmcsdk_arch_call_before(const struct machine_code *code, uintptr_t return_address,
                             uintptr_t *target)
{
    const uint32_t word = (uint32_t)code_fetch(code, round_down(return_address, 2) - 4, 4);
    const uint32_t body = word & 0x0fffffff;

    *target = 0;
    if (return_address % 2 == 1) /* bl or blx, whose halves are swapped; blx to a register */
        return (word & 0xc000f800) == 0xc000f000 || (word >> 16 & 0xff87) == 0x4780;
    return return_address % 4 == 0 &&
           (word >> 25 == 0x7d || body >> 24 == 0xb || body >> 4 == 0x12fff3);
}
