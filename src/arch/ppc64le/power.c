/* What both PowerPC ports have in common. The instructions are those of linkers' stubs, the tail of
 * clone() and the vDSO, which have no tables or wrong ones. */
#include "src/arch/machine.h"

enum {
    IS_64_BIT = sizeof(uintptr_t) == 8,
    LOAD_WORD = IS_64_BIT ? 58 : 32,
    STORE_WORD = IS_64_BIT ? 62 : 36
};

/* Whether it loads or stores r0 at an offset from r1. */
static bool moves_r0(uint32_t word, uint32_t opcode)
{
    return word >> 16 == (opcode << 10 | ARCH_SP) && word % 4 == 0;
}

bool pmcsdk_arch_ticks_are_steady(void)
{
    return true;
}

/* The return address passes through r0 on its way to and from the stack. If it got there before the
 * machine started, the instructions before `pc` say from where. */
static void recall_r0(struct machine *machine, uintptr_t pc)
{
    struct formula sp = machine->registers[ARCH_SP];

    for (uintptr_t back = 4; back <= 128 && machine->registers[0].origin == 0; back += 4) {
        const uint32_t word = (uint32_t)machine_fetch(machine, pc - back, 4);
        const unsigned opcode = word >> 26;

        if (opcode == 0 || opcode == 18 || word == 0x4e800020 ||
            ((opcode == 16 || opcode == 19) && (word & 1))) /* not from there, or by a call */
            return;
        if (word == 0x7c0802a6) /* mflr r0 */
            machine_add(machine, 0, ARCH_LINK, 0);
        else if (moves_r0(word, LOAD_WORD))
            machine_transfer(machine, true, 0, formula_plus(sp, signed_field(word, 0, 16)));
        else if (word >> 16 == 0x3821) /* addi r1, r1, N */
            sp = formula_plus(sp, -signed_field(word, 0, 16));
    }
}

/* ld and std, or lwz and stw, which may also update their base. */
static void transfer(struct machine *machine, uint32_t word, bool is_load)
{
    const unsigned form = IS_64_BIT ? bit_field(word, 0, 2) : bit_field(word, 26, 1);

    if (form <= 1)
        machine_transfer(machine, is_load, bit_field(word, 21, 5),
                         machine_index(machine, bit_field(word, 16, 5),
                                       signed_field(word, 2, 14) * 4, true, form == 1));
}

static void move(struct machine *machine, uint32_t word)
{
    const unsigned first = bit_field(word, 21, 5), second = bit_field(word, 16, 5);

    if ((word & 0xfc1fffff) == 0x7c0802a6) /* mflr */
        machine_add(machine, first, ARCH_LINK, 0);
    else if ((word & 0xfc1fffff) == 0x7c0803a6) /* mtlr */
        machine_add(machine, ARCH_LINK, first, 0);
    else if (bit_field(word, 1, 10) == 444 && bit_field(word, 11, 5) == first) /* mr */
        machine_add(machine, second, first, 0);
    else if (bit_field(word, 1, 10) == (IS_64_BIT ? 181 : 183)) /* stdux or stwux, as in alloca() */
        machine_spoil(machine, second);
}

/* A stub jumps by way of the count register, from r12; or with 32 bits from r11, or r0 if it is
 * lazy. So does a tail call, and hardly any switch. */
static enum flow jump_to_register(struct machine *machine, uint32_t word, uintptr_t pc)
{
    const uint32_t mtctr_r12 = 0x7d8903a6, mtctr_r11 = 0x7d6903a6, mtctr_r0 = 0x7c0903a6;

    if (bit_field(word, 1, 10) == 16)
        return machine_return(machine);
    for (uintptr_t back = 4; back <= 12; back += 4) {
        const uint64_t before = machine_fetch(machine, pc - back, 4);

        if (IS_64_BIT ? before == mtctr_r12 : before == mtctr_r11 || before == mtctr_r0)
            return machine_return(machine);
    }
    return FLOW_LOST;
}

enum flow pmcsdk_arch_execute(struct machine *machine)
{
    const uintptr_t pc = machine->pc;
    const uint32_t word = (uint32_t)machine_fetch(machine, pc, 4);
    const bool links = word & 1;

    machine->pc += 4;
    if (word == 0x38000001 &&
        machine_fetch(machine, pc + 4, 4) == 0x44000002) /* li r0, SYS_exit; sc */
        return FLOW_EXIT;
    if (word == 0x7c0803a6 || moves_r0(word, STORE_WORD)) /* mtlr r0 */
        recall_r0(machine, pc);
    switch (word >> 26) {
    case 0: /* the table that follows a function */
        return FLOW_LOST;
    case 1: /* a prefix */
        machine->pc += 4;
        break;
    case 14: /* addi, or li */
        if (bit_field(word, 16, 5) == 0)
            machine_spoil(machine, bit_field(word, 21, 5));
        else
            machine_add(machine, bit_field(word, 21, 5), bit_field(word, 16, 5),
                        signed_field(word, 0, 16));
        break;
    case 16:
        return links ? FLOW_CALL
                     : machine_go(machine, FLOW_BRANCH, pc, signed_field(word, 2, 14) * 4);
    case 18:
        return links ? FLOW_CALL
                     : machine_go(machine, FLOW_JUMP, pc, signed_field(word, 2, 24) * 4);
    case 19:
        if (bit_field(word, 1, 9) == 16) /* bclr and bcctr */
            return links ? FLOW_CALL : jump_to_register(machine, word, pc);
        break;
    case 31:
        move(machine, word);
        break;
    default:
        if (word >> 26 >> !IS_64_BIT == LOAD_WORD >> !IS_64_BIT)
            transfer(machine, word, true);
        else if (word >> 26 >> !IS_64_BIT == STORE_WORD >> !IS_64_BIT)
            transfer(machine, word, false);
    }
    return FLOW_NEXT;
}
