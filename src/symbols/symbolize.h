/* Names, files, lines and inlined calls for addresses in the modules of this process.
 *
 * Symbol tables are read here, with pread(). DWARF is read only by a short-lived helper program, so
 * no file can crash the host or take much of its memory. Answers are cached. */
#pragma once

#include "src/base/arena.h"
#include "src/base/error.h"
#include "src/symbols/query.h"

/* Answers the jobs, but leaves those of a MODULE_MAPPING alone, apart from this process's generated
 * code. The answers live in `arena`. If names or lines are missing for a cause of ours, `shortfall`
 * gets a sentence for the report's warnings; otherwise it is made empty.
 *
 * Call it on a thread of our own: it needs 256 KiB of stack, and opens descriptors. Several may
 * call it at once, and none waits while another reads a file. */
void pmcsdk_symbolize(struct symbol_job *jobs, size_t count, struct arena *arena,
                      struct error *shortfall);

/* The same, for reports that recur for ever. While helpers are over their budget of half a percent
 * of a core, new addresses get their functions but no lines, and `shortfall` says so. */
void pmcsdk_symbolize_within_budget(struct symbol_job *jobs, size_t count, struct arena *arena,
                                    struct error *shortfall);

/* Opens the cache, and loads what a dump must not, since that takes the loader's lock. Returns 0 or
 * -errno. */
int pmcsdk_symbols_start(struct error *error);

/* Frees the cache. Naming still works afterwards, and keeps nothing. */
void pmcsdk_symbols_stop(void);

/* In a forked child, where any lock may have been held. */
void pmcsdk_symbols_forget_in_child(void);

/* The CPU time of all helpers so far. It grows while one runs, so it is a sign of progress too.
 * Signal-safe. */
uint64_t pmcsdk_symbols_helper_cpu_ns(void);
