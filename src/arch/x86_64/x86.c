/* What x86-64 and i386 have in common. Compilers describe all of their code, so the only
 * instructions here are those of lld's PLT, of the tail of clone(), and of the thunks that find the
 * program counter. */
#include "src/arch/machine.h"

#include <cpuid.h>

enum { WORD = sizeof(uintptr_t), IS_64_BIT = WORD == 8 };

/* `operation` is 4 for jmp and 6 for push. i386 may also reach its GOT through EBX. */
static bool uses_got(uint64_t code, unsigned operation)
{
    const unsigned operand = (uint8_t)(code >> 8) ^ operation << 3;
    return (uint8_t)code == 0xff && (operand == 0x05 || (!IS_64_BIT && operand == 0x83));
}

/* The length of an instruction that is known to leave the stack alone, or 0. */
static unsigned neutral_length(uint64_t code)
{
    if ((code & 0xfeffffff) == 0xfa1e0ff3)
        return 4; /* endbr */
    if (IS_64_BIT ? (code & 0xc0ffff) == 0xc08548 : (code & 0xc0ff) == 0xc085)
        return 2 + IS_64_BIT; /* test of two registers */
    if ((uint16_t)code == (IS_64_BIT ? 0x050f : 0x80cd))
        return 2; /* a system call */
    if (!IS_64_BIT && (code & 0xffc7ff) == 0x24048b)
        return 3; /* mov (%esp), register */
    if ((code & 0xf0) == 0x70)
        return 2; /* a conditional jump, not taken */
    if ((code & 0xf0ff) == 0x800f)
        return 6;
    return (uint8_t)code == 0xf2 && uses_got(code >> 8, 4) ? 1 : 0; /* the bnd prefix */
}

enum flow pmcsdk_arch_execute(struct machine *machine)
{
    const uintptr_t pc = machine->pc;
    const uint64_t code = machine_fetch(machine, pc, 8);
    const uint8_t opcode = (uint8_t)code;

    /* A lazy PLT entry is jmp *got; push index; jmp first. The first is push got; jmp *got, and the
     * loader pops both. */
    if (uses_got(code, 4) && uses_got(machine_fetch(machine, pc - 6, 2), 6))
        machine_add(machine, ARCH_SP, ARCH_SP, 2 * WORD);
    if (opcode == 0xc3 || uses_got(code, 4))
        return machine_return(machine);
    if (opcode == 0xe9 && machine_fetch(machine, pc - 5, 1) == 0x68)
        return machine_go(machine, FLOW_JUMP, pc + 5, (int32_t)(code >> 8));

    if (opcode == 0x68 || uses_got(code, 6)) {
        machine_add(machine, ARCH_SP, ARCH_SP, -WORD);
        machine->pc += opcode == 0x68 ? 5 : 6;
    } else if (!IS_64_BIT && (opcode == 0x5b || opcode == 0x5e || opcode == 0x5f)) {
        machine_add(machine, ARCH_SP, ARCH_SP, WORD); /* pop of EBX, ESI or EDI */
        machine->pc++;
    } else {
        machine->pc += neutral_length(code);
    }
    return machine->pc != pc ? FLOW_NEXT : FLOW_LOST;
}

bool pmcsdk_arch_ticks_are_steady(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;

    /* Hypervisors hide the invariant-TSC bit to keep guests movable, and hold the rate
     * themselves. */
    const bool virtual_machine = __get_cpuid(1, &a, &b, &c, &d) && (c >> 31) != 0;
    return virtual_machine || (__get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1U << 8) != 0);
}
