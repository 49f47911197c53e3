/* ARM's own unwind tables, from its Exception Handling ABI. They describe a function's body, and
 * neither its prologue nor its epilogue. libunwind can follow them only in its own process. */
#include "src/arch/machine.h"

enum { ENTRY_BYTES = 8, CANNOT_UNWIND = 1, FINISH = 0xb0 };

/* Opcodes are packed into words from the top byte down. */
struct opcodes {
    const struct machine *machine;
    uintptr_t next_word;
    uint32_t word;
    unsigned bytes_in_word, words_left;
};

static uint32_t word_at(const struct machine *machine, uintptr_t address)
{
    return (uint32_t)machine_fetch(machine, address, 4);
}

static uintptr_t follow_offset(const struct machine *machine, uintptr_t address)
{
    return address + (uintptr_t)signed_field(word_at(machine, address), 0, 31);
}

/* The last entry that starts at or before `pc`, or 0. */
static uintptr_t find_entry(const struct machine *machine, uintptr_t pc)
{
    const uintptr_t table = machine->code->table;
    size_t low = 0, high = machine->code->table_bytes / ENTRY_BYTES;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (follow_offset(machine, table + middle * ENTRY_BYTES) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low != 0 ? table + (low - 1) * ENTRY_BYTES : 0;
}

/* `address` is the second word of an entry. */
static bool find_opcodes(const struct machine *machine, uintptr_t address, struct opcodes *out)
{
    if (word_at(machine, address) == CANNOT_UNWIND)
        return false;
    if (word_at(machine, address) >> 31 == 0)
        address = follow_offset(machine, address);

    const uint32_t word = word_at(machine, address);
    if (word >> 31 == 0) { /* a personality routine; GCC's and Clang's have opcodes after it */
        const uint32_t first = word_at(machine, address + 4);
        *out = (struct opcodes){machine, address + 8, first, 3, first >> 24};
    } else if (word >> 24 == 0x80) {
        *out = (struct opcodes){machine, 0, word, 3, 0};
    } else {
        *out = (struct opcodes){machine, address + 4, word, 2, bit_field(word, 16, 8)};
    }
    return word != 0 && word >> 24 <= 0x82;
}

static unsigned next_byte(struct opcodes *opcodes)
{
    if (opcodes->bytes_in_word == 0) {
        if (opcodes->words_left == 0)
            return FINISH;
        opcodes->word = word_at(opcodes->machine, opcodes->next_word);
        opcodes->next_word += 4;
        opcodes->words_left--;
        opcodes->bytes_in_word = 4;
    }
    return bit_field(opcodes->word, 8 * --opcodes->bytes_in_word, 8);
}

static bool skip(struct machine *machine, uint32_t bytes)
{
    machine_add(machine, ARCH_SP, ARCH_SP, (int32_t)bytes);
    return true;
}

/* Only a signal frame holds the stack pointer or the program counter. */
static bool pop(struct machine *machine, unsigned registers)
{
    for (unsigned number = 0; number < ARCH_REGISTERS; number++)
        if (registers >> number & 1)
            machine_pop(machine, number);
    return registers != 0 && (registers & (1U << ARCH_SP | 1U << ARCH_PC)) == 0;
}

static bool skip_far(struct machine *machine, struct opcodes *opcodes)
{
    uint32_t words = 0;

    for (unsigned shift = 0; shift < 28; shift += 7) {
        const unsigned byte = next_byte(opcodes);

        words |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return skip(machine, 0x204 + 4 * words);
    }
    return false;
}

static bool apply(struct machine *machine, unsigned opcode, struct opcodes *opcodes)
{
    const unsigned low = opcode & 0xf;

    if (opcode < 0x80) {
        const uint32_t bytes = 4 * (opcode & 0x3f) + 4;
        return skip(machine, opcode < 0x40 ? bytes : 0 - bytes);
    }
    if (opcode < 0x90)
        return pop(machine, (low << 8 | next_byte(opcodes)) << 4);
    if (opcode < 0xa0) {
        machine_add(machine, ARCH_SP, low, 0);
        return true;
    }
    if (opcode < 0xb0) /* r4 and up, and perhaps the link register */
        return pop(machine, ((2U << (low & 7)) - 1) << 4 | (low >> 3) << ARCH_LINK);
    if (opcode == 0xb1)
        return pop(machine, next_byte(opcodes) & 0xf);
    if (opcode == 0xb2)
        return skip_far(machine, opcodes);

    /* Floating-point registers, with a word of padding in the older form. */
    const uint32_t padding = opcode < 0xc0 ? 4 : 0;
    if (opcode == 0xb3 || opcode == 0xc8 || opcode == 0xc9)
        return skip(machine, 8 * ((next_byte(opcodes) & 0xf) + 1) + padding);
    return ((opcode & 0xf8) == 0xb8 || (opcode & 0xf8) == 0xd0) &&
           skip(machine, 8 * ((low & 7) + 1) + padding);
}

bool pmcsdk_arch_apply_table(struct machine *machine, uintptr_t pc)
{
    const uintptr_t entry = find_entry(machine, pc);
    struct opcodes opcodes;

    if (entry == 0 || !find_opcodes(machine, entry + 4, &opcodes))
        return false;
    for (unsigned opcode; (opcode = next_byte(&opcodes)) != FINISH;)
        if (!apply(machine, opcode, &opcodes))
            return false;
    machine_return(machine);
    return true;
}
