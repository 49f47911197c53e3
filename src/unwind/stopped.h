/* Unwinding a thread of which only the program counter and the stack pointer are known. */
#pragma once

#include "src/unwind/walk.h"

/* Fills `stack`. A frame that needs another register gets it from where a callee saved it, or by a
 * search that the code must bear out; failing that, the stack is cut short there.
 *
 * For one thread at a time. It may pin the address map, and so needs a thread of our own. */
enum unwind_stop pmcsdk_unwind_stopped(struct rule_cache *rules, struct stack_view *view,
                                       uintptr_t pc, uintptr_t sp, struct stack *stack);
