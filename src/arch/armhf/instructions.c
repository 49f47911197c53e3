/* ARM and Thumb instructions. One with a condition is taken to run, which is a path that the code
 * must be ready for. */
#include "src/arch/machine.h"

enum { SP = ARCH_SP, PC = ARCH_PC, ALWAYS = 14 };

/* A jump to an address that was added up leads, as a rule, into the code that follows it. */
#define FLOW_COMPUTED FLOW_NEXT

/* ---- What the two sets share ---- */

static int32_t with_sign(uint32_t amount, bool is_positive)
{
    return (int32_t)(is_positive ? amount : 0 - amount);
}

static uint32_t rotate_right(uint32_t value, unsigned bits)
{
    return value >> bits | value << (-bits & 31);
}

/* A load of the program counter from anywhere but the stack is a stub's jump. */
static enum flow transfer(struct machine *machine, bool is_load, unsigned number, unsigned base,
                          struct formula address)
{
    if (is_load && number == PC && base != SP)
        return machine_return(machine);
    machine_transfer(machine, is_load, number, address);
    return is_load && number == PC ? FLOW_RETURN : FLOW_NEXT;
}

static enum flow transfer_list(struct machine *machine, bool is_load, unsigned list,
                               struct formula address)
{
    for (unsigned number = 0; number < ARCH_REGISTERS; number++) {
        if (list >> number & 1) {
            machine_transfer(machine, is_load, number, address);
            address = formula_plus(address, 4);
        }
    }
    /* A frame of the old standard holds the stack pointer that it was entered with. */
    if (is_load && (list >> SP & 1))
        machine->registers[SP] = formula_plus(address, 4);
    return is_load && (list >> PC & 1) ? FLOW_RETURN : FLOW_NEXT;
}

/* ldm and stm, whose bits are the same in both sets. */
static enum flow transfer_many(struct machine *machine, uint32_t word)
{
    const bool is_before = bit_field(word, 24, 1), is_up = bit_field(word, 23, 1);
    const unsigned list = bit_field(word, 0, 16);
    const int32_t span = with_sign(4 * (uint32_t)__builtin_popcount(list), is_up);
    const struct formula lowest =
        machine_index(machine, bit_field(word, 16, 4), span, !is_up, bit_field(word, 21, 1));

    return transfer_list(machine, bit_field(word, 20, 1), list,
                         formula_plus(lowest, is_before == is_up ? 4 : 0));
}

static enum flow push_or_pop(struct machine *machine, bool is_pop, unsigned list)
{
    return transfer_many(machine, (is_pop ? 0x08bd0000 : 0x092d0000) | list);
}

static void transfer_two(struct machine *machine, bool is_load, unsigned first, unsigned second,
                         struct formula address)
{
    machine_transfer(machine, is_load, first, address);
    machine_transfer(machine, is_load, second, formula_plus(address, 4));
}

/* vpush, vpop and their kin, whose bits are the same in both sets. */
static void transfer_floats(struct machine *machine, uint32_t word)
{
    machine_index(machine, bit_field(word, 16, 4),
                  with_sign(4 * bit_field(word, 0, 8), bit_field(word, 23, 1)), true,
                  bit_field(word, 21, 1));
}

/* ---- Thumb ---- */

static uint32_t half_at(const struct machine *machine, uintptr_t pc)
{
    return (uint32_t)machine_fetch(machine, pc & ~(uintptr_t)1, 2);
}

static bool begins_wide(uint32_t half)
{
    return half >= 0xe800;
}

/* A return address leads to the second half of its call. Whatever cannot begin a wide instruction
 * ends one, so counting back to it shows whether `pc` is such a half. */
static bool is_inside_call(const struct machine *machine, uintptr_t pc, uint32_t half)
{
    unsigned run = 1;

    if (half >> 14 != 3 || half_at(machine, pc - 2) >> 11 != 0x1e)
        return false;
    while (run < 256 && begins_wide(half_at(machine, pc - 2 * (run + 1))))
        run++;
    return run % 2 == 1;
}

/* A switch or a computed goto has just added up its address; a tail call has loaded it. */
static bool was_computed(const struct machine *machine, uintptr_t pc, unsigned number)
{
    const uint32_t add = 0x4400 | (number >> 3) << 7 | (number & 7);

    for (uintptr_t at = pc - 2; at != pc - 24; at -= 2) {
        const uint32_t half = half_at(machine, at);

        if (((half & 0xff87) == add && bit_field(half, 3, 4) != PC) ||
            (half == (number << 8 | 1) && (half_at(machine, at - 2) & 0xfff0) == 0xf040)) /* orr */
            return true;
    }
    return false;
}

