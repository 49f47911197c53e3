/* The names that users' label keys get in a pprof file. No two keys get the same. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/table.h"

struct pprof_keys {
    struct table keys; /* -> its name, which is a key of `names` */
    struct table names;
};

struct pprof_keys pmcsdk_pprof_name_keys(const struct profile *profile, struct arena *scratch);

/* NULL if there was no memory for it. */
const char *pmcsdk_pprof_key(const struct pprof_keys *keys, const char *key);
