/* A sample of time stands for the stretch before it. The frames that neighbouring samples share
 * become one slice, which makes a flame chart. Any other sample, and a mark, is an instant.
 *
 * A slow call is a span with exact times. A thread's slices must nest, so those of samples are cut
 * where one begins and ends.
 *
 * The waits that `wall` has seen fill the gaps between the slices of CPU time. */
#include "src/export/trace.h"

#include "src/analysis/slow_summary.h"
#include "src/analysis/summary.h"
#include "src/base/sort.h"
#include "src/export/formats.h"
#include "src/export/json_profile.h"

#include <stdio.h>
#include <string.h>

/* Threads whose slices are open. One that loses its lane only has them closed early. */
enum { LANES = 1024, LANE_DEPTH = 512 };

/* Set in a slice's `what` if that is a scope and not a function. */
#define IS_SCOPE (UINT32_C(1) << 31)

/* Samples of `wall` that have one time. */
struct held_wait {
    uint64_t time_ns, weight, samples;
    uint32_t stack; /* NO_INDEX if they differ */
};

struct track {
    uint32_t pid, tid;
    const char *name;
    uint64_t end_ns; /* of its last slice */
    struct lane *lane;
    uint64_t *cuts_ns; /* ascending; those that no slice has passed yet */
    size_t cut_count;
    uint64_t sampled_ns; /* the time of its last sample of the sliced event */
    struct held_wait wait;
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
    if (track->name == NULL || strcmp(track->name, name) != 0)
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

/* Keeps `shared` slices open, and makes the lane hold `what` up to `end_ns`. */
static void extend_slices(struct trace *trace, struct lane *lane, uint32_t shared,
                          const uint32_t *what, uint32_t depth, uint64_t start_ns, uint64_t end_ns)
{
    close_slices(trace, lane, shared);
    for (; lane->depth < depth; lane->depth++) {
        lane->what[lane->depth] = what[lane->depth];
        lane->start_ns[lane->depth] = max_u64(start_ns, lane->track->end_ns);
    }
    lane->track->end_ns = max_u64(lane->track->end_ns, end_ns);
}

static void add_to_slices(struct trace *trace, struct track *track, uint64_t end_ns, uint32_t stack,
                          uint64_t weight)
{
    struct lane *lane = lane_of(trace, track);
    uint32_t what[LANE_DEPTH], shared = 0;
    const uint32_t depth = spell_stack(trace->profile, &trace->profile->stacks[stack], what);
    uint64_t start_ns = excess(end_ns, weight);

    /* Periods vary at random, so a short gap does not mean that the thread has waited. */
    if (lane->depth != 0 && start_ns <= track->end_ns + weight / 2) {
        while (shared < min_u64(depth, lane->depth) && what[shared] == lane->what[shared])
            shared++;
        start_ns = track->end_ns;
    }
    for (; track->cut_count != 0 && *track->cuts_ns < end_ns;
         track->cuts_ns++, track->cut_count--) {
        if (*track->cuts_ns > start_ns) {
            extend_slices(trace, lane, shared, what, depth, start_ns, *track->cuts_ns);
            start_ns = *track->cuts_ns;
        }
        shared = 0;
    }
    extend_slices(trace, lane, shared, what, depth, start_ns, end_ns);
}

/* A sample of `wall` is drawn only if its time is its own. One that has the time of a sample of
 * CPU time is a copy of that; and those that reach a log late are all given the same time. */
static void release_wait(struct trace *trace, struct track *track)
{
    const struct held_wait *wait = &track->wait;

    if (wait->stack == NO_INDEX)
        trace->samples -= wait->samples;
    else if (wait->samples != 0 && wait->time_ns != track->sampled_ns)
        add_to_slices(trace, track, wait->time_ns, wait->stack, wait->weight);
    track->wait = (struct held_wait){0};
}

/* A wait for a CPU stays a gap: it is known by its sum, more than by its time. */
static void hold_wait(struct trace *trace, struct track *track, uint64_t time_ns,
                      const struct moment *moment)
{
    const struct held_wait held = track->wait;

    if (!ends_in_pseudo_frame(trace->profile, &trace->profile->stacks[moment->stack],
                              FRAME_RUNNABLE))
        track->wait = (struct held_wait){
            time_ns, held.weight + moment->weight, held.samples + 1,
            held.samples == 0 || held.stack == moment->stack ? moment->stack : NO_INDEX};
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
    if (stack->labels.count != 0)
        pmcsdk_json_labels(&trace->json, "labels", stack->labels);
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

/* ---- Slow calls ---- */

struct span {
    const struct slow_call *call;
    uint64_t start_ns, end_ns;
};

static int compare_threads(const struct slow_call *a, const struct slow_call *b)
{
    return a->pid != b->pid ? compare_u64(a->pid, b->pid) : compare_u64(a->tid, b->tid);
}

static int by_thread_and_outer_first(const void *a, const void *b)
{
    const struct span *x = a, *y = b;

    if (compare_threads(x->call, y->call) != 0)
        return compare_threads(x->call, y->call);
    return x->start_ns != y->start_ns ? compare_u64(x->start_ns, y->start_ns)
                                      : compare_u64(y->end_ns, x->end_ns);
}

static void begin_span_event(struct trace *trace, const char *phase, const struct track *track,
                             const struct span *span, uint64_t time_ns)
{
    trace->path.size = 0;
    pmcsdk_buffer_text(&trace->path, "slow ");
    pmcsdk_scope_path(&trace->path, trace->profile, span->call->scope);
    begin_event(trace, phase, pmcsdk_buffer_string(&trace->path), track);
    pmcsdk_json_text(&trace->json, "cat", "slow");
    pmcsdk_json_number(&trace->json, "ts", time_ns / NS_PER_US);
}

/* Where most of its samples were, whether or not those have a place on the timeline. */
static void write_top_site(struct trace *trace, const struct slow_call *call)
{
    const struct site_summary where =
        pmcsdk_sites_of_call(trace->profile, call, trace->threads.arena);

    if (where.count == 0)
        return;
    const struct profile_frame *frame = where.sites[0].site.frame;
    pmcsdk_json_begin(&trace->json, "mostly_at", "{");
    pmcsdk_json_text(&trace->json, "function", trace->profile->functions[frame->function].name);
    pmcsdk_json_text(&trace->json, "file", frame->file);
    pmcsdk_json_number_if(&trace->json, "line", frame->line != 0, frame->line);
    pmcsdk_json_end(&trace->json, "}");
}

/* One that does not nest is a pair of asynchronous events, which viewers put on a track apart. */
static void write_span(struct trace *trace, const struct track *track, const struct span *span,
                       bool nests)
{
    const uint64_t id = (uint64_t)(span->call - trace->profile->slow_calls);
    struct json *json = &trace->json;

    begin_span_event(trace, nests ? "X" : "b", track, span, span->start_ns);
    if (nests)
        pmcsdk_json_number(json, "dur", span->end_ns / NS_PER_US - span->start_ns / NS_PER_US);
    else
        pmcsdk_json_number(json, "id", id);
    pmcsdk_json_begin(json, "args", "{");
    pmcsdk_json_number(json, "total_ns", span->call->total_ns);
    pmcsdk_json_number(json, "cpu_ns", span->call->cpu_ns);
    pmcsdk_json_labels(json, "labels", span->call->labels);
    write_top_site(trace, span->call);
    pmcsdk_json_end(json, "}");
    pmcsdk_json_end(json, "}");
    if (!nests) {
        begin_span_event(trace, "e", track, span, span->end_ns);
        pmcsdk_json_number(json, "id", id);
        pmcsdk_json_end(json, "}");
    }
}

/* Those of one thread, in order. */
static void write_spans(struct trace *trace, const struct span *spans, size_t count,
                        struct arena *scratch)
{
    const struct slow_call *first = spans->call;
    struct track *track = track_of(
        trace, &(struct moment){.program = first->program, .pid = first->pid, .tid = first->tid},
        first->thread);
    uint64_t *cuts_ns = ARENA_NEW(scratch, uint64_t, 2 * count);
    uint64_t *open_until_ns = ARENA_NEW(scratch, uint64_t, count);
    size_t open = 0;

    if (track == NULL || cuts_ns == NULL || open_until_ns == NULL)
        return;
    track->cuts_ns = cuts_ns;
    for (const struct span *span = spans; span < spans + count; span++) {
        while (open != 0 && open_until_ns[open - 1] <= span->start_ns)
            cuts_ns[track->cut_count++] = open_until_ns[--open];
        const bool nests =
            !span->call->was_suspended && (open == 0 || span->end_ns <= open_until_ns[open - 1]);

        write_span(trace, track, span, nests);
        if (nests) {
            cuts_ns[track->cut_count++] = span->start_ns;
            open_until_ns[open++] = span->end_ns;
        }
    }
    while (open != 0)
        cuts_ns[track->cut_count++] = open_until_ns[--open];
}

static void write_slow_calls(struct trace *trace, struct arena *scratch)
{
    const struct profile *profile = trace->profile;
    const size_t count = profile->slow_call_count;
    struct span *spans = count != 0 ? ARENA_NEW(scratch, struct span, count) : NULL;

    if (spans == NULL)
        return;
    for (size_t i = 0; i < count; i++) {
        const struct slow_call *call = &profile->slow_calls[i];
        const uint64_t start_ns = excess(call->start_unix_ns, profile->start_unix_ns);
        const uint64_t end_ns =
            excess(call->start_unix_ns + call->total_ns, profile->start_unix_ns);

        spans[i] = (struct span){call, start_ns, max_u64(start_ns, end_ns)};
    }
    pmcsdk_sort(spans, count, sizeof *spans, by_thread_and_outer_first);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_threads(spans[end].call, spans[first].call) == 0)
            end++;
        write_spans(trace, &spans[first], end - first, scratch);
    }
}

