/* The instructions are those of linkers' stubs, the tail of clone() and the vDSO, which have no
 * tables or wrong ones. */
#include "src/arch/machine.h"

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
        else if ((word & 0xffff0003) == 0xe8010000) /* ld r0, N(r1) */
            machine_transfer(machine, true, 0, formula_plus(sp, signed_field(word, 0, 16)));
        else if (word >> 16 == 0x3821) /* addi r1, r1, N */
            sp = formula_plus(sp, -signed_field(word, 0, 16));
    }
}

/* ld and std, which may also update their base. */
static void transfer(struct machine *machine, uint32_t word, bool is_load)
{
    const unsigned form = bit_field(word, 0, 2);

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
    else if (bit_field(word, 1, 10) == 181) /* stdux, as in alloca() */
        machine_spoil(machine, second);
}

/* A stub jumps to r12, by way of the count register. So does a tail call, and hardly any switch. */
static enum flow jump_to_register(struct machine *machine, uint32_t word, uintptr_t pc)
{
    const uint32_t mtctr_r12 = 0x7d8903a6;

    if (bit_field(word, 1, 10) == 16)
        return machine_return(machine);
    for (uintptr_t back = 4; back <= 12; back += 4)
        if (machine_fetch(machine, pc - back, 4) == mtctr_r12)
            return machine_return(machine);
    return FLOW_LOST;
}

enum flow pmcsdk_arch_execute(struct machine *machine)
{
    const uint64_t exit_call = UINT64_C(0x4400000238000001); /* li r0, SYS_exit; sc */
    const uintptr_t pc = machine->pc;
    const uint32_t word = (uint32_t)machine_fetch(machine, pc, 4);
    const bool links = word & 1;

    machine->pc += 4;
    if (word == (uint32_t)exit_call && machine_fetch(machine, pc, 8) == exit_call)
        return FLOW_EXIT;
    if (word == 0x7c0803a6 || (word & 0xffff0003) == 0xf8010000) /* mtlr r0; std r0, N(r1) */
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
    case 58:
    case 62:
        transfer(machine, word, word >> 26 == 58);
        break;
    default:
        break;
    }
    return FLOW_NEXT;
}