static enum flow thumb_high_registers(struct machine *machine, uint32_t half, uintptr_t pc)
{
    const unsigned from = bit_field(half, 3, 4), to = bit_field(half, 7, 1) << 3 | (half & 7);
    const unsigned operation = bit_field(half, 8, 2);

    if (operation == 3 && to >= 8)
        return FLOW_CALL;
    if (operation == 3 && from == PC) /* on to ARM code */
        return machine_go(machine, FLOW_JUMP, round_down(pc, 4), 4);
    if (operation == 3 || to == PC)
        return operation >= 2 &&
                       (from == ARCH_LINK || (operation == 3 && !was_computed(machine, pc, from)))
                   ? machine_return(machine)
                   : FLOW_COMPUTED;
    if (operation == 2)
        machine_add(machine, to, from, 0);
    else if (operation == 0)
        machine_spoil(machine, to);
    return FLOW_NEXT;
}

static enum flow thumb_narrow(struct machine *machine, uint32_t half, uintptr_t pc)
{
    const unsigned byte = half & 0xff, high = bit_field(half, 8, 3);
    const bool bit_11 = bit_field(half, 11, 1);

    if ((half & 0xf600) == 0xb400)
        return push_or_pop(machine, bit_11, byte | (high & 1) << (bit_11 ? PC : ARCH_LINK));
    if ((half & 0xfc00) == 0x4400)
        return thumb_high_registers(machine, half, pc);
    if ((half & 0xf500) == 0xb100) /* cbz, cbnz */
        return machine_go(machine, FLOW_BRANCH, pc + 4,
                          (int32_t)(bit_field(half, 9, 1) << 6 | bit_field(half, 3, 5) << 1));
    if (half >> 11 == 0x1c)
        return machine_go(machine, FLOW_JUMP, pc + 4, signed_field(half, 0, 11) * 2);
    if (half >> 12 == 0xd && bit_field(half, 8, 4) < ALWAYS)
        return machine_go(machine, FLOW_BRANCH, pc + 4, signed_field(half, 0, 8) * 2);
    if (half == 0 || half >> 8 == 0xde) /* data; udf */
        return FLOW_LOST;
    if (half == 0x2701 && half_at(machine, pc + 2) == 0xdf00) /* movs r7, SYS_exit; svc */
        return FLOW_EXIT;

    if (half >> 8 == 0xb0) /* add or sub to SP */
        machine_add(machine, SP, SP, with_sign(4 * (byte & 0x7f), byte < 0x80));
    else if (half >> 11 == 0x15) /* add from SP */
        machine_add(machine, high, SP, (int32_t)(4 * byte));
    else if (half >> 12 == 3) /* adds, subs */
        machine_add(machine, high, high, with_sign(byte, !bit_11));
    else if (half >> 10 == 7)
        machine_add(machine, half & 7, bit_field(half, 3, 3),
                    with_sign(bit_field(half, 6, 3), !bit_field(half, 9, 1)));
    else if (half >> 12 == 9) /* ldr or str at SP */
        machine_transfer(machine, bit_11, high,
                         formula_plus(machine->registers[SP], (int32_t)(4 * byte)));
    return FLOW_NEXT;
}

static enum flow thumb_branch(struct machine *machine, uint32_t word, uintptr_t pc)
{
    const uint32_t sign = bit_field(word, 26, 1), j1 = bit_field(word, 13, 1);
    const uint32_t j2 = bit_field(word, 11, 1), low = bit_field(word, 0, 11);

    if (bit_field(word, 14, 1))
        return FLOW_CALL;
    if (bit_field(word, 12, 1)) {
        const uint32_t halves = sign << 23 | (uint32_t)(j1 == sign) << 22 |
                                (uint32_t)(j2 == sign) << 21 | bit_field(word, 16, 10) << 11 | low;
        return machine_go(machine, FLOW_JUMP, pc + 4, signed_field(halves, 0, 24) * 2);
    }
    if (bit_field(word, 22, 4) >= ALWAYS) /* barriers and hints; udf */
        return word >> 20 == 0xf7f ? FLOW_LOST : FLOW_NEXT;
    const uint32_t halves = sign << 19 | j2 << 18 | j1 << 17 | bit_field(word, 16, 6) << 11 | low;
    return machine_go(machine, FLOW_BRANCH, pc + 4, signed_field(halves, 0, 20) * 2);
}