/* ---- The whole ---- */

void pmcsdk_trace_begin(struct trace *trace, const struct profile *profile, struct arena *scratch,
                        struct buffer *out)
{
    *trace = (struct trace){.profile = profile,
                            .json = {.out = out},
                            .processes = table_in(scratch, 0),
                            .threads = table_in(scratch, sizeof(struct track)),
                            .lanes = ARENA_NEW(scratch, struct lane, LANES)};
    while (trace->sliced_event < profile->event_count &&
           (profile->events[trace->sliced_event].unit != UNIT_NS ||
            is_elapsed_time(&profile->events[trace->sliced_event]) ||
            is_of_lock_waits(&profile->events[trace->sliced_event])))
        trace->sliced_event++;
    pmcsdk_json_begin(&trace->json, NULL, "{");
    pmcsdk_json_begin(&trace->json, "traceEvents", "[");
    write_slow_calls(trace, scratch);
}

/* A level is a counter of its process. */
static void write_level(struct trace *trace, const struct moment *moment)
{
    begin_event(trace, "C", moment->text, &(struct track){.pid = moment->pid, .tid = moment->pid});
    pmcsdk_json_number(&trace->json, "ts",
                       excess(moment->unix_ns, trace->profile->start_unix_ns) / NS_PER_US);
    pmcsdk_json_begin(&trace->json, "args", "{");
    pmcsdk_json_number(&trace->json, "bytes", moment->weight);
    pmcsdk_json_end(&trace->json, "}");
    pmcsdk_json_end(&trace->json, "}");
    trace->has_levels = true;
}

