/* The lock that dl_iterate_phdr() takes.
 *
 * If another thread holds it at a fork, glibc leaves it held in the child for ever, and offers no
 * way to try it. A child that only executes something never notices; our thread there would
 * hang. */
#pragma once

#include <stdbool.h>

/* Finds the lock, once. Call it from inside a callback of dl_iterate_phdr(). */
void pmcsdk_loader_lock_find(void);

/* For a child that has just been forked. True also if the lock was looked for and not found. */
bool pmcsdk_loader_lock_may_be_held(void);
