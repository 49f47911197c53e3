/* Noticing a fork, even one that has skipped the fork handlers. Signal-safe. */
#pragma once

#include <stdint.h>

/* A number other than 0 that a forked child does not share with its ancestors, however it was
 * forked. Only the first call makes a system call, unless the kernel lacks MADV_WIPEONFORK. */
uint32_t pmcsdk_fork_generation(void);
