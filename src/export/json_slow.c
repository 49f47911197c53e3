/* Slow calls, labels and the lines of the program's own code, in the JSON report. */
#include "src/analysis/label_summary.h"
#include "src/analysis/slow_summary.h"
#include "src/analysis/summary.h"
#include "src/export/json_parts.h"

void pmcsdk_json_scope_path(struct json *json, const char *key, const struct profile *profile,
                            uint32_t scope)
{
    uint32_t lineage[MAX_SCOPE_LINEAGE];
    const size_t depth = pmcsdk_scope_lineage(profile, scope, lineage);

    pmcsdk_json_begin(json, key, "[");
    for (size_t i = 0; i < depth; i++)
        pmcsdk_json_text(json, NULL, profile->scopes[lineage[i]].name);
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_frame(struct json *json, const struct profile *profile,
                       const struct profile_frame *frame)
{
    const struct profile_function *function = &profile->functions[frame->function];

    pmcsdk_json_text(json, "function", function->name);
    pmcsdk_json_text(json, "file", frame->file);
    pmcsdk_json_number_if(json, "line", frame->line != 0, frame->line);
    pmcsdk_json_text(json, "module",
                     function->module != NO_INDEX ? profile->modules[function->module].file.path
                                                  : NULL);
    pmcsdk_json_flag(json, "own", pmcsdk_is_own_code(profile, frame));
}

/* ---- Slow calls ---- */

static void write_frames(struct json *json, const char *key, const struct profile *profile,
                         const struct profile_stack *stack)
{
    struct frame_walk walk = {profile, stack, 0, 0};

    pmcsdk_json_begin(json, key, "[");
    for (const struct profile_frame *frame; (frame = pmcsdk_next_frame(&walk)) != NULL;) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_frame(json, profile, frame);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

static void write_stack(struct json *json, const struct profile *profile,
                        const struct profile_stack *stack)
{
    const struct profile_event *event = &profile->events[stack->event];

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "event", event->name);
    pmcsdk_json_number(json, "samples", stack->totals.samples);
    json_weight(json, event, "sampled", "sampled_ns", stack->totals.weight);
    pmcsdk_json_scope_path(json, "path", profile, stack->scope);
    write_frames(json, "frames", profile, stack);
    if (stack->waiter != NULL) {
        pmcsdk_json_text(json, "holder_name", stack->holder != 0 ? stack->thread : NULL);
        pmcsdk_json_number_if(json, "holder", stack->holder != 0, stack->holder);
        write_frames(json, "waiter_frames", profile, stack->waiter);
    }
    pmcsdk_json_end(json, "}");
}

static void write_call(struct json *json, const struct profile *profile,
                       const struct slow_call *call)
{
    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_scope_path(json, "path", profile, call->scope);
    pmcsdk_json_number(json, "start_unix_ns", call->start_unix_ns);
    pmcsdk_json_call_facts(json, call);
    pmcsdk_json_labels(json, "labels", call->labels);
    pmcsdk_json_begin(json, "scopes", "[");
    for (uint32_t i = 0; i < call->part_count; i++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_scope_path(json, "path", profile, call->parts[i].scope);
        pmcsdk_json_number(json, "calls", call->parts[i].calls);
        pmcsdk_json_number(json, "total_ns", call->parts[i].total_ns);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "stacks", "[");
    for (uint32_t i = 0; i < call->stack_count; i++)
        write_stack(json, profile, &call->stacks[i]);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_end(json, "}");
}

/* Leaves the row open. */
static void begin_site(struct json *json, const struct profile *profile, uint32_t event,
                       const struct hot_site *hot)
{
    const struct profile_frame *callee = hot->site.callee;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_frame(json, profile, hot->site.frame);
    pmcsdk_json_text(json, "callee",
                     callee != NULL ? profile->functions[callee->function].name : NULL);
    pmcsdk_json_text(json, "event", profile->events[event].name);
    json_weight(json, &profile->events[event], "sampled", "sampled_ns", hot->weight);
    json_weight(json, &profile->events[event], "slow", "slow_ns", hot->slow_weight);
}

static void write_slow_lines(struct json *json, const struct profile *profile, uint32_t scope,
                             struct arena *scratch)
{
    const struct slow_summary summary = pmcsdk_summarize_slow(profile, scope, scratch);

    for (uint32_t i = 0; i < summary.where.count; i++) {
        begin_site(json, profile, summary.event, &summary.where.sites[i]);
        pmcsdk_json_scope_path(json, "path", profile, scope);
        pmcsdk_json_end(json, "}");
    }
}

void pmcsdk_json_slow_calls(struct json *json, const struct profile *profile, struct arena *scratch)
{
    pmcsdk_json_begin(json, "slow_calls", "[");
    for (uint32_t i = 0; i < profile->slow_call_count; i++)
        write_call(json, profile, &profile->slow_calls[i]);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "slow_lines", "[");
    for (uint32_t i = 0; i < profile->scope_count; i++)
        if (has_threshold(&profile->scopes[i]))
            write_slow_lines(json, profile, i, scratch);
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_wall_lines(struct json *json, const struct profile *profile, struct arena *scratch)
{
    const uint32_t wall = pmcsdk_find_event(profile, is_elapsed_time);
    const struct site_summary where =
        pmcsdk_rank_sites(profile, sites_of_event(profile, wall), scratch);

    pmcsdk_json_begin(json, "wall_lines", "[");
    for (uint32_t i = 0; i < where.count; i++) {
        begin_site(json, profile, wall, &where.sites[i]);
        pmcsdk_json_text(json, "thread", where.sites[i].thread);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

/* ---- Labels ---- */

static void write_by_event(struct json *json, const char *key, const struct profile *profile,
                           const uint64_t weights[MAX_PROFILE_EVENTS])
{
    pmcsdk_json_begin(json, key, "{");
    for (uint32_t i = 0; i < profile->event_count; i++)
        pmcsdk_json_number(json, profile->events[i].name, weights[i]);
    pmcsdk_json_end(json, "}");
}

static void write_label(struct json *json, const struct profile *profile, struct label label,
                        const struct label_weights *weights)
{
    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "key", label.key);
    pmcsdk_json_text(json, "value", label.value);
    write_by_event(json, "sampled", profile, weights->all);
    write_by_event(json, "slow", profile, weights->slow);
    pmcsdk_json_end(json, "}");
}

void pmcsdk_json_label_totals(struct json *json, const struct profile *profile,
                              struct arena *scratch)
{
    const struct label_summary labels = pmcsdk_summarize_labels(profile, scratch);

    pmcsdk_json_begin(json, "labels", "[");
    for (uint32_t k = 0; k < labels.key_count; k++) {
        const struct label_key *key = &labels.keys[k];

        for (uint32_t i = 0; i < key->value_count; i++)
            write_label(json, profile, (struct label){key->key, key->values[i].value},
                        &key->values[i].weights);
        write_label(json, profile, (struct label){key->key, NULL}, &key->unlabelled);
    }
    pmcsdk_json_end(json, "]");
}
