/* The calls of scopes that have not ended, and since when. A call's start is in its struct
 * pmcsdk_scope, so keeping it costs a scope nothing; but that is the host's memory, and may be
 * gone. Signal-safe. */
#pragma once

#include "src/capture/scope_tree.h"

/* Copies from memory that may not be there. Returns how many bytes were. */
struct memory_reader {
    size_t (*read)(const struct memory_reader *self, void *out, uintptr_t address, size_t bytes);
};

struct open_calls {
    uint32_t count;
    struct {
        uint32_t name;
        const struct pmcsdk_scope *scope; /* NULL if the call is another's, and was inherited */
        uint64_t start_ticks;             /* raw; 0 if unknown */
    } calls[MAX_SCOPE_DEPTH + 2];         /* outermost first */
};

/* Of a thread whose stack pointer is `sp`, or with 0 unknown. Any thread may call it. A call that
 * ends meanwhile may be left out. */
void pmcsdk_open_calls_of(const struct scope_tree *tree, uintptr_t sp,
                          const struct memory_reader *memory, struct open_calls *open);

/* 0 unless that scope is there, and open. */
uint64_t pmcsdk_scope_start_ticks(const struct pmcsdk_scope *scope,
                                  const struct memory_reader *memory);

/* The start of the outermost with that name, or 0. It reads no other's memory. */
uint64_t pmcsdk_open_call_start(const struct scope_tree *tree, uintptr_t sp, uint32_t name,
                                const struct memory_reader *memory);
