/* Compilers describe all of their code, so the only instructions here are those of lld's PLT, of
 * the tail of clone(), and of the thunks that find the program counter. */
#include "src/arch/x86_64/x86.h"

/* The length of an instruction that is known to leave the stack alone, or 0. */
static unsigned neutral_length(uint64_t code)
{
    if ((uint32_t)code == 0xfb1e0ff3)
        return 4; /* endbr */
    if ((code & 0xc0ff) == 0xc085 || (uint16_t)code == 0x80cd)
        return 2; /* test of two registers, or a system call */
    if ((code & 0xffc7ff) == 0x24048b)
        return 3; /* mov (%esp), register */
    if ((code & 0xf0) == 0x70)
        return 2; /* a conditional jump, not taken */
    return (code & 0xf0ff) == 0x800f ? 6 : 0;
}

enum flow pmcsdk_x86_run_other(struct machine *machine)
{
    const uintptr_t pc = machine->pc;
    const uint64_t code = machine_fetch(machine, pc, 8);
    const uint8_t opcode = (uint8_t)code;

    if (opcode == 0xc3)
        return machine_return(machine);
    if (opcode == 0xe9 && machine_fetch(machine, pc - 5, 1) == 0x68)
        return machine_go(machine, FLOW_JUMP, pc + 5, (int32_t)(code >> 8));

    if (opcode == 0x68 || uses_got(code, 6)) {
        machine_add(machine, ARCH_SP, ARCH_SP, -4);
        machine->pc += opcode == 0x68 ? 5 : 6;
    } else if (opcode == 0x5b || opcode == 0x5e || opcode == 0x5f) {
        machine_add(machine, ARCH_SP, ARCH_SP, 4); /* pop of EBX, ESI or EDI */
        machine->pc++;
    } else {
        machine->pc += neutral_length(code);
    }
    return machine->pc != pc ? FLOW_NEXT : FLOW_LOST;
}
