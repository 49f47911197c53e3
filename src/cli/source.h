/* The source of a profile's functions. Only the tool ever reads any. */
#pragma once

#include "src/cli/log_input.h"
#include "src/export/annotated.h"

#define SOURCE_DIR_HELP                                                                            \
    "      --source-dir DIR  where the sources are, if not where they were compiled\n"

/* Adds a listing to the profile for each file that the function has samples in. A file that is not
 * found, at its own path or under `folders`, gets one without text. */
void add_listings_of(struct profile *profile, uint32_t function, struct paths folders,
                     struct arena *arena);

/* The same for the hottest functions of each event. */
void add_hot_listings(struct profile *profile, struct paths folders, struct arena *arena);
