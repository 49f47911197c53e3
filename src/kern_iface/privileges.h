/* What decides whether a change of ids succeeds, and may differ from one thread to the next. */
#pragma once

#include "src/kern_iface/sys.h"

#include <linux/capability.h>

struct privileges {
    struct __user_cap_data_struct capabilities[2];
    long secure_bits; /* known only of the caller; 0 for another thread */
};

/* `tid` 0 is the caller. */
bool pmcsdk_privileges_of(pid_t tid, struct privileges *privileges);
bool pmcsdk_privileges_are_equal(const struct privileges *a, const struct privileges *b);

/* Gives them to the calling thread, as far as it may. Returns whether it has just those. */
bool pmcsdk_privileges_adopt(const struct privileges *wanted);
