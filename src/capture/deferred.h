/* Samples that the handler could not unwind to the end. It copies the registers and the stack into
 * a slot of a small pool, and the service thread finishes the work. */
#pragma once

#include "src/capture/labels.h"
#include "src/capture/sample.h"
#include "src/capture/unfinished.h"

enum { DEFERRED_SLOTS = 64 };

struct thread_state;

struct deferred_sample {
    unsigned number; /* of its slot */
    struct thread_state *thread;
    struct sample sample;
    uint64_t kernel_frames[MAX_KERNEL_FRAMES];
    char labels[LABEL_BYTES];
    struct unfinished_stack unfinished;
};

/* A free slot, or NULL. It may have less room than is asked for. Signal-safe and lock-free, as is
 * publishing. */
struct deferred_sample *pmcsdk_deferred_claim(size_t copy_bytes);

/* Returns a lower bound on how many slots were in use when it was claimed. */
unsigned pmcsdk_deferred_publish(struct deferred_sample *deferred);

/* For the one reader: the published slots, a bit for each, which are then its own until freed. */
uint64_t pmcsdk_deferred_take(void);
struct deferred_sample *pmcsdk_deferred_slot(unsigned number);
void pmcsdk_deferred_free(unsigned number);

/* Unmaps the slots that are free. */
void pmcsdk_deferred_trim(void);

/* In a forked child. */
void pmcsdk_deferred_forget(void);
