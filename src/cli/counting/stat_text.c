/* The counts for people, laid out as `perf stat` does. */
#include "src/analysis/summary.h"
#include "src/cli/counting/stat_formats.h"
#include "src/export/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { VALUE_COLUMNS = 18, LEAST_NAME_COLUMNS = 24, COMMAND_COLUMNS = 80 };

static struct word with_commas(uint64_t value)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, value);
    struct word word = {""};

    for (int i = 0, used = 0; i < length; i++) {
        if (i != 0 && (length - i) % 3 == 0)
            word.text[used++] = ',';
        word.text[used++] = digits[i];
    }
    return word;
}

static double seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_S;
}

static void end_line(struct buffer *out)
{
    while (out->size != 0 && out->data[out->size - 1] == ' ')
        out->size--;
    pmcsdk_buffer_text(out, "\n");
}

/* ---- Exits and switches ---- */

static void head(struct buffer *out, const struct run *run)
{
    if (run->with_exits || run->with_switches)
        pmcsdk_buffer_printf(out, "\n%11s  %7s %7s  %-15s  %-9s  %s\n", "SECONDS", "PID", "TID",
                             "THREAD", "WHAT", "COUNTS");
}

static void add_reading(struct buffer *out, const struct run *run, const struct reading *reading,
                        bool is_first)
{
    const bool exits = reading->occasion == LOG_EXIT;
    const struct counts *counts = exits ? reading->life : reading->slice;

    (void)is_first;
    pmcsdk_buffer_printf(out, "%11.6f  %7d %7d  ", seconds(reading->time_ns), reading->pid,
                         reading->tid);
    pmcsdk_add_cell(out, reading->thread, THREAD_NAME_BYTES - 1, THREAD_NAME_BYTES - 1);
    pmcsdk_buffer_printf(out, "  %-9s ", reading_verb(reading));
    for (unsigned i = 0; counts != NULL && i < run->list->count; i++) {
        const struct event *event = &run->list->events[i];

        if (is_counted(counts, i))
            pmcsdk_buffer_printf(out, " %s=%s%" PRIu64 "%s", event->name,
                                 pmcsdk_share_of(counts->of[i]) < 1 ? "~" : "",
                                 pmcsdk_scaled(counts->of[i]), event->unit);
        else if (exits && event->refusal == 0)
            pmcsdk_buffer_printf(out, " %s=<not counted>", event->name);
    }
    end_line(out);
}

/* ---- Totals ---- */

/* The same ratios as a profile's report has. */
static void add_ratios(struct buffer *out, const struct run *run, unsigned index, uint64_t total)
{
    struct profile_counter counters[MAX_EVENTS] = {0};
    const struct profile profile = {.counters = counters, .counter_count = run->list->count};
    struct counter_ratio ratios[MAX_RATIOS];

    if (run->list->events[index].unit[0] != '\0' && run->elapsed_ns != 0)
        pmcsdk_buffer_printf(out, "  # %.2f CPUs busy", (double)total / (double)run->elapsed_ns);
    for (unsigned i = 0; i < run->list->count; i++)
        counters[i].name = is_counted(&run->totals, i) ? run->list->events[i].name : "";
    for (size_t i = 0, count = pmcsdk_counter_ratios(&profile, ratios); i < count; i++) {
        const double below = (double)pmcsdk_scaled(run->totals.of[ratios[i].below]);
        const bool in_percent = ratios[i].is_percentage;

        if (ratios[i].above == index && below != 0)
            pmcsdk_buffer_printf(out, "  # %.2f%s %s",
                                 (in_percent ? 100 : 1) * (double)total / below,
                                 in_percent ? "%" : "", ratios[i].name);
    }
}

static void add_total(struct buffer *out, const struct run *run, unsigned index, size_t columns)
{
    const struct event *event = &run->list->events[index];
    const bool counted = is_counted(&run->totals, index);
    const struct timed_count count = run->totals.of[index];
    const uint64_t total = counted ? pmcsdk_scaled(count) : 0;

    if (counted && event->unit[0] != '\0')
        pmcsdk_buffer_printf(out, "%*.2f ms  ", VALUE_COLUMNS, 1000 * seconds(total));
    else
        pmcsdk_buffer_printf(out, "%*s     ", VALUE_COLUMNS,
                             counted               ? with_commas(total).text
                             : event->refusal != 0 ? "<not available>"
                                                   : "<not counted>");
    pmcsdk_add_cell(out, event->name, columns, columns);
    if (counted)
        add_ratios(out, run, index, total);
    if (counted && pmcsdk_share_of(count) < 1)
        pmcsdk_buffer_printf(out, "  (scaled from %s of the time)",
                             pmcsdk_percent_word(count.running_ns, count.enabled_ns).text);
    end_line(out);
}

/* Events that have the same note share its line. */
static void add_event_notes(struct buffer *out, const struct event_list *list)
{
    uint32_t done = 0;

    for (unsigned i = 0; i < list->count; i++) {
        const char *note = list->events[i].note;

        if (note[0] == '\0' || (done >> i & 1) != 0)
            continue;
        for (unsigned j = i; j < list->count; j++) {
            if (strcmp(list->events[j].note, note) == 0) {
                pmcsdk_buffer_printf(out, "%s%s", j == i ? "note: " : ", ", list->events[j].name);
                done |= UINT32_C(1) << j;
            }
        }
        pmcsdk_buffer_printf(out, ": %s\n", note);
    }
}

static void add_title(struct buffer *out, char **command)
{
    struct buffer line = {0};

    for (char **word = command; *word != NULL; word++)
        pmcsdk_buffer_printf(&line, "%s%s", word != command ? " " : "", *word);
    pmcsdk_buffer_text(out, "\n Counts for '");
    pmcsdk_add_fitted(out, pmcsdk_buffer_string(&line), COMMAND_COLUMNS);
    pmcsdk_buffer_text(out, "':\n\n");
    pmcsdk_buffer_free(&line);
}

static void tail(struct buffer *out, const struct run *run)
{
    size_t columns = LEAST_NAME_COLUMNS;

    for (unsigned i = 0; i < run->list->count; i++)
        columns = (size_t)max_u64(columns, pmcsdk_columns_of(run->list->events[i].name));
    add_title(out, run->command);
    for (unsigned i = 0; i < run->list->count; i++)
        add_total(out, run, i, columns);
    pmcsdk_buffer_printf(out, "\n%*.6f s   elapsed\n%*.6f s   user\n%*.6f s   system\n\n",
                         VALUE_COLUMNS, seconds(run->elapsed_ns), VALUE_COLUMNS,
                         seconds(run->user_ns), VALUE_COLUMNS, seconds(run->system_ns));
    add_event_notes(out, run->list);
    for (unsigned i = 0; i < run->note_count; i++)
        pmcsdk_buffer_printf(out, "note: %s\n", run->notes[i].text);
}

const struct stat_format stat_as_text = {".txt", false, head, add_reading, NULL, tail};
