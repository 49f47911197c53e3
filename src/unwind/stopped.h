/* Unwinding a thread of which only the program counter and the stack pointer are known. */
#pragma once

#include "src/unwind/walk.h"

enum { MEMO_SLOTS = 256, MEMO_WAYS = 4 };

/* What a search found: the link register, or how far the frame pointer is above the stack pointer.
 * It holds again if the nearest return address on the stack is the same. */
struct search_memo {
    uint64_t key;
    uintptr_t found, caller;
};

/* For one thread at a time. All zeros is empty. */
struct search_memos {
    struct search_memo slots[MEMO_SLOTS + MEMO_WAYS];
};

/* Fills `stack`. A frame that needs another register gets it from where a callee saved it, or by a
 * search that the code must bear out; failing that, the stack is cut short there.
 *
 * It may pin the address map, and so needs a thread of our own. */
enum unwind_stop pmcsdk_unwind_stopped(struct rule_cache *rules, struct stack_view *view,
                                       struct search_memos *memos, uintptr_t pc, uintptr_t sp,
                                       struct stack *stack);

struct function {
    uintptr_t start, end; /* 0 if unknown */
};

/* By the unwind tables. It pins the address map too. */
struct function pmcsdk_function_around(uintptr_t address);
