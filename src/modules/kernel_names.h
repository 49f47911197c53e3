/* Names for addresses in the running kernel. */
#pragma once

#include "src/modules/symbolize.h"

/* As pmcsdk_symbolize(), from /proc/kallsyms. They stay unknown if that hides its addresses. */
void pmcsdk_symbolize_kernel(struct symbol_query *queries, size_t count, struct arena *arena);

/* Differs from one boot to the next, as the kernel's addresses do. */
uint64_t pmcsdk_kernel_fingerprint(void);
