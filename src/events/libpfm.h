/* The names that are particular to a CPU, from libpfm4.
 *
 * It is loaded when it is first needed, because its tables take megabytes of relocations that most
 * hosts have no use for. The host may use it too, so we never end it. */
#pragma once

#include "src/events/event.h"
#include "src/kern_iface/folder.h"

/* A CPU, or another unit, that libpfm4 has a table for. Its strings last for ever. */
struct pfm_table {
    int id;
    const char *name, *description;
    bool is_present, is_core;
    int counters, fixed_counters; /* -1 or 0 where it does not know */
};

/* An event, or one of its unit masks. */
struct pfm_entry {
    const char *event, *description;
    const char *mask, *mask_description; /* NULL for an event that has none */
};

/* Every other call needs this to have succeeded. */
int pmcsdk_pfm_load(struct error *error);

/* Finds the table after `table->id`, which starts at 0. False after the last. */
bool pmcsdk_pfm_next_table(struct pfm_table *table);

void pmcsdk_pfm_each_entry(const struct pfm_table *table,
                           void (*visit)(const struct pfm_entry *entry, void *argument),
                           void *argument);

/* The names of the events that this machine's tables have. */
void pmcsdk_pfm_each_name(name_visitor *visit, void *argument);

/* Whether `mask` is, to the letter, a unit mask of the event `name`. */
bool pmcsdk_pfm_has_mask(const char *name, const char *mask);

/* Sets the type and the codes of `attr` for "[TABLE::]NAME" and its unit masks and qualifiers,
 * which are separated by colons. Fails with -ESRCH, and says nothing, if no table has the name;
 * -ENODEV if it is another machine's; -ENOENT for an unknown mask; and otherwise -EINVAL.
 * Under LIBPFM_ENCODE_INACTIVE, `attr` is set even for another machine. */
int pmcsdk_pfm_encode(const char *name, const char *parts, struct perf_event_attr *attr,
                      struct error *error);
