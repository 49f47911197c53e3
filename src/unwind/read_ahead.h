/* Finds the rules of code that .eh_frame does not describe, by running it on formulas until it
 * returns. */
#pragma once

#include "src/arch/machine.h"
#include "src/unwind/rule_cache.h"

/* A rule for each byte of a page that is being learnt, as code of one mode. */
struct draft {
    uintptr_t page, mode;
    unwind_rule rules[RULE_PAGE_BYTES];
};

/* Replaces each RULE_NONE or RULE_COMPLEX whose frame the instructions prove. */
void pmcsdk_read_ahead(const struct machine_code *code, struct draft *draft);

/* The address after so many calls in the straight line of code from `pc`. */
uintptr_t pmcsdk_read_past_calls(const struct machine_code *code, uintptr_t pc, unsigned calls);
