/* The functions of libunwind that we use. */
#pragma once

#include <libunwind.h>

/* Exported, but in no public header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *function, int need_unwind_info, void *argument);

/* clang-format off */
#define LIBUNWIND_FUNCTIONS(X)                                                                     \
    X(unw_create_addr_space) X(unw_init_remote) X(unw_get_reg) X(unw_reg_states_iterate)           \
    X(unw_apply_reg_state) X(search_unwind_table)
/* clang-format on */
