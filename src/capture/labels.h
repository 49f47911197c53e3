/* The labels that are on, on one thread. Their text is copied and not numbered, so a value that is
 * never sampled, such as most ids of requests, costs no memory. Signal-safe. */
#pragma once

#include "src/capture/places.h"

enum { MAX_LABELS = 16, LABEL_BYTES = 512, MAX_LABEL_KEY_BYTES = 63, MAX_LABEL_VALUE_BYTES = 255 };

/* Keys and values in turn, each with a zero byte after it. The last of a key counts. */
struct label_text {
    uint32_t bytes;
    char text[LABEL_BYTES];
};

/* Only its thread writes it. A sample reads no further than `count` says. */
struct thread_labels {
    uint32_t count;
    uint32_t ends[MAX_LABELS];
    struct pmcsdk_inline_place places[MAX_LABELS];
    char text[LABEL_BYTES];
};

static inline uint32_t labels_end(const struct thread_labels *labels, uint32_t count)
{
    return count != 0 ? LOAD(labels->ends[count - 1], RELAXED) : 0;
}

/* False if there is no room. */
bool pmcsdk_labels_push(struct thread_labels *labels, const char *key, const char *value,
                        const struct pmcsdk_inline_place *place);

/* Ends those whose blocks are gone, judging from one that is being entered. */
void pmcsdk_labels_prune(struct thread_labels *labels, struct stack_bounds *bounds,
                         const struct pmcsdk_inline_place *entering);

/* Those that are on for code whose stack pointer is `sp`. `labels` may be NULL. From another thread
 * the text is bounded, but right only if the owner did not run meanwhile. */
void pmcsdk_labels_copy(const struct thread_labels *labels, const struct stack_bounds *bounds,
                        uintptr_t sp, struct label_text *copy);

/* Adds the label of that index, in place of any with its key. Left out if there is no room. */
void pmcsdk_labels_remember(const struct thread_labels *labels, uint32_t index,
                            struct label_text *seen);

/* `other` is no thread's. */
void pmcsdk_labels_swap(struct thread_labels *labels, struct thread_labels *other);
