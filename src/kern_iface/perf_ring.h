/* Taking records from the ring of a perf event, in place. Signal-safe; one reader at a time. */
#pragma once

#include "src/base/util.h"

#include <linux/perf_event.h>

/* The type of a record whose size cannot be right. It covers all that was pending. */
enum { RING_BROKEN = 0 };

/* A record, which may wrap around the end of the ring, and how far it has been read. */
struct ring_record {
    uint32_t type, misc, bytes;
    const char *data;
    uint32_t mask, at, left_bytes;
};

/* The record's next eight bytes; 0 past its end. */
static inline uint64_t ring_word(struct ring_record *record)
{
    if (record->left_bytes < sizeof(uint64_t))
        return 0;
    const uint64_t word = *(const uint64_t *)(record->data + (record->at & record->mask));
    record->at += sizeof word;
    record->left_bytes -= sizeof word;
    return word;
}

/* i386 would not know that the kernel's page has them aligned. */
typedef __u64 ring_offset __attribute__((aligned(8)));

/* In 32 bits, which is all that a 32-bit kernel keeps. Pairs with the kernel's store. */
static inline uint32_t perf_ring_head(const struct perf_event_mmap_page *page)
{
    return (uint32_t)LOAD(*(const ring_offset *)&page->data_head, ACQUIRE);
}

/* Finds the oldest record; false if there is none. */
static inline bool perf_ring_peek(const struct perf_event_mmap_page *page,
                                  struct ring_record *record)
{
    const uint32_t tail = (uint32_t)page->data_tail;
    const uint32_t pending = perf_ring_head(page) - tail;

    if (pending == 0)
        return false;
    record->data = (const char *)page + page->data_offset;
    record->mask = (uint32_t)page->data_size - 1;
    record->at = tail;
    record->left_bytes = sizeof(uint64_t);
    const union {
        uint64_t word;
        struct perf_event_header is;
    } header = {ring_word(record)};
    const bool sound = header.is.size >= sizeof header && header.is.size <= pending &&
                       header.is.size % sizeof header == 0;

    record->type = sound ? header.is.type : (uint32_t)RING_BROKEN;
    record->misc = header.is.misc;
    record->bytes = sound ? header.is.size : pending;
    record->left_bytes = sound ? record->bytes - (uint32_t)sizeof header : 0;
    return true;
}

/* Gives its room back to the kernel. */
static inline void perf_ring_pop(struct perf_event_mmap_page *page,
                                 const struct ring_record *record)
{
    /* Pairs with the kernel's load. */
    STORE(*(ring_offset *)&page->data_tail, page->data_tail + record->bytes, RELEASE);
}

/* How many records an unread one says were lost. */
static inline uint64_t ring_losses(struct ring_record *record)
{
    if (record->type == PERF_RECORD_LOST)
        (void)ring_word(record); /* the event's id */
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        return ring_word(record);
    return record->type == RING_BROKEN;
}
