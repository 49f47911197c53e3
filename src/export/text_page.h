/* What the parts of the text report share. */
#pragma once

#include "src/export/words.h"
#include "src/profile/summary.h"

enum { COLUMNS = 100 };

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

/* What every stack begins with says nothing about the program. */
bool pmcsdk_is_start_up_code(const char *function);

/* Functions, lines, call paths and data. */
void pmcsdk_write_hot_spots(const struct page *page);

/* With their counters, if there are any. */
void pmcsdk_write_scopes(const struct page *page);
void pmcsdk_write_threads(const struct page *page);
