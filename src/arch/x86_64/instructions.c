/* All of x86-64, for code without tables: musl, and assembly. It knows the length of every
 * instruction, and the effects of those that compilers make frames with. */
#include "src/arch/x86_64/x86.h"

enum { LONGEST = 15, NO_REGISTER = 255, REX_WIDE = 8, ESCAPED = 0x100, OTHER_MAP = 0x200 };

/* What follows each opcode. m: a ModRM byte. b, w: one or two bytes. z: two or four. B, Z: m and
 * then b or z. v: up to eight bytes. o: eight. e: three. g, G: as B or Z for `test`, and else m. p
 * is a prefix, r a REX prefix, V one of vectors, 2 the escape to the second table, and x invalid.
 */
static const char first_table[] = "mmmmbzxxmmmmbzx2"
                                  "mmmmbzxxmmmmbzxx"
                                  "mmmmbzpxmmmmbzpx"
                                  "mmmmbzpxmmmmbzpx"
                                  "rrrrrrrrrrrrrrrr"
                                  "................"
                                  "xxVmppppzZbB...."
                                  "bbbbbbbbbbbbbbbb"
                                  "BZxBmmmmmmmmmmmm"
                                  "..........x....."
                                  "oooo....bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BBw.VVBZe.w..bx."
                                  "mmmmxxx.mmmmmmmm"
                                  "bbbbbbbbzzxb...."
                                  "p.pp..gG......mm";
static const char second_table[] = "mmmmx.....x.xm.B"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmxxxxmmmmmmmm"
                                   "......x.mxBxxxxx"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "BBBBmmm.mmmmmmmm"
                                   "zzzzzzzzzzzzzzzz"
                                   "mmmmmmmmmmmmmmmm"
                                   "...mBmxx...mBmmm"
                                   "mmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm";

struct instruction {
    uint8_t bytes[3 * sizeof(uint64_t)];
    unsigned length; /* so far; 0 if it is invalid */
    unsigned opcode, rex;
    bool is_short; /* by a prefix */
    /* Of ModRM. `base` is a register, or what an address in memory is `displacement` above. */
    unsigned operation, reg, base;
    bool is_in_memory;
    int32_t displacement, immediate;
};

/* ---- Decoding ---- */

static int32_t take(struct instruction *it, unsigned count)
{
    uint32_t value = 0;

    for (unsigned i = 0; i < count && i < 4 && it->length + i < sizeof it->bytes; i++)
        value |= (uint32_t)it->bytes[it->length + i] << 8 * i;
    it->length += count;
    return count == 1 ? signed_field(value, 0, 8) : (int32_t)value;
}

static unsigned dwarf_number(unsigned low_bits, bool is_extended)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, ARCH_SP, ARCH_FP, 4, 5};
    return is_extended ? 8 + low_bits % 8 : numbers[low_bits % 8];
}

