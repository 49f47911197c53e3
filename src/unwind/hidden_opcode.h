/* Keeps ARCH_HIDDEN_CFA_OPCODE from libunwind, by turning it into DW_CFA_nop as it is read. */
#pragma once

#include "src/modules/loaded_reader.h"

/* The program of one function in .eh_frame. All zeros is an empty one. */
struct cfa_program {
    uintptr_t start, end;
    uintptr_t opcode; /* an instruction at or after the last word that was read */
    uintptr_t last_read;
};

/* That of the function which holds `pc`. */
struct cfa_program pmcsdk_cfa_program_of(struct loaded_reader *module, uintptr_t pc);

/* Returns `word`, which was read at `address`, without the opcode. An operand that happens to have
 * the same value stays. */
uintptr_t pmcsdk_cfa_program_filter(struct cfa_program *program, struct loaded_reader *module,
                                    uintptr_t address, uintptr_t word);