static void thumb_constant(struct machine *machine, uint32_t word)
{
    const unsigned to = bit_field(word, 8, 4), operation = bit_field(word, 21, 5);
    const uint32_t field =
        bit_field(word, 26, 1) << 11 | bit_field(word, 12, 3) << 8 | (word & 255);
    const bool is_plain = operation >= 16 || field < 0x100; /* addw and subw take it as it is */

    if (to == PC)
        return; /* a comparison */
    if ((operation == 8 || operation == 13 || operation == 16 || operation == 21) &&
        (is_plain || field >= 0x400))
        machine_add(machine, to, bit_field(word, 16, 4),
                    with_sign(is_plain ? field : rotate_right(0x80 | (field & 0x7f), field >> 7),
                              operation % 8 == 0));
    else
        machine_spoil(machine, to);
}

/* ldr or str of a word. */
static enum flow thumb_transfer(struct machine *machine, uint32_t word)
{
    const unsigned base = bit_field(word, 16, 4), number = bit_field(word, 12, 4);
    const bool is_load = bit_field(word, 20, 1);

    if (bit_field(word, 23, 1) || base == PC)
        return transfer(machine, is_load, number, base,
                        formula_plus(machine->registers[base], (int32_t)bit_field(word, 0, 12)));
    if (!bit_field(word, 11, 1)) /* indexed by a register */
        return number == PC ? FLOW_LOST : FLOW_NEXT;
    return transfer(machine, is_load, number, base,
                    machine_index(machine, base, with_sign(word & 255, bit_field(word, 9, 1)),
                                  bit_field(word, 10, 1), bit_field(word, 8, 1)));
}

static enum flow thumb_wide(struct machine *machine, uint32_t word, uintptr_t pc)
{
    if ((word & 0xf8008000) == 0xf0008000)
        return thumb_branch(machine, word, pc);
    if ((word & 0xfe400000) == 0xe8000000)
        return transfer_many(machine, word);
    if ((word & 0xff600000) == 0xf8400000)
        return thumb_transfer(machine, word);
    if ((word & 0xffffffe0) == 0xe8dff000) /* tbb or tbh: the first case will do */
        return machine_go(machine, FLOW_JUMP, pc + 4,
                          2 * (int32_t)machine_fetch(machine, pc + 3, 1 + bit_field(word, 4, 1)));
    if (word == 0xf04f0701 && half_at(machine, pc + 4) == 0xdf00) /* mov r7, SYS_exit; svc */
        return FLOW_EXIT;

    if ((word & 0xf8008000) == 0xf0000000)
        thumb_constant(machine, word);
    else if ((word & 0xfe400000) == 0xe8400000 && (word & 0x01200000) != 0) /* ldrd, strd */
        transfer_two(machine, bit_field(word, 20, 1), bit_field(word, 12, 4), bit_field(word, 8, 4),
                     machine_index(machine, bit_field(word, 16, 4),
                                   with_sign(4 * (word & 255), bit_field(word, 23, 1)),
                                   bit_field(word, 24, 1), bit_field(word, 21, 1)));
    else if ((word & 0xfe000e00) == 0xec000a00)
        transfer_floats(machine, word);
    else if ((word & 0xfe000000) == 0xea000000) /* arithmetic on registers */
        machine_spoil(machine, bit_field(word, 8, 4));
    return FLOW_NEXT;
}

static enum flow execute_thumb(struct machine *machine)
{
    const uintptr_t pc = machine->pc;
    const uint32_t half = half_at(machine, pc);

    machine->pc += 2;
    if (is_inside_call(machine, pc, half))
        return FLOW_CALL;
    if (!begins_wide(half))
        return thumb_narrow(machine, half, pc);
    machine->pc += 2;
    return thumb_wide(machine, half << 16 | half_at(machine, pc + 2), pc);
}

/* ---- ARM ---- */

static enum flow arm_arithmetic(struct machine *machine, uint32_t word)
{
    const unsigned operation = bit_field(word, 21, 4), to = bit_field(word, 12, 4);
    const bool is_move = (word & 0x0fe00ff0) == 0x01a00000;

