/* libunwind, as a decoder of the unwind tables of one pinned module.
 *
 * It is loaded with RTLD_LOCAL, because it also exports _Unwind_* and backtrace(), which must stay
 * with the host's own runtime; and it is used through its remote API, so that every byte that it
 * reads passes our checks. It takes a mutex even so, and never runs in a signal handler. */
#pragma once

#include "src/base/error.h"
#include "src/modules/loaded_reader.h"
#include "src/unwind/walk.h"

/* Loads the library, once. Takes the loader's main lock. Returns 0 or -errno. */
int pmcsdk_libunwind_load(struct error *error);

typedef void rule_visitor(void *argument, uintptr_t start, uintptr_t end, unwind_rule rule);

/* Gives `visit` the rules of the function that holds `pc`, as far as they lie in [low, high). */
void pmcsdk_libunwind_each_rule(struct loaded_reader *module, uintptr_t pc, uintptr_t low,
                                uintptr_t high, rule_visitor *visit, void *argument);

/* Replaces the registers of a frame by its caller's; the program counter is as in unwind_cursor.
 * Fails if the module does not describe the frame, or that needs a register that is not known. */
bool pmcsdk_libunwind_step(struct loaded_reader *module, struct stack_view *view,
                           struct registers *registers);
