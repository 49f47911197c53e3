/* What x86.c leaves to each of its two ports. */
#pragma once

#include "src/arch/machine.h"

/* pmcsdk_arch_execute() for an instruction that is not a PLT's jump. */
enum flow pmcsdk_x86_run_other(struct machine *machine);

/* `operation` is 4 for jmp and 6 for push. i386 may also reach its GOT through EBX. */
static inline bool uses_got(uint64_t code, unsigned operation)
{
    const unsigned operand = (uint8_t)(code >> 8) ^ operation << 3;
    return (uint8_t)code == 0xff &&
           (operand == 0x05 || (sizeof(uintptr_t) == 4 && operand == 0x83));
}
