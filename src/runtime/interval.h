/* Writing the outputs for each window of PMCSDK_INTERVAL. */
#pragma once

#include "src/runtime/occasion.h"

/* For the service thread. True once each time that a window should end. */
bool pmcsdk_interval_take_turn(void);

/* Until the next turn. */
uint64_t pmcsdk_interval_pause_ns(bool is_writing);

/* ---- For the holder of the dumps' lock ---- */

/* A profile begins. `length_ns` is 0 for no windows, and `keep` is 0 for all of them. */
void pmcsdk_interval_configure(uint64_t length_ns, unsigned keep);

bool pmcsdk_interval_is_on(void);

/* Ends the window and writes it to all of `outputs` but the log. If none can be written, it goes on
 * and becomes part of the next. Returns the first failure, and otherwise leaves `error` alone. */
int pmcsdk_interval_write(const struct outputs *outputs, enum dump_occasion occasion,
                          struct error *error);

/* In a forked child, which has windows and files of its own. */
void pmcsdk_interval_forget(void);
