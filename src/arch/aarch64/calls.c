#include "src/arch/calls.h"

/* A PLT entry is adrp x16; ldr x17, [x16, N], perhaps after a bti. A veneer also begins with x16.
 */
static uintptr_t past_stub(const struct machine_code *code, uintptr_t address)
{
    const uint32_t bti_c = 0xd503245f;
    const uintptr_t at = address + (code_fetch(code, address, 4) == bti_c ? 4 : 0);
    const uint32_t page = (uint32_t)code_fetch(code, at, 4);
    const uint32_t load = (uint32_t)code_fetch(code, at + 4, 4);
    const intptr_t pages = (intptr_t)signed_field(page, 5, 19) * 4 + bit_field(page, 29, 2);

    if ((page & 0x9f00001f) != 0x90000010)
        return address;
    if ((load & 0xffc003ff) != 0xf9400211)
        return 0;
    return code_fetch(code,
                      round_down(at, 4096) + (uintptr_t)(pages * 4096) +
                          (uintptr_t)bit_field(load, 10, 12) * 8,
                      8);
}

bool pmcsdk_arch_call_before(const struct machine_code *code, uintptr_t return_address,
                             uintptr_t *target)
{
    const uintptr_t pc = return_address - 4;
    const uint32_t word = pc % 4 == 0 ? (uint32_t)code_fetch(code, pc, 4) : 0;
    const bool is_direct = (word & 0xfc000000) == 0x94000000;

    *target = is_direct ? past_stub(code, pc + (uintptr_t)signed_field(word, 0, 26) * 4) : 0;
    return is_direct || (word & 0xfefff000) == 0xd63f0000;
}
