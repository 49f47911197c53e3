/* The counts for programs. docs/counters.md describes each key. */
#include "src/cli/counting/stat_formats.h"
#include "src/export/words.h"

#include <inttypes.h>

static void add_text(struct buffer *out, const char *text)
{
    struct buffer clean = {0};

    pmcsdk_add_escaped(&clean, text, ESCAPE_INVALID);
    pmcsdk_buffer_text(out, "\"");
    for (const char *at = pmcsdk_buffer_string(&clean); *at != '\0'; at++) {
        if ((unsigned char)*at < ' ' || *at == '"' || *at == '\\' || *at == 0x7f)
            pmcsdk_buffer_printf(out, "\\u%04x", *at);
        else
            pmcsdk_buffer_add(out, at, 1);
    }
    pmcsdk_buffer_text(out, "\"");
    out->failed |= clean.failed;
    pmcsdk_buffer_free(&clean);
}

static void add_value(struct buffer *out, const struct counts *counts, unsigned event)
{
    if (counts != NULL && is_counted(counts, event))
        pmcsdk_buffer_printf(out, "%" PRIu64, pmcsdk_scaled(counts->of[event]));
    else
        pmcsdk_buffer_text(out, "null");
}

static void add_event(struct buffer *out, const struct run *run, unsigned index)
{
    const struct event *event = &run->list->events[index];
    const bool counted = is_counted(&run->totals, index);
    char encoding[256];

    pmcsdk_buffer_text(out, "\n    {\"name\": ");
    add_text(out, event->name);
    pmcsdk_buffer_text(out, ", \"value\": ");
    add_value(out, &run->totals, index);
    pmcsdk_event_encoding(event, encoding, sizeof encoding);
    pmcsdk_buffer_printf(out, ", \"unit\": \"%s\", \"share\": %.6g, \"available\": %s, ",
                         event->unit, counted ? pmcsdk_share_of(run->totals.of[index]) : 0,
                         event->refusal == 0 ? "true" : "false");
    pmcsdk_buffer_printf(out, "\"encoding\": \"%s\", \"note\": ", encoding);
    add_text(out, event->note);
    pmcsdk_buffer_text(out, "}");
}

static void head(struct buffer *out, const struct run *run)
{
    pmcsdk_buffer_text(out, "{\n  \"version\": 1,\n  \"command\": [");
    for (char **word = run->command; *word != NULL; word++) {
        pmcsdk_buffer_text(out, word != run->command ? ", " : "");
        add_text(out, *word);
    }
    pmcsdk_buffer_printf(out,
                         "],\n  \"pid\": %d,\n  \"status\": %d,\n  \"elapsed_ns\": %" PRIu64
                         ",\n  \"user_ns\": %" PRIu64 ",\n  \"system_ns\": %" PRIu64
                         ",\n  \"warnings\": [",
                         run->pid, run->status, run->elapsed_ns, run->user_ns, run->system_ns);
    for (unsigned i = 0; i < run->note_count; i++) {
        pmcsdk_buffer_text(out, i != 0 ? ", " : "");
        add_text(out, run->notes[i].text);
    }
    pmcsdk_buffer_text(out, "],\n  \"events\": [");
    for (unsigned i = 0; i < run->list->count; i++) {
        pmcsdk_buffer_text(out, i != 0 ? "," : "");
        add_event(out, run, i);
    }
    pmcsdk_buffer_text(out, run->with_exits ? "\n  ],\n  \"exits\": [" : "");
}

static void add_reading(struct buffer *out, const struct run *run, const struct reading *reading,
                        bool is_first)
{
    const bool exits = reading->occasion == LOG_EXIT;
    const struct counts *counts = exits ? reading->life : reading->slice;

    pmcsdk_buffer_printf(
        out, "%s\n    {\"time_ns\": %" PRIu64 ", \"pid\": %d, \"tid\": %d, \"thread\": ",
        is_first ? "" : ",", reading->time_ns, reading->pid, reading->tid);
    add_text(out, reading->thread);
    if (!exits)
        pmcsdk_buffer_printf(out, ", \"what\": \"%s\"", reading_verb(reading));
    pmcsdk_buffer_text(out, counts != NULL ? ", \"values\": [" : ", \"values\": null}");
    for (unsigned i = 0; counts != NULL && i < run->list->count; i++) {
        add_value(out, counts, i);
        pmcsdk_buffer_text(out, i + 1 < run->list->count ? ", " : "]}");
    }
}

static void middle(struct buffer *out, const struct run *run)
{
    pmcsdk_buffer_text(out, run->with_switches ? "\n  ],\n  \"switches\": [" : "");
}

static void tail(struct buffer *out, const struct run *run)
{
    (void)run;
    pmcsdk_buffer_text(out, "\n  ]\n}\n");
}

const struct stat_format stat_as_json = {".json", true, head, add_reading, middle, tail};
