/* Time by label, in the text report. */
#include "src/analysis/label_summary.h"
#include "src/base/sums.h"
#include "src/export/text_page.h"

#include <stdio.h>
#include <string.h>

enum { KEY_ROWS = 5, VALUE_ROWS = 4, KEY_COLUMNS = 16, VALUE_COLUMNS = 32, EVENT_COLUMNS = 12 };

/* It shows one event or two. */
struct label_table {
    const struct page *page;
    const struct label_weights *whole;
    uint32_t events[2];
    size_t event_count;
    bool has_slow;
};

static void write_heading(const struct label_table *table)
{
    const struct page *page = table->page;

    pmcsdk_buffer_printf(page->out, "\n%-*s  %-*s", KEY_COLUMNS, "LABELS", VALUE_COLUMNS, "VALUE");
    for (size_t i = 0; i < table->event_count; i++) {
        const struct profile_event *event = &page->profile->events[table->events[i]];
        const char *title = is_cpu_time(event)       ? "CPU"
                            : is_elapsed_time(event) ? "WALL"
                                                     : event->name;

        pmcsdk_add_padding(page->out, min_u64(strlen(title), EVENT_COLUMNS), EVENT_COLUMNS + 1);
        pmcsdk_add_fitted(page->out, title, min_u64(max_u64(strlen(title), 3), EVENT_COLUMNS));
        pmcsdk_buffer_text(page->out, "  SHARE");
    }
    pmcsdk_buffer_text(page->out, table->has_slow ? "  IN SLOW\n" : "\n");
}

static void write_row(const struct label_table *table, const char *key, const char *value,
                      const struct label_weights *weights)
{
    const struct page *page = table->page;
    const uint32_t last = table->events[table->event_count - 1];

    pmcsdk_add_cell(page->out, key, KEY_COLUMNS, KEY_COLUMNS + 2);
    pmcsdk_add_cell(page->out, value, VALUE_COLUMNS, VALUE_COLUMNS);
    for (size_t i = 0; i < table->event_count; i++) {
        const uint32_t event = table->events[i];

        pmcsdk_buffer_printf(page->out, " %*s %6s", EVENT_COLUMNS,
                             weights->all[event] != 0
                                 ? AMOUNT(page->profile->events[event].unit, weights->all[event])
                                 : "-",
                             PERCENT(weights->all[event], table->whole->all[event]));
    }
    if (table->has_slow)
        pmcsdk_buffer_printf(page->out, " %8s", PERCENT(weights->slow[last], weights->all[last]));
    pmcsdk_buffer_text(page->out, "\n");
}

/* The heaviest of endless ids tell nothing: a value needs a fiftieth of its key's samples. */
static bool stands_out(const struct label_table *table, const struct label_key *key,
                       const struct label_value *value)
{
    for (size_t i = 0; i < table->event_count; i++) {
        const uint32_t event = table->events[i];

        if (value->weights.all[event] >
            (table->whole->all[event] - key->unlabelled.all[event]) / 50)
            return true;
    }
    return key->value_count <= VALUE_ROWS;
}

static void write_key(const struct label_table *table, const struct label_key *key)
{
    const struct label_weights nothing = {{0}, {0}};
    struct label_weights rest = nothing;
    uint32_t rows = 0;
    char words[48];

    for (const struct label_value *value = key->values; value < key->values + key->value_count;
         value++) {
        if (rows < VALUE_ROWS && stands_out(table, key, value))
            write_row(table, rows++ == 0 ? key->key : "",
                      value->value[0] != '\0' ? value->value : "(empty)", &value->weights);
        else
            ADD_SUMS(&rest, &value->weights);
    }
    if (rows < key->value_count) {
        (void)snprintf(words, sizeof words, rows != 0 ? "(%s more)" : "(%s values)",
                       COUNT(key->value_count - rows));
        write_row(table, rows == 0 ? key->key : "", words, &rest);
    }
    if (memcmp(&key->unlabelled, &nothing, sizeof nothing) != 0)
        write_row(table, "", "(not labelled)", &key->unlabelled);
}

static void write_table(const struct page *page, const struct label_summary *labels, uint32_t first,
                        uint32_t second)
{
    const struct label_table table = {page,
                                      &labels->whole,
                                      {first, second},
                                      second != first ? 2 : 1,
                                      labels->whole.slow[second] != 0};

    write_heading(&table);
    for (uint32_t i = 0; i < min_u64(labels->key_count, KEY_ROWS); i++)
        write_key(&table, &labels->keys[i]);
    if (labels->key_count > KEY_ROWS)
        pmcsdk_write_more(page, labels->key_count - KEY_ROWS);
}

/* The first event, with `wall` if that is another; then what is live, with what was allocated. */
void pmcsdk_write_labels(const struct page *page)
{
    const struct profile *profile = page->profile;
    const struct label_summary labels = pmcsdk_summarize_labels(profile, page->scratch);
    const uint32_t live = pmcsdk_event_measuring(profile, MEASURES_LIVE_BYTES);
    const uint32_t allocated = pmcsdk_event_measuring(profile, MEASURES_ALLOCATED_BYTES);
    const uint32_t time_event = pmcsdk_time_event(profile);
    uint32_t first = 0;

    if (labels.key_count == 0)
        return;
    while (live != NO_INDEX && first < profile->event_count && is_of_heap(&profile->events[first]))
        first++;
    if (first < profile->event_count)
        write_table(page, &labels, first,
                    time_event != NO_INDEX && time_event > first ? time_event : first);
    if (live != NO_INDEX)
        write_table(page, &labels, live, allocated != NO_INDEX ? allocated : live);
}
