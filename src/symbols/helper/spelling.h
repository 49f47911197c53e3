/* The whole name of a C++ function that has no linkage name in DWARF. g++ leaves that out for all
 * that is local to a file, and its own name may be just "operator()". */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* As the demangler would print it, as far as DWARF tells. NULL if the bare name is all there is to
 * say, or if memory is short. It lasts until pmcsdk_spelling_forget(). */
const char *pmcsdk_spell_function(Dwarf_Die *function);

/* Before dwarf_end(). */
void pmcsdk_spelling_forget(void);
