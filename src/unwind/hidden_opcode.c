#include "src/unwind/hidden_opcode.h"

#include "src/arch/arch.h"

#include <dwarf.h>

static uint8_t next_byte(struct loaded_reader *module, uintptr_t *at)
{
    uint8_t byte = 0;

    pmcsdk_loaded_read(module, (*at)++, &byte, 1);
    return byte;
}

static uint32_t next_number(struct loaded_reader *module, uintptr_t *at)
{
    uint32_t number = 0;

    for (unsigned shift = 0; shift < 70; shift += 7) {
        const uint8_t byte = next_byte(module, at);

        number |= shift < 32 ? (byte & 0x7fU) << shift : 0;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* A letter for each: a LEB128 number, a block with its length, or so many bytes. */
static const char *operands_of(uint8_t opcode)
{
    static const char *const operands[DW_CFA_advance_loc] = {
        [DW_CFA_set_loc] = "4",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "nn",
        [DW_CFA_restore_extended] = "n",
        [DW_CFA_undefined] = "n",
        [DW_CFA_same_value] = "n",
        [DW_CFA_register] = "nn",
        [DW_CFA_def_cfa] = "nn",
        [DW_CFA_def_cfa_register] = "n",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "nb",
        [DW_CFA_offset_extended_sf] = "nn",
        [DW_CFA_def_cfa_sf] = "nn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "nn",
        [DW_CFA_val_offset_sf] = "nn",
        [DW_CFA_val_expression] = "nb",
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "nn",
    };

    if ((opcode & 0xc0) == DW_CFA_offset)
        return "n";
    return opcode < COUNT_OF(operands) && operands[opcode] != NULL ? operands[opcode] : "";
}

static void skip_operand(struct loaded_reader *module, uintptr_t *at, char kind)
{
    const uint32_t number =
        kind == 'n' || kind == 'b' ? next_number(module, at) : (uint32_t)(kind - '0');

    *at += kind != 'n' ? number : 0;
}

struct cfa_program pmcsdk_cfa_program_of(struct loaded_reader *module, uintptr_t pc)
{
    const struct eh_index index = loaded_eh_index(module);
    struct eh_description description;

    if (!pmcsdk_eh_index_describe(&index, pc, &description))
        return (struct cfa_program){0};
    skip_operand(module, &description.body, 'b'); /* the augmentation */
    return (struct cfa_program){description.body, description.end, description.body, 0};
}

uintptr_t pmcsdk_cfa_program_filter(struct cfa_program *program, struct loaded_reader *module,
                                    uintptr_t address, uintptr_t word)
{
    if (address + sizeof word <= program->start || address >= program->end)
        return word;
    if (address < program->last_read)
        program->opcode = program->start;
    program->last_read = address;

    for (uintptr_t at = program->opcode; at < min_u64(address + sizeof word, program->end);) {
        const uintptr_t place = at;
        const uint8_t opcode = next_byte(module, &at);

        if (opcode == ARCH_HIDDEN_CFA_OPCODE && place >= address)
            word &= ~((uintptr_t)0xff << 8 * (place - address));
        for (const char *operand = operands_of(opcode); *operand != '\0'; operand++)
            skip_operand(module, &at, *operand);
        if (place < address)
            program->opcode = at;
    }
    return word;
}
