/* A sample of time stands for the stretch before it. The frames that neighbouring samples share
 * become one slice, which makes a flame chart. Any other sample, and a mark, is an instant. */
#include "src/export/trace.h"

#include "src/export/formats.h"
#include "src/profile/summary.h"

#include <stdio.h>

/* Threads whose slices are open. One that loses its lane only has them closed early. */
enum { LANES = 1024, LANE_DEPTH = 512 };

/* Set in a slice's `what` if that is a scope and not a function. */
#define IS_SCOPE (UINT32_C(1) << 31)

struct track {
    uint32_t pid, tid;
    const char *name;
    uint64_t end_ns; /* of its last slice */
    struct lane *lane;
};

struct lane {
    struct track *track;
    uint32_t depth;
    uint32_t what[LANE_DEPTH]; /* from the root */
    uint64_t start_ns[LANE_DEPTH];
};

static void begin_event(struct trace *trace, const char *phase, const char *name,
                        const struct track *track)
{
    pmcsdk_json_begin(&trace->json, NULL, "\n{");
    pmcsdk_json_text(&trace->json, "ph", phase);
    pmcsdk_json_text(&trace->json, "name", name);
    pmcsdk_json_number(&trace->json, "pid", track->pid);
    pmcsdk_json_number(&trace->json, "tid", track->tid);
}

static void write_name(struct trace *trace, const char *kind, const struct track *track,
                       const char *name)
{
    begin_event(trace, "M", kind, track);
    pmcsdk_json_begin(&trace->json, "args", "{");
    pmcsdk_json_text(&trace->json, "name", name);
    pmcsdk_json_end(&trace->json, "}");
    pmcsdk_json_end(&trace->json, "}");
}

static struct track *track_of(struct trace *trace, const struct moment *moment, const char *name)
{
    const uint32_t key[] = {moment->pid, moment->tid}, processes = trace->processes.count;
    struct table_entry *entry = pmcsdk_table_intern(&trace->threads, key, sizeof key);

    if (entry == NULL)
        return NULL;
    struct track *track = entry_value(entry);
    if (track->name == NULL) {
        *track = (struct track){.pid = moment->pid, .tid = moment->tid};
        pmcsdk_table_intern(&trace->processes, &moment->pid, sizeof moment->pid);
    }
    if (trace->processes.count != processes)
        write_name(trace, "process_name", track, base_name(moment->program));
    if (track->name != name)
        write_name(trace, "thread_name", track, track->name = name);
    return track;
}

static const char *path_of(struct trace *trace, uint32_t scope)
{
    trace->path.size = 0;
    pmcsdk_scope_path(&trace->path, trace->profile, scope);
    return pmcsdk_buffer_string(&trace->path);
}

/* Outer slices go first, for viewers that take equal times in the order of the file. */
static void close_slices(struct trace *trace, struct lane *lane, uint32_t kept)
{
    for (uint32_t i = kept; i < lane->depth; i++) {
        const uint32_t what = lane->what[i];

        begin_event(trace, "X",
                    (what & IS_SCOPE) != 0 ? path_of(trace, what & ~IS_SCOPE)
                                           : trace->profile->functions[what].name,
                    lane->track);
        pmcsdk_json_text(&trace->json, "cat", (what & IS_SCOPE) != 0 ? "scope" : "function");
        pmcsdk_json_number(&trace->json, "ts", lane->start_ns[i] / NS_PER_US);
        pmcsdk_json_number(&trace->json, "dur",
                           lane->track->end_ns / NS_PER_US - lane->start_ns[i] / NS_PER_US);
        pmcsdk_json_end(&trace->json, "}");
    }
    lane->depth = kept;
}

static struct lane *lane_of(struct trace *trace, struct track *track)
{
    if (track->lane == NULL) {
        struct lane *lane = &trace->lanes[trace->lanes_taken++ % LANES];

        if (lane->track != NULL) {
            close_slices(trace, lane, 0);
            lane->track->lane = NULL;
        }
        lane->track = track;
        track->lane = lane;
    }
    return track->lane;
}

/* The functions from the root, and then the scope. Returns how many. */
static uint32_t spell_stack(const struct profile *profile, const struct profile_stack *stack,
                            uint32_t what[LANE_DEPTH])
{
    uint32_t depth = 0;

    for (uint32_t l = stack->depth; l-- > 0;) {
        const struct profile_location *location = &profile->locations[stack->locations[l]];

        for (uint32_t f = location->frame_count; f-- > 0 && depth < LANE_DEPTH - 1;)
            what[depth++] = location->frames[f].function;
    }
    if (stack->scope != NO_INDEX)
        what[depth++] = stack->scope | IS_SCOPE;
    return depth;
}

static void add_to_slices(struct trace *trace, struct track *track, uint64_t end_ns,
                          const struct moment *moment)
{
    struct lane *lane = lane_of(trace, track);
    uint32_t what[LANE_DEPTH], shared = 0;
    const uint32_t depth =
        spell_stack(trace->profile, &trace->profile->stacks[moment->stack], what);
    uint64_t start_ns = excess(end_ns, moment->weight);

    /* Periods vary at random, so a short gap does not mean that the thread has waited. */
    if (lane->depth != 0 && start_ns <= track->end_ns + moment->weight / 2) {
        while (shared < min_u64(depth, lane->depth) && what[shared] == lane->what[shared])
            shared++;
        start_ns = track->end_ns;
    }
    close_slices(trace, lane, shared);
    for (; lane->depth < depth; lane->depth++) {
        lane->what[lane->depth] = what[lane->depth];
        lane->start_ns[lane->depth] = max_u64(start_ns, track->end_ns);
    }
    track->end_ns = max_u64(track->end_ns, end_ns);
}

