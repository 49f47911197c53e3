/* Which module is, or was, at an address.
 *
 * The map learns of changes by looking, so it knows each module's stay only between two looks. An
 * address from a moment outside every known stay belongs to no module: no name is better than the
 * name of whatever was loaded there next.
 *
 * Lock order: the loader's lock, then the map's. Nothing here calls malloc(), whose replacements
 * may take the loader's lock. */
#pragma once

#include "src/modules/module.h"

/* One stay of a module in memory. */
struct placement {
    const struct module *module; /* NULL if there are too many to remember */
    uintptr_t start, end, bias;
    /* The widest gap between its segments. Where they are aligned for 64 KiB pages, the kernel may
     * put other mappings there: on arm64 the vDSO lies within the dynamic loader. */
    uintptr_t gap_start, gap_bytes;
    uintptr_t eh_frame_header;    /* 0 if it has none */
    uintptr_t table, table_bytes; /* likewise its ARCH_TABLE_SEGMENT */
    uint64_t from_ticks, until_ticks;
};

/* An address that stays meaningful after its module is unloaded. */
struct location {
    uint64_t address; /* within the module's file; 0 if there is no module */
    uint64_t module;  /* its id, or 0 */
};

/* `on_change` gets the range of each module that arrives or leaves, with the map locked. */
void pmcsdk_address_map_watch(void (*on_change)(uintptr_t start, uintptr_t end));

/* Looks at what is loaded now. Takes well under a microsecond if nothing has changed. */
void pmcsdk_address_map_refresh(void);

/* Refreshes the map, and calls `work` with it locked, while nothing can be unloaded. That holds up
 * the host's dlopen() and dlclose(), so `work` must be short. */
void pmcsdk_address_map_pinned(void (*work)(void *argument), void *argument);

/* In a child that was forked while the loader was locked. Nothing can be loaded or unloaded there,
 * and trying would hang; the map stays as it was at the last look. */
bool pmcsdk_address_map_is_frozen(void);

/* What is at `address` now, or NULL. Only inside `work`. */
const struct placement *pmcsdk_address_map_at(uintptr_t address);

/* Where `module` is now, or NULL. Only inside `work`. */
const struct placement *pmcsdk_address_map_of(const struct module *module);

/* Translates addresses that were seen at `ticks`, which must be before the latest refresh. */
void pmcsdk_address_map_locate(const uintptr_t *addresses, size_t count, uint64_t ticks,
                               struct location *locations);

/* NULL if there is no such module. */
const struct module *pmcsdk_module_by_id(uint64_t id);

/* The fork handlers. The loader's lock is not released in a child, so no thread of ours may be
 * holding it. */
void pmcsdk_address_map_before_fork(void);
void pmcsdk_address_map_after_fork(bool in_child);