    if (operation >= 8 && operation < 12) /* comparisons, and what hides among them */
        return FLOW_NEXT;
    if (to == PC && is_move && (word & 15) == ARCH_LINK)
        return machine_return(machine);
    if (to == PC)
        return FLOW_COMPUTED;

    if (is_move)
        machine_add(machine, to, word & 15, 0);
    else if (bit_field(word, 25, 1) && (operation == 4 || operation == 2))
        machine_add(machine, to, bit_field(word, 16, 4),
                    with_sign(rotate_right(word & 255, 2 * bit_field(word, 8, 4)), operation == 4));
    else
        machine_spoil(machine, to);
    return FLOW_NEXT;
}

static struct formula arm_address(struct machine *machine, uint32_t word, uint32_t offset)
{
    const bool adds_first = bit_field(word, 24, 1);

    return machine_index(machine, bit_field(word, 16, 4), with_sign(offset, bit_field(word, 23, 1)),
                         adds_first, !adds_first || bit_field(word, 21, 1));
}

static enum flow execute_arm(struct machine *machine)
{
    const uintptr_t pc = round_down(machine->pc, 4);
    const uint32_t word = (uint32_t)machine_fetch(machine, pc, 4), body = word & 0x0fffffff;
    const unsigned condition = word >> 28, number = bit_field(word, 12, 4);

    machine->pc = pc + 4;
    if (word >> 25 == 0x7d || (condition <= ALWAYS && (body >> 24 == 0xb || body >> 4 == 0x12fff3)))
        return FLOW_CALL;
    if (condition > ALWAYS)
        return FLOW_NEXT;
    if (word == 0 || (body & 0x0ff000f0) == 0x07f000f0) /* data; udf */
        return FLOW_LOST;
    if (word == 0xe3a07001 && machine_fetch(machine, pc + 4, 4) == 0xef000000)
        return FLOW_EXIT;
    if (body >> 24 == 0xa)
        return machine_go(machine, condition == ALWAYS ? FLOW_JUMP : FLOW_BRANCH, pc + 8,
                          signed_field(word, 0, 24) * 4);
    /* The first entry of a lazy PLT leaves it to the loader to pop the link register. */
    if (word == 0xe5bef008)
        return push_or_pop(machine, true, 1U << PC);
    if (body >> 4 == 0x12fff1) /* bx */
        return machine_return(machine);
    if (body >> 25 == 4)
        return transfer_many(machine, word);
    if ((body & 0x0e400000) == 0x04000000) /* ldr, str */
        return transfer(machine, bit_field(word, 20, 1), number, bit_field(word, 16, 4),
                        arm_address(machine, word, bit_field(word, 0, 12)));
    if ((body & 0x0e50f010) == 0x0610f000) /* a switch through a table of addresses */
        return condition != ALWAYS ? FLOW_NEXT : FLOW_LOST;

    if ((body & 0x0e5010d0) == 0x004000d0) /* ldrd, strd */
        transfer_two(machine, !bit_field(word, 5, 1), number, number + 1,
                     arm_address(machine, word, bit_field(word, 8, 4) << 4 | (word & 15)));
    else if ((body & 0x0e000e00) == 0x0c000a00)
        transfer_floats(machine, word);
    else if (body >> 25 == 1 || (body >> 25 == 0 && (body & 0x90) != 0x90))
        return arm_arithmetic(machine, word);
    return FLOW_NEXT;
}

enum flow pmcsdk_arch_execute(struct machine *machine)
{
    return machine->pc % 2 != 0 ? execute_thumb(machine) : execute_arm(machine);
}

/* It saves the link register, or the last of the registers that hold variable arguments. */
bool pmcsdk_arch_begins_frame(const struct machine *machine, uintptr_t pc)
{
    const uint32_t word = (uint32_t)machine_fetch(machine, pc & ~(uintptr_t)1, 4);

    if (pc % 2 != 0)
        return (word & 0xff00) == 0xb500 || (word & 0xfff8) == 0xb408 ||
               (word & 0xe000ffff) == 0x4000e92d || word == 0xed04f84d;
    return pc % 4 == 0 && ((word & 0xffffe000) == 0xe92d4000 || (word & 0xfffffff8) == 0xe92d0008 ||
                           word == 0xe52de004);
}
