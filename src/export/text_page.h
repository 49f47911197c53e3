/* What the parts of the text report share. */
#pragma once

#include "src/analysis/now_summary.h"
#include "src/analysis/site_summary.h"
#include "src/analysis/summary.h"
#include "src/export/words.h"

enum { COLUMNS = 100 };

/* In place of the word that a line begins with. */
#define INDENT "         "

struct page {
    const struct profile *profile;
    struct summary summary; /* of the event in hand */
    struct arena *scratch;
    struct buffer *out;
};

#define DURATION(ns) (pmcsdk_duration_word(ns).text)
#define COUNT(count) (pmcsdk_count_word(count).text)
#define PERCENT(part, whole) (pmcsdk_percent_word(part, whole).text)
#define AMOUNT(unit, amount) (pmcsdk_amount_word(unit, amount).text)

static inline size_t add_function(const struct page *page, uint32_t function, size_t columns)
{
    return pmcsdk_add_function(page->out, page->profile->functions[function].name, columns);
}

/* Writes the words beside `label`, wrapped, and empties them. */
static inline void pmcsdk_write_sentence(const struct page *page, struct buffer *words,
                                         const char *label)
{
    pmcsdk_add_wrapped(page->out, label, pmcsdk_buffer_string(words), COLUMNS);
    page->out->failed |= words->failed;
    words->size = 0;
}

/* What every stack begins with says nothing about the program. */
bool pmcsdk_is_start_up_code(const char *function);

/* Eight columns: a space, and a time or "-". */
void pmcsdk_add_time(const struct page *page, bool measured, uint64_t ns);

/* "folder/file.c:12" in at most `columns`. Returns how many it took. */
size_t pmcsdk_add_place(const struct page *page, const struct profile_frame *frame, size_t columns);

/* The same for the program's own code. Other code gets its module's name, because a line of libc
 * would pass for the program's; a pseudo-frame gets nothing. */
size_t pmcsdk_add_place_or_module(const struct page *page, const struct profile_frame *frame,
                                  size_t columns);

/* "function < its caller < ...", as far as it fits. */
void pmcsdk_add_path(const struct page *page, const struct hot_path *path, size_t columns);

/* Its place and its path, which end the line. */
void pmcsdk_add_site(const struct page *page, const struct site *site, size_t columns);

/* The line under a table that has left out so many rows. */
void pmcsdk_write_more(const struct page *page, uint64_t rows);

/* Functions, lines, call paths and data. */
void pmcsdk_write_hot_spots(const struct page *page);

/* With their counters, if there are any. */
void pmcsdk_write_scopes(const struct page *page);
void pmcsdk_write_threads(const struct page *page);

/* Where the event `wall` found the threads. */
void pmcsdk_write_waits(const struct page *page, uint32_t event);

/* What the holders of locks were doing, and which locks those were. */
void pmcsdk_write_lock_waits(const struct page *page, uint32_t event);
void pmcsdk_write_data(const struct page *page, const char *variables, const char *mappings);

/* With `is_brief`, only the first few stacks, and their innermost frames. */
void pmcsdk_write_now(const struct page *page, const struct now_summary *summary, bool is_brief);

/* An event of the heap: its total; where it was allocated; and in which scopes. */
void pmcsdk_write_heap_health(const struct page *page, const struct profile_event *event);
void pmcsdk_write_heap(const struct page *page, uint32_t event);
void pmcsdk_write_heap_scopes(const struct page *page);

/* Returns whether there was anything to say. */
bool pmcsdk_write_findings(const struct page *page, const struct now_summary *now);

/* These write nothing if there are none. */
void pmcsdk_write_missing_symbols(const struct page *page);
void pmcsdk_write_resident(const struct page *page);
void pmcsdk_write_labels(const struct page *page);
void pmcsdk_write_slow_calls(const struct page *page);
void pmcsdk_write_warnings(const struct page *page);
void pmcsdk_write_deadlocks(const struct page *page, const struct now_summary *summary);
void pmcsdk_write_seconds_before(const struct page *page);
