/* The counts for programs. docs/reference.md describes each key. */
#include "src/cli/counting/stat_formats.h"
#include "src/export/json_writer.h"

/* The outermost object and its arrays get a line for each member. */
static struct json writer_at(struct buffer *out, unsigned depth, bool has_member)
{
    return (struct json){.out = out, .lined_depth = 2, .depth = depth, .has_member = has_member};
}

static void add_value(struct json *json, const char *key, const struct counts *counts,
                      unsigned event)
{
    const bool counted = is_counted(counts, event);
    pmcsdk_json_number_if(json, key, counted, counted ? pmcsdk_scaled(counts->of[event]) : 0);
}

static void add_event(struct json *json, const struct run *run, unsigned index)
{
    const struct event *event = &run->list->events[index];
    char encoding[256];

    pmcsdk_event_encoding(event, encoding, sizeof encoding);
    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "name", event->name);
    add_value(json, "value", &run->totals, index);
    pmcsdk_json_text(json, "unit", event->unit);
    pmcsdk_json_real(json, "share",
                     is_known(&run->totals, index) ? pmcsdk_share_of(run->totals.of[index]) : 0);
    pmcsdk_json_flag(json, "available", event->refusal == 0);
    pmcsdk_json_text(json, "encoding", encoding);
    pmcsdk_json_text(json, "note", event->note);
    pmcsdk_json_end(json, "}");
}

static void head(struct buffer *out, const struct run *run)
{
    struct json json = writer_at(out, 0, false);

    pmcsdk_json_begin(&json, NULL, "{");
    pmcsdk_json_number(&json, "version", 1);
    pmcsdk_json_begin(&json, "command", "[");
    for (char **word = run->command; *word != NULL; word++)
        pmcsdk_json_text(&json, NULL, *word);
    pmcsdk_json_end(&json, "]");
    pmcsdk_json_number(&json, "pid", (uint64_t)run->pid);
    pmcsdk_json_number(&json, "status", (uint64_t)run->status);
    pmcsdk_json_number(&json, "elapsed_ns", run->elapsed_ns);
    pmcsdk_json_number(&json, "user_ns", run->user_ns);
    pmcsdk_json_number(&json, "system_ns", run->system_ns);
    pmcsdk_json_begin(&json, "warnings", "[");
    for (unsigned i = 0; i < run->note_count; i++)
        pmcsdk_json_text(&json, NULL, run->notes[i].text);
    pmcsdk_json_end(&json, "]");
    pmcsdk_json_begin(&json, "events", "[");
    for (unsigned i = 0; i < run->list->count; i++)
        add_event(&json, run, i);
    if (run->with_exits) {
        pmcsdk_json_end(&json, "]");
        pmcsdk_json_begin(&json, "exits", "[");
    }
}

static void add_reading(struct buffer *out, const struct run *run, const struct reading *reading,
                        bool is_first)
{
    const bool exits = reading->occasion == LOG_EXIT;
    const struct counts *counts = exits ? reading->life : reading->slice;
    struct json json = writer_at(out, 2, !is_first);

    pmcsdk_json_begin(&json, NULL, "{");
    pmcsdk_json_number(&json, "time_ns", reading->time_ns);
    pmcsdk_json_number(&json, "pid", (uint64_t)reading->pid);
    pmcsdk_json_number(&json, "tid", (uint64_t)reading->tid);
    pmcsdk_json_text(&json, "thread", reading->thread);
    if (!exits)
        pmcsdk_json_text(&json, "what", reading_verb(reading));
    if (counts == NULL) {
        pmcsdk_json_raw(&json, "values", "null");
    } else {
        pmcsdk_json_begin(&json, "values", "[");
        for (unsigned i = 0; i < run->list->count; i++)
            add_value(&json, NULL, counts, i);
        pmcsdk_json_end(&json, "]");
    }
    pmcsdk_json_end(&json, "}");
}

static void middle(struct buffer *out, const struct run *run)
{
    struct json json = writer_at(out, 2, true);

    if (run->with_switches) {
        pmcsdk_json_end(&json, "]");
        pmcsdk_json_begin(&json, "switches", "[");
    }
}

static void tail(struct buffer *out, const struct run *run)
{
    struct json json = writer_at(out, 2, true);

    (void)run;
    pmcsdk_json_end(&json, "]");
    pmcsdk_json_end(&json, "}");
    pmcsdk_buffer_text(out, "\n");
}

const struct stat_format stat_as_json = {".json", true, head, add_reading, middle, tail};
