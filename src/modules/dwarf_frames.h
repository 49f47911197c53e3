/* Lines and inlined calls, from DWARF. */
#pragma once

#include "src/modules/symbolize.h"

#include <libelf.h>

/* Adds what `elf` knows to the answers. False if it is NULL or has no DWARF. */
bool pmcsdk_dwarf_add_frames(Elf *elf, struct symbol_query *queries, size_t count,
                             struct arena *arena);
