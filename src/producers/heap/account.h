/* The account of the resident size: which part is whose. For the collector alone. */
#pragma once

#include "src/capture/heap/sampler.h"

/* The mapping that has held a block is the allocator's, also once the block is freed. */
void pmcsdk_account_note_block(uintptr_t address);

/* All zeros if /proc does not say. */
struct resident pmcsdk_account_take(const struct heap_reading *reading);

/* Unless `is_whole`, its memory is left alone. */
void pmcsdk_account_forget(bool is_whole);