static void take_operands(struct instruction *it)
{
    const unsigned byte = (uint8_t)take(it, 1), mode = byte >> 6;
    const bool is_scaled = mode != 3 && byte % 8 == 4;
    const unsigned last = is_scaled ? (uint8_t)take(it, 1) : byte;
    const bool has_index = is_scaled && ((last >> 3) % 8 != 4 || (it->rex & 2) != 0);
    const bool has_no_base = mode == 0 && last % 8 == 5;

    it->operation = (byte >> 3) % 8;
    it->reg = dwarf_number(it->operation, it->rex & 4);
    it->base = has_index || has_no_base ? NO_REGISTER : dwarf_number(last, it->rex & 1);
    it->is_in_memory = mode != 3;
    it->displacement = take(it, mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

/* Returns its letter of a table. */
static char take_opcode(struct instruction *it)
{
    char shape = 'p';

    while ((shape == 'p' || shape == 'r') && it->length < LONGEST) {
        it->rex = shape == 'r' ? it->opcode : 0;
        it->opcode = (uint8_t)take(it, 1);
        it->is_short |= it->opcode == 0x66;
        shape = first_table[it->opcode];
    }
    if (shape == '2') {
        const unsigned second = (uint8_t)take(it, 1);

        it->length += second == 0x38 || second == 0x3a;
        it->opcode = ESCAPED + second;
        return second_table[second];
    }
    if (shape != 'V')
        return shape;
    const unsigned prefix_bytes = it->opcode == 0xc5 ? 1 : it->opcode == 0xc4 ? 2 : 3;
    const unsigned map = (unsigned)take(it, prefix_bytes) % 8, last = (uint8_t)take(it, 1);

    it->opcode = OTHER_MAP;
    if (prefix_bytes == 1 || map == 1)
        return second_table[last];
    return map == 3 ? 'B' : 'm';
}

static struct instruction decode(const struct machine *machine)
{
    struct instruction it = {.length = 0};

    for (size_t at = 0; at <= LONGEST; at += sizeof(uint64_t)) {
        uint64_t word = machine_fetch(machine, machine->pc + at, sizeof word);

        for (size_t i = 0; i < sizeof word; i++, word >>= 8)
            it.bytes[at + i] = (uint8_t)word;
    }
    char shape = take_opcode(&it);
    const unsigned word_bytes = it.is_short && (it.rex & REX_WIDE) == 0 ? 2 : 4;

    if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 'g' || shape == 'G')
        take_operands(&it);
    if ((shape == 'g' || shape == 'G') && it.operation > 1)
        shape = '.';
    it.immediate = take(&it, shape == 'b' || shape == 'B' || shape == 'g'   ? 1
                             : shape == 'z' || shape == 'Z' || shape == 'G' ? word_bytes
                             : shape == 'v' ? ((it.rex & REX_WIDE) != 0 ? 8 : word_bytes)
                             : shape == 'w' ? 2
                             : shape == 'e' ? 3
                             : shape == 'o' ? 8
                                            : 0);
    /* Linkers fill gaps with zeros, of any number. No compiler means that instruction. */
    if (shape == 'x' || it.length > LONGEST || (it.bytes[0] == 0 && it.bytes[1] == 0) ||
        (it.bytes[0] == 0 && machine->pc % 16 == 15 &&
         machine_fetch(machine, machine->pc - 1, 1) == 0))
        it.length = 0;
    return it;
}

/* ---- Effects ---- */

static struct formula address_in(const struct machine *machine, const struct instruction *it)
{
    return it->base != NO_REGISTER ? formula_plus(machine->registers[it->base], it->displacement)
                                   : (struct formula){.origin = NO_ORIGIN};
}

static void push(struct machine *machine, unsigned number)
{
    const struct formula address = machine_index(machine, ARCH_SP, -8, true, true);

    if (number == ARCH_FP)
        machine_transfer(machine, false, number, address);
}

/* For an instruction on whole registers. */
static void compute(struct machine *machine, const struct instruction *it)
{
    const bool has_immediate = it->opcode == 0x81 || it->opcode == 0x83;
    const bool is_comparison = has_immediate ? it->operation == 7 : it->opcode >> 3 == 7;

    if (it->opcode == 0x8d) /* lea */
        machine->registers[it->reg] = address_in(machine, it);
    else if (it->opcode == 0x8b && it->is_in_memory)
        machine_transfer(machine, true, it->reg, address_in(machine, it));
    else if (it->opcode == 0x8b)
        machine_add(machine, it->reg, it->base, 0);
    else if (it->opcode == 0x89 && !it->is_in_memory)
        machine_add(machine, it->base, it->reg, 0);
    else if (it->opcode == 0x89 && it->reg == ARCH_FP)
        machine_transfer(machine, false, it->reg, address_in(machine, it));
    else if (it->opcode < 0x40 && it->opcode % 8 == 3 && !is_comparison)
        machine_spoil(machine, it->reg);
    else if (it->is_in_memory || is_comparison)
        return;
    else if (has_immediate && it->operation % 5 == 0 && it->immediate != INT32_MIN) /* add, sub */
        machine_add(machine, it->base, it->base,
                    it->operation == 0 ? it->immediate : -it->immediate);
    else if (has_immediate || (it->opcode < 0x40 && it->opcode % 8 == 1))
        machine_spoil(machine, it->base);
    else if (it->opcode == 0x87 && (it->base == ARCH_SP || it->reg == ARCH_SP)) /* xchg */
        machine_spoil(machine, ARCH_SP);
}

static enum flow run(struct machine *machine, const struct instruction *it)
{
    const unsigned opcode = it->opcode, group = opcode == 0xff ? it->operation : 0;

    if (opcode == 0xc3)
        return machine_return(machine);
    if (opcode == 0xe8 || group == 2)
        return FLOW_CALL;
    if (opcode == 0xe9 || opcode == 0xeb)
        return machine_go(machine, FLOW_JUMP, machine->pc, it->immediate);
    if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2 || opcode >> 4 == (ESCAPED + 0x80) >> 4)
        return machine_go(machine, FLOW_BRANCH, machine->pc, it->immediate);
    if (machine_fetch(machine, machine->pc - 4, 4) == 0x050f3cb0) /* mov $SYS_exit, %al; syscall */
        return FLOW_EXIT;
    if (group == 4 || opcode == 0xf4 || opcode == ESCAPED + 0x0b || opcode == 0xc2 ||
        opcode == 0xc8 || (opcode >= 0xca && opcode <= 0xcf))
        return FLOW_LOST;

    if (opcode >> 3 == 0x50 >> 3) {
        push(machine, dwarf_number(opcode, it->rex & 1));
    } else if (opcode >> 3 == 0x58 >> 3) {
        machine_pop(machine, dwarf_number(opcode, it->rex & 1));
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || group == 6) {
        push(machine, NO_REGISTER);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        machine_add(machine, ARCH_SP, ARCH_SP, 8);
    } else if (opcode == 0xc9) { /* leave */
        machine_add(machine, ARCH_SP, ARCH_FP, 0);
        machine_pop(machine, ARCH_FP);
    } else if ((it->rex & REX_WIDE) != 0) {
        compute(machine, it);
    }
    return FLOW_NEXT;
}

enum flow pmcsdk_x86_run_other(struct machine *machine)
{
    const struct instruction it = decode(machine);

    machine->pc += it.length != 0 ? it.length : 1;
    return it.length != 0 ? run(machine, &it) : FLOW_LOST;
}

/* The first push, or the first room for locals. */
bool pmcsdk_arch_begins_frame(const struct machine *machine, uintptr_t pc)
{
    const uint32_t code = (uint32_t)machine_fetch(machine, pc, 4);

    return (code & 0xf8) == 0x50 || (code & 0xf8ff) == 0x5041 || (code & 0xfffdff) == 0xec8148;
}
