/* Takes in a helper's answers. It has read a file that anyone may have damaged, so none of what it
 * says is trusted. */
#pragma once

#include "src/base/error.h"
#include "src/symbols/helper_pipe.h"
#include "src/symbols/lookup.h"

#define SPLIT_UNITS_TEXT                                                                           \
    "its .dwo files are not where they were built, and a .dwp beside it needs libdw 0.191"

/* Puts the answers to the question `asked` into the lookup. Returns 0 if the helper got to its end,
 * or else -errno; the answers that came before then stay. */
int pmcsdk_take_helper_answers(struct lookup *lookup, const struct open_queries *asked,
                               struct helper_pipe *pipe);

/* Describes a failure of that call, given the helper's status from wait(), and returns it again. */
int pmcsdk_explain_helper_failure(int result, int wait_status, struct error *why);
