/* From the store's locations to modules, functions, files and lines. */
#pragma once

#include "src/base/arena.h"
#include "src/modules/address_map.h"
#include "src/modules/elf_file.h"
#include "src/modules/symbolize.h"
#include "src/profile/profile.h"

/* A run of the store's locations, and their names. */
struct naming {
    uint64_t generation; /* of the collector */
    uint32_t first, count;
    bool with_lines;
    struct location *locations;
    const struct symbol_query **answers; /* NULL for a location that can have no name */
};

/* Fills in the answers, unless `arena` fails. Takes no lock for long, and needs a large stack. */
void pmcsdk_name_locations(struct naming *naming, struct arena *arena);

/* The module that locations know by `id`. Its build id is written to `build_id`. The caller holds
 * the collector's lock. */
struct profile_module pmcsdk_describe_module(uint64_t id, struct build_id *build_id);

/* 0 if it is not known. */
uint64_t pmcsdk_executable_id(void);
