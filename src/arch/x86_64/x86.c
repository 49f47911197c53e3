/* What x86-64 and i386 have in common. */
#include "src/arch/x86_64/x86.h"

#include <cpuid.h>

/* A lazy PLT entry is jmp *got; push index; jmp first. The first is push got; jmp *got, and the
 * loader pops both. */
enum flow pmcsdk_arch_execute(struct machine *machine)
{
    const uintptr_t pc = machine->pc;
    const uint64_t code = machine_fetch(machine, pc, 3);
    const unsigned prefix_bytes = (uint8_t)code == 0xf2; /* bnd */

    if (!uses_got(code >> 8 * prefix_bytes, 4))
        return pmcsdk_x86_run_other(machine);
    if (uses_got(machine_fetch(machine, pc - 6, 2), 6))
        machine_add(machine, ARCH_SP, ARCH_SP, 2 * sizeof(uintptr_t));
    machine->pc += prefix_bytes + 6;
    return machine_return(machine);
}

bool pmcsdk_arch_ticks_are_steady(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;

    /* Hypervisors hide the invariant-TSC bit to keep guests movable, and hold the rate
     * themselves. */
    const bool virtual_machine = __get_cpuid(1, &a, &b, &c, &d) && (c >> 31) != 0;
    return virtual_machine || (__get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1U << 8) != 0);
}
