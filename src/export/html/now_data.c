/* What the threads were doing at one moment, and the marks and levels of the time axis. packing.c
 * has their stacks. The sentences are made here, so that the page says what the text report says.
 */
#include "src/export/html/data.h"
#include "src/export/now_words.h"
#include "src/export/words.h"

enum { POINTS_IN_A_COLUMN = 8 };

struct writer {
    struct json *json;
    const struct profile *profile;
    struct now_summary summary;
    struct buffer words;
};

static void write_words(struct json *json, const char *key, struct buffer *words)
{
    pmcsdk_json_text(json, key, words->size != 0 ? pmcsdk_buffer_string(words) : NULL);
    json->out->failed |= words->failed;
    words->size = 0;
}

static void write_activity(struct writer *writer, uint32_t index)
{
    const struct profile_activity *activity = &writer->profile->activities[index];
    struct json *json = writer->json;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_number(json, "tid", activity->facts.tid);
    pmcsdk_json_number(json, "count", activity->facts.count);
    pmcsdk_json_text(json, "state", pmcsdk_state_names[activity->facts.state]);
    pmcsdk_json_number(json, "stack_age_ns", activity->facts.stack_age_ns);
    json_index(json, "holder", writer->summary.holders[index]);
    pmcsdk_add_wait_words(&writer->words, writer->profile, &writer->summary, index);
    write_words(json, "waits", &writer->words);
    pmcsdk_json_open_calls(json, "calls", activity);
    pmcsdk_json_end(json, "}");
}

static void write_groups(const struct writer *writer)
{
    pmcsdk_json_begin(writer->json, "groups", "[");
    for (uint32_t i = 0; i < writer->summary.group_count; i++) {
        pmcsdk_json_begin(writer->json, NULL, "[");
        for (uint32_t m = 0; m < writer->summary.groups[i].count; m++)
            pmcsdk_json_number(writer->json, NULL, writer->summary.groups[i].members[m]);
        pmcsdk_json_end(writer->json, "]");
    }
    pmcsdk_json_end(writer->json, "]");
}

static void write_deadlocks(struct writer *writer)
{
    pmcsdk_json_begin(writer->json, "deadlocks", "[");
    for (uint32_t i = 0; i < writer->summary.deadlock_count; i++) {
        const struct activity_list *deadlock = &writer->summary.deadlocks[i];

        pmcsdk_json_begin(writer->json, NULL, "[");
        pmcsdk_add_deadlock_words(&writer->words, deadlock);
        write_words(writer->json, NULL, &writer->words);
        for (uint32_t m = 0; m < deadlock->count; m++) {
            pmcsdk_add_waiter_words(&writer->words, writer->profile, &writer->summary,
                                    deadlock->members[m]);
            write_words(writer->json, NULL, &writer->words);
        }
        pmcsdk_json_end(writer->json, "]");
    }
    pmcsdk_json_end(writer->json, "]");
}

static void write_now(struct writer *writer)
{
    struct json *json = writer->json;

    pmcsdk_json_begin(json, "now", "{");
    pmcsdk_json_text(json, "utc", pmcsdk_utc_ms_word(writer->profile->now_unix_ns).text);
    pmcsdk_json_begin(json, "activities", "[");
    for (uint32_t i = 0; i < writer->profile->activity_count; i++)
        write_activity(writer, i);
    pmcsdk_json_end(json, "]");
    write_groups(writer);
    write_deadlocks(writer);
    pmcsdk_json_end(json, "}");
}

struct time_axis pmcsdk_time_axis_of(const struct profile *profile)
{
    const uint64_t start = profile->start_unix_ns, end = start + profile->duration_ns;
    uint64_t first = end;

    for (uint32_t i = 0; i < profile->moment_count; i++)
        first = min_u64(first, profile->moments[i].unix_ns);
    if (profile->incident != NULL ||
        (first < end && excess(first, start) < profile->duration_ns / 10))
        first = start;
    return (struct time_axis){first < end ? first : 0, end - first};
}

/* The last few of each column. */
static void write_points(struct json *json, const struct profile *profile, struct time_axis axis)
{
    uint32_t left[TIME_COLUMNS][2] = {{0}};

    pmcsdk_json_begin(json, "points", "[");
    for (uint32_t i = 0; i < profile->moment_count; i++)
        left[column_of(axis, &profile->moments[i])][profile->moments[i].is_level] +=
            profile->moments[i].stack == NO_INDEX;
    for (uint32_t i = 0; i < profile->moment_count; i++) {
        const struct moment *moment = &profile->moments[i];

        if (moment->stack != NO_INDEX ||
            left[column_of(axis, moment)][moment->is_level]-- > POINTS_IN_A_COLUMN)
            continue;
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_number(json, "column", column_of(axis, moment));
        pmcsdk_json_text(json, "text", moment->text);
        pmcsdk_json_number_if(json, "level", moment->is_level, moment->weight);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

static void write_axis(struct json *json, const struct profile *profile)
{
    const struct time_axis axis = pmcsdk_time_axis_of(profile);

    if (axis.duration_ns == 0) {
        pmcsdk_json_raw(json, "axis", "null");
        return;
    }
    pmcsdk_json_begin(json, "axis", "{");
    pmcsdk_json_number(json, "columns", TIME_COLUMNS);
    pmcsdk_json_number(json, "start_unix_ms", axis.start_unix_ns / NS_PER_MS);
    pmcsdk_json_number(json, "duration_ns", axis.duration_ns);
    write_points(json, profile, axis);
    pmcsdk_json_end(json, "}");
}

void pmcsdk_html_now_data(struct json *json, const struct profile *profile, struct arena *scratch)
{
    struct writer writer = {json, profile, pmcsdk_summarize_now(profile, scratch), {0}};

    if (profile->now_unix_ns != 0 && !scratch->failed)
        write_now(&writer);
    else
        pmcsdk_json_raw(json, "now", "null");
    pmcsdk_json_text(json, "incident", profile->incident);
    write_axis(json, profile);
    pmcsdk_buffer_free(&writer.words);
}

void pmcsdk_html_call_waits(struct json *json, const struct profile *profile,
                            const struct slow_call *call)
{
    struct call_wait waits[MAX_CALL_WAITS];
    const size_t count = pmcsdk_waits_of_call(profile, call, waits);
    struct buffer words = {0};

    pmcsdk_json_begin(json, "waits", "[");
    for (size_t i = 0; i < count; i++) {
        pmcsdk_add_call_wait_words(&words, profile, &waits[i]);
        write_words(json, NULL, &words);
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_buffer_free(&words);
}