static void begin_instant(struct trace *trace, const char *name, const char *category,
                          const struct track *track, uint64_t time_ns)
{
    begin_event(trace, "i", name, track);
    pmcsdk_json_text(&trace->json, "cat", category);
    pmcsdk_json_text(&trace->json, "s", "t");
    pmcsdk_json_number(&trace->json, "ts", time_ns / NS_PER_US);
}

static void write_instant_sample(struct trace *trace, const struct track *track, uint64_t time_ns,
                                 const struct moment *moment)
{
    const struct profile *profile = trace->profile;
    const struct profile_stack *stack = &profile->stacks[moment->stack];
    uint32_t what[LANE_DEPTH];
    const uint32_t depth = spell_stack(profile, stack, what) - (stack->scope != NO_INDEX);
    char address[24];

    begin_instant(trace, profile->events[stack->event].name, "sample", track, time_ns);
    pmcsdk_json_begin(&trace->json, "args", "{");
    pmcsdk_json_number(&trace->json, "weight", moment->weight);
    if (stack->scope != NO_INDEX)
        pmcsdk_json_text(&trace->json, "scope", path_of(trace, stack->scope));
    if (moment->address != 0) {
        (void)snprintf(address, sizeof address, "0x%llx", (unsigned long long)moment->address);
        pmcsdk_json_text(&trace->json, "address", address);
    }
    pmcsdk_json_begin(&trace->json, "stack", "[");
    for (uint32_t i = depth; i-- > 0;)
        pmcsdk_json_text(&trace->json, NULL, profile->functions[what[i]].name);
    pmcsdk_json_end(&trace->json, "]");
    pmcsdk_json_end(&trace->json, "}");
    pmcsdk_json_end(&trace->json, "}");
}

void pmcsdk_trace_begin(struct trace *trace, const struct profile *profile, struct arena *scratch,
                        struct buffer *out)
{
    *trace = (struct trace){.profile = profile,
                            .json = {.out = out},
                            .processes = table_in(scratch, 0),
                            .threads = table_in(scratch, sizeof(struct track)),
                            .lanes = ARENA_NEW(scratch, struct lane, LANES)};
    while (trace->sliced_event < profile->event_count &&
           profile->events[trace->sliced_event].unit != UNIT_NS)
        trace->sliced_event++;
    pmcsdk_json_begin(&trace->json, NULL, "{");
    pmcsdk_json_begin(&trace->json, "traceEvents", "[");
}

void pmcsdk_trace_add(struct trace *trace, const struct moment *moment)
{
    const struct profile_stack *stack =
        moment->stack != NO_INDEX ? &trace->profile->stacks[moment->stack] : NULL;
    const uint64_t time_ns = excess(moment->unix_ns, trace->profile->start_unix_ns);
    struct track *track = track_of(trace, moment, stack != NULL ? stack->thread : moment->thread);

    if (track == NULL || trace->lanes == NULL)
        return;
    trace->samples += stack != NULL;
    if (stack == NULL) {
        begin_instant(trace, moment->text, "mark", track, time_ns);
        pmcsdk_json_end(&trace->json, "}");
    } else if (stack->event == trace->sliced_event) {
        add_to_slices(trace, track, time_ns, moment);
    } else {
        write_instant_sample(trace, track, time_ns, moment);
    }
}

void pmcsdk_trace_end(struct trace *trace)
{
    const struct profile *profile = trace->profile;
    struct json *json = &trace->json;
    uint64_t samples = 0;

    for (uint64_t i = 0; i < min_u64(trace->lanes_taken, LANES); i++)
        close_slices(trace, &trace->lanes[i], 0);
    for (uint32_t i = 0; i < profile->event_count; i++)
        samples += samples_in(&profile->events[i].counts);
    pmcsdk_json_end(json, "\n]");
    pmcsdk_json_text(json, "displayTimeUnit", "ms");
    pmcsdk_json_begin(json, "otherData", "{");
    pmcsdk_json_text(json, "program", profile->program);
    pmcsdk_json_number(json, "start_unix_ns", profile->start_unix_ns);
    pmcsdk_json_number(json, "samples", trace->samples);
    pmcsdk_json_number(json, "samples_without_times", excess(samples, trace->samples));
    pmcsdk_json_begin(json, "warnings", "[");
    for (uint32_t i = 0; i < profile->warning_count; i++)
        pmcsdk_json_text(json, NULL, profile->warnings[i]);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_end(json, "}");
    pmcsdk_json_end(json, "}\n");
    json->out->failed |= trace->path.failed;
    pmcsdk_buffer_free(&trace->path);
}

void pmcsdk_render_trace(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    struct trace trace;

    pmcsdk_trace_begin(&trace, profile, scratch, out);
    for (uint32_t i = 0; i < profile->moment_count; i++)
        pmcsdk_trace_add(&trace, &profile->moments[i]);
    pmcsdk_trace_end(&trace);
}