void pmcsdk_trace_add(struct trace *trace, const struct moment *moment)
{
    if (moment->is_level) {
        write_level(trace, moment);
        return;
    }
    const struct profile_stack *stack =
        moment->stack != NO_INDEX ? &trace->profile->stacks[moment->stack] : NULL;

    if (stack != NULL && ends_in_pseudo_frame(trace->profile, stack, FRAME_SUSPENDED))
        return; /* it was on no thread */
    const uint64_t time_ns = excess(moment->unix_ns, trace->profile->start_unix_ns);
    struct track *track = track_of(trace, moment, stack != NULL ? stack->thread : moment->thread);

    if (track == NULL || trace->lanes == NULL)
        return;
    if (time_ns != track->wait.time_ns)
        release_wait(trace, track);
    trace->samples += stack != NULL;
    if (stack == NULL) {
        begin_instant(trace, moment->text, "mark", track, time_ns);
        pmcsdk_json_end(&trace->json, "}");
    } else if (stack->event == trace->sliced_event) {
        add_to_slices(trace, track, time_ns, moment->stack, moment->weight);
        track->sampled_ns = time_ns;
    } else if (is_elapsed_time(&trace->profile->events[stack->event])) {
        hold_wait(trace, track, time_ns, moment);
    } else {
        write_instant_sample(trace, track, time_ns, moment);
    }
}

static void close_tracks(struct trace *trace)
{
    for (uint32_t i = 0; i < trace->threads.count; i++)
        release_wait(trace, entry_value(trace->threads.entries[i]));
    for (uint64_t i = 0; i < min_u64(trace->lanes_taken, LANES); i++)
        close_slices(trace, &trace->lanes[i], 0);
}

void pmcsdk_trace_end(struct trace *trace)
{
    const struct profile *profile = trace->profile;
    struct json *json = &trace->json;
    uint64_t samples = 0;

    if (trace->lanes != NULL)
        close_tracks(trace);
    for (uint32_t i = 0; i < profile->event_count; i++)
        samples += samples_in(&profile->events[i].counts);
    pmcsdk_json_end(json, "\n]");
    pmcsdk_json_text(json, "displayTimeUnit", "ms");
    pmcsdk_json_begin(json, "otherData", "{");
    pmcsdk_json_text(json, "program", profile->program);
    pmcsdk_json_number(json, "start_unix_ns", profile->start_unix_ns);
    pmcsdk_json_number(json, "samples", trace->samples);
    pmcsdk_json_number(json, "samples_without_times", excess(samples, trace->samples));
    pmcsdk_json_warnings(json, profile);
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
