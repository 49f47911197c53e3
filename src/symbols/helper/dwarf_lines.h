/* Lines and inlined calls, from DWARF. This folder has the only code that uses libdw, which may
 * crash on a damaged file or when memory runs out. So it runs only in a process that exists for the
 * purpose.
 */
#pragma once

#include "src/symbols/helper/protocol.h"

/* Writes the answers for the sorted `addresses`, and exits with an enum helper_status. */
__attribute__((noreturn)) void pmcsdk_answer_from_dwarf(int elf_fd, const uint64_t *addresses,
                                                        size_t count, int answers_fd);
