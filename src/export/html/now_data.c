/* What the threads were doing at one moment, and an incident's marks and levels. packing.c has
 * their stacks. The sentences are made here, so that the page says what the text report says. */
#include "src/export/html/data.h"
#include "src/export/now_words.h"
#include "src/export/words.h"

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

static void write_incident(struct json *json, const struct profile *profile)
{
    pmcsdk_json_begin(json, "incident", "{");
    pmcsdk_json_text(json, "reason", profile->incident);
    pmcsdk_json_number(json, "columns", TIME_COLUMNS);
    pmcsdk_json_begin(json, "points", "[");
    for (const struct moment *moment = profile->moments;
         moment < profile->moments + profile->moment_count; moment++) {
        if (moment->stack != NO_INDEX)
            continue;
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_number(json, "column", step_of(profile, moment, TIME_COLUMNS));
        pmcsdk_json_text(json, "text", moment->text);
        pmcsdk_json_number_if(json, "level", moment->is_level, moment->weight);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_end(json, "}");
}

void pmcsdk_html_now_data(struct json *json, const struct profile *profile, struct arena *scratch)
{
    struct writer writer = {json, profile, pmcsdk_summarize_now(profile, scratch), {0}};

    if (profile->now_unix_ns != 0 && !scratch->failed)
        write_now(&writer);
    else
        pmcsdk_json_raw(json, "now", "null");
    if (profile->incident != NULL)
        write_incident(json, profile);
    else
        pmcsdk_json_raw(json, "incident", "null");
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
