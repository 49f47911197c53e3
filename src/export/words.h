/* Names and numbers as text. Nothing here depends on the host's locale. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/buffer.h"
#include "src/base/utf8.h"

/* Appends `text` as valid UTF-8, with \xNN for what `mode` rules out. */
void pmcsdk_add_escaped(struct buffer *out, const char *text, enum escape_mode mode);

/* Appends the letters and digits of `text`, with one `joint` for whatever is between them. */
void pmcsdk_add_identifier(struct buffer *out, const char *text, char joint);

/* How many columns of a terminal valid UTF-8 takes. */
size_t pmcsdk_columns_of(const char *text);

/* Appends `text`, made safe for a terminal, in at most `columns`: "..." stands for its middle.
 * Returns how many it took. */
size_t pmcsdk_add_fitted(struct buffer *out, const char *text, size_t columns);

/* The same for a function, which first gives up its template arguments, its namespaces and then its
 * parameters. */
size_t pmcsdk_add_function(struct buffer *out, const char *name, size_t columns);

/* Appends the spaces that take a cell of `used` columns to `columns`. */
void pmcsdk_add_padding(struct buffer *out, size_t used, size_t columns);

/* Appends `text`, fitted to `columns`, in a cell that is at least `width` wide. */
void pmcsdk_add_cell(struct buffer *out, const char *text, size_t columns, size_t width);

/* Appends lines of at most `columns`: `label`, and beside it `text`, made safe for a terminal. */
void pmcsdk_add_wrapped(struct buffer *out, const char *label, const char *text, size_t columns);

struct word {
    char text[32];
};

struct word pmcsdk_duration_word(uint64_t ns);               /* "1.23 ms", at most 8 columns */
struct word pmcsdk_tight_duration_word(uint64_t ns);         /* "1.23ms" */
struct word pmcsdk_count_word(uint64_t count);               /* "12345" or "12.3M", at most 7 */
struct word pmcsdk_utc_word(uint64_t unix_ns, bool compact); /* "2026-01-31 23:59:00" */
struct word pmcsdk_utc_ms_word(uint64_t unix_ns);            /* "2026-01-31 23:59:00.123" */
struct word pmcsdk_amount_word(enum value_unit unit, uint64_t amount); /* or "1.23 MiB" */
struct word pmcsdk_real_word(double value);                            /* "1.23" */
struct word pmcsdk_percent_word(uint64_t part, uint64_t whole);        /* "12.3%" */

/* What every format says of an event that may_follow_the_tick(). */
#define TICK_CAVEAT                                                                                \
    "perf was refused or turned off, so timers took the samples. They see only what runs at the "  \
    "kernel's tick, so work that keeps step with it may be off by any amount"
