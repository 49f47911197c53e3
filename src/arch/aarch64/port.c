/* The instructions are those of PLT stubs, linkers' veneers and the vDSO, which have no tables. */
#include "src/arch/machine.h"

#include <signal.h>

const struct arch_trampoline pmcsdk_arch_trampolines[] = {
    /* mov x8, SYS_rt_sigreturn; svc 0 */
    {"\x68\x11\x80\xd2\x01\0\0\xd4", 8, 8, sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext)},
    {0},
};

bool pmcsdk_arch_ticks_are_steady(void)
{
    return true;
}

/* Register 31 is the stack pointer as a base, and zero as data. */
static void transfer(struct machine *machine, bool is_load, unsigned number, struct formula address)
{
    if (number != 31)
        machine_transfer(machine, is_load, number, address);
}

/* A pair of any kind may move its base. */
static void transfer_pair(struct machine *machine, uint32_t word)
{
    const bool is_vector = bit_field(word, 26, 1), is_load = bit_field(word, 22, 1);
    const unsigned size = bit_field(word, 30, 2), indexing = bit_field(word, 23, 2);
    const int32_t offset = signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));
    const struct formula address =
        machine_index(machine, bit_field(word, 5, 5), offset, indexing != 1, indexing & 1);

    if (!is_vector && size == 2) {
        transfer(machine, is_load, bit_field(word, 0, 5), address);
        transfer(machine, is_load, bit_field(word, 10, 5), formula_plus(address, 8));
    }
}

static void transfer_one(struct machine *machine, uint32_t word)
{
    const bool is_scaled = bit_field(word, 24, 1);
    const unsigned indexing = is_scaled ? 0 : bit_field(word, 10, 2);
    const int32_t offset =
        is_scaled ? (int32_t)bit_field(word, 10, 12) * 8 : signed_field(word, 12, 9);
    const struct formula address =
        machine_index(machine, bit_field(word, 5, 5), offset, indexing != 1, indexing & 1);

    if ((word & 0xfe800000) == 0xf8000000) /* 64 bits, of a general register */
        transfer(machine, bit_field(word, 22, 1), bit_field(word, 0, 5), address);
}

/* A frame too large for one instruction has its size put in a register shortly before. */
static void add_register(struct machine *machine, uint32_t word, uintptr_t pc)
{
    const uint32_t mov_constant = 0xd2800000 | bit_field(word, 16, 5);

    for (uintptr_t back = 4; back <= 64 && (word & 0xffff) == 0x63ff; back += 4) { /* SP to SP */
        const uint32_t earlier = (uint32_t)machine_fetch(machine, pc - back, 4);
        const int32_t amount = (int32_t)bit_field(earlier, 5, 16);

        if ((earlier & 0xffe0001f) == (mov_constant | 0x20200000)) /* movk, for a larger one */
            break;
        if ((earlier & 0xffe0001f) == mov_constant) {
            machine_add(machine, ARCH_SP, ARCH_SP, bit_field(word, 30, 1) ? -amount : amount);
            return;
        }
    }
    machine_spoil(machine, bit_field(word, 0, 5));
}

static void compute(struct machine *machine, uint32_t word, uintptr_t pc)
{
    const unsigned to = bit_field(word, 0, 5);

    if ((word & 0x3a000000) == 0x28000000) {
        transfer_pair(machine, word);
    } else if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000) {
        transfer_one(machine, word);
    } else if ((word & 0xbf800000) == 0x91000000) { /* add or sub of a constant; mov of SP */
        const int32_t amount = (int32_t)bit_field(word, 10, 12) << 12 * bit_field(word, 22, 1);
        machine_add(machine, to, bit_field(word, 5, 5), bit_field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != 31 && bit_field(word, 16, 5) != 31) {
        machine_add(machine, to, bit_field(word, 16, 5), 0); /* mov */
    } else if ((word & 0xbfe00000) == 0x8b200000) {
        add_register(machine, word, pc);
    } else if ((word & 0xff800000) == 0x92000000) { /* and, which can write SP */
        machine_spoil(machine, to);
    }
}

/* Stubs and most tail calls jump through x16 or x17. Any other jump has the same frame as the code
 * after it, whether that is a case of its switch or the next function. */
static enum flow jump_to_register(struct machine *machine, uint32_t word, uintptr_t pc)
{
    const uint32_t push_x16_and_link = 0xa9bf7bf0;

    if ((word & 0xffffffdf) != 0xd61f0200)
        return FLOW_NEXT;
    /* The first entry of a lazy PLT leaves it to the loader to pop what it has pushed. */
    if (machine_fetch(machine, pc - 16, 4) == push_x16_and_link) {
        machine_add(machine, ARCH_SP, ARCH_SP, 8);
        machine_pop(machine, ARCH_LINK);
    }
    return machine_return(machine);
}

enum flow pmcsdk_arch_execute(struct machine *machine)
{
    const uintptr_t pc = machine->pc;
    const uint32_t word = (uint32_t)machine_fetch(machine, pc, 4);

    machine->pc += 4;
    if ((word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000)
        return FLOW_CALL;
    if ((word & 0xfc000000) == 0x14000000)
        return machine_go(machine, FLOW_JUMP, pc, signed_field(word, 0, 26) * 4);
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        return machine_go(machine, FLOW_BRANCH, pc, signed_field(word, 5, 19) * 4);
    if ((word & 0x7e000000) == 0x36000000) /* tbz */
        return machine_go(machine, FLOW_BRANCH, pc, signed_field(word, 5, 14) * 4);
    if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) /* ret; retaa and retab */
        return machine_return(machine);
    if ((word & 0xfe000000) == 0xd6000000)
        return jump_to_register(machine, word, pc);
    if (word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000) /* udf, brk */
        return FLOW_LOST;
    compute(machine, word, pc);
    return FLOW_NEXT;
}

ARCH_ASSEMBLE(pmcsdk_arch_call_on_stack,
              "stp x29, x30, [sp, -16]!\n mov x29, sp\n mov sp, x1\n blr x0\n"
              "mov sp, x29\n ldp x29, x30, [sp], 16\n ret\n");
