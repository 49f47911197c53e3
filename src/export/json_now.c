/* What each thread was doing at one moment, in the JSON report. */
#include "src/analysis/now_summary.h"
#include "src/export/json_parts.h"

struct writer {
    struct json *json;
    const struct profile *profile;
    struct buffer text;
};

static void write_line(struct writer *writer, const struct profile_frame *frame)
{
    writer->text.size = 0;
    if (has_line(frame))
        pmcsdk_buffer_printf(&writer->text, "%s:%u", frame->file, frame->line);
    pmcsdk_json_text(writer->json, NULL,
                     writer->text.size != 0 ? pmcsdk_buffer_string(&writer->text) : NULL);
}

static void write_function(struct writer *writer, const struct profile_frame *frame)
{
    pmcsdk_json_text(writer->json, NULL, writer->profile->functions[frame->function].name);
}

/* The root comes first. */
static void write_frames(struct writer *writer, const char *key, const struct profile_stack *stack,
                         void (*write)(struct writer *writer, const struct profile_frame *frame))
{
    pmcsdk_json_begin(writer->json, key, "[");
    for (uint32_t i = stack->depth; i-- > 0;) {
        const struct profile_location *location = &writer->profile->locations[stack->locations[i]];

        for (uint32_t f = location->frame_count; f-- > 0;)
            write(writer, &location->frames[f]);
    }
    pmcsdk_json_end(writer->json, "]");
}

static void write_wait(struct json *json, const struct activity_facts *facts)
{
    if (facts->awaited == AWAITS_NO_LOCK) {
        pmcsdk_json_raw(json, "waits_for", "null");
        return;
    }
    pmcsdk_json_begin(json, "waits_for", "{");
    pmcsdk_json_text(json, "kind", pmcsdk_awaited_names[facts->awaited]);
    pmcsdk_json_number_if(json, "holder", facts->holder != 0, facts->holder);
    pmcsdk_json_end(json, "}");
}

static void write_activity(struct writer *writer, const struct profile_activity *activity)
{
    const struct activity_facts *facts = &activity->facts;
    struct json *json = writer->json;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_number(json, "pid", activity->pid);
    pmcsdk_json_text(json, "process", activity->stack.process);
    if (facts->state == ACTIVITY_SUSPENDED) {
        pmcsdk_json_number(json, "count", facts->count);
    } else {
        pmcsdk_json_number(json, "tid", facts->tid);
        pmcsdk_json_text(json, "name", activity->stack.thread);
        write_wait(json, facts);
        pmcsdk_json_number(json, "stack_age_ns", facts->stack_age_ns);
    }
    pmcsdk_json_text(json, "state", pmcsdk_state_names[facts->state]);
    pmcsdk_json_open_calls(json, "scopes", activity);
    pmcsdk_json_labels(json, "labels", activity->stack.labels);
    write_frames(writer, "stack", &activity->stack, write_function);
    write_frames(writer, "lines", &activity->stack, write_line);
    pmcsdk_json_end(json, "}");
}

static void write_activities(struct writer *writer, const char *key, bool are_tasks)
{
    const struct profile *profile = writer->profile;

    pmcsdk_json_begin(writer->json, key, "[");
    for (uint32_t i = 0; i < profile->activity_count; i++)
        if ((profile->activities[i].facts.state == ACTIVITY_SUSPENDED) == are_tasks)
            write_activity(writer, &profile->activities[i]);
    pmcsdk_json_end(writer->json, "]");
}

static void write_deadlocks(struct json *json, const struct profile *profile, struct arena *scratch)
{
    const struct now_summary summary = pmcsdk_summarize_now(profile, scratch);

    pmcsdk_json_begin(json, "deadlocks", "[");
    for (uint32_t i = 0; i < summary.deadlock_count; i++) {
        pmcsdk_json_begin(json, NULL, "[");
        for (uint32_t m = 0; m < summary.deadlocks[i].count; m++)
            pmcsdk_json_number(json, NULL,
                               profile->activities[summary.deadlocks[i].members[m]].facts.tid);
        pmcsdk_json_end(json, "]");
    }
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_now(struct json *json, const struct profile *profile, struct arena *scratch)
{
    struct writer writer = {json, profile, {0}};

    pmcsdk_json_text(json, "reason", profile->incident);
    if (profile->now_unix_ns == 0) {
        pmcsdk_json_raw(json, "now", "null");
        return;
    }
    json->lined_depth++;
    pmcsdk_json_begin(json, "now", "{");
    pmcsdk_json_number(json, "unix_ns", profile->now_unix_ns);
    write_deadlocks(json, profile, scratch);
    write_activities(&writer, "threads", false);
    write_activities(&writer, "tasks", true);
    pmcsdk_json_end(json, "}");
    json->lined_depth--;
    json->out->failed |= writer.text.failed;
    pmcsdk_buffer_free(&writer.text);
}
