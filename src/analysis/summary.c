#include "src/analysis/summary.h"

#include "src/base/sort.h"
#include "src/base/table.h"

#include <string.h>

static int hottest_function_first(const void *a, const void *b)
{
    const struct hot_function *x = a, *y = b;

    if (x->self != y->self)
        return compare_u64(y->self, x->self);
    return x->total != y->total ? compare_u64(y->total, x->total)
                                : compare_u64(x->function, y->function);
}

static int hottest_line_first(const void *a, const void *b)
{
    const struct hot_line *x = a, *y = b;
    if (x->self != y->self)
        return compare_u64(y->self, x->self);
    return x->frame.line != y->frame.line ? compare_u64(x->frame.line, y->frame.line)
                                          : compare_u64(x->frame.function, y->frame.function);
}

static int hottest_path_first(const void *a, const void *b)
{
    const struct hot_path *x = a, *y = b;
    return x->weight != y->weight ? compare_u64(y->weight, x->weight)
                                  : memcmp(x->functions, y->functions, sizeof x->functions);
}

/* The values of a table, as a sorted array. */
static void *sorted_values(const struct table *table, size_t size,
                           int (*order)(const void *, const void *))
{
    char *values = pmcsdk_arena_alloc(table->arena, table->count * size);

    if (values == NULL)
        return NULL;
    for (uint32_t i = 0; i < table->count; i++)
        memcpy(values + i * size, entry_value(table->entries[i]), size);
    pmcsdk_sort(values, table->count, size, order);
    return values;
}

static void rank_functions(const struct profile *profile, uint32_t event, struct arena *arena,
                           struct summary *summary)
{
    struct hot_function *functions = ARENA_NEW(arena, struct hot_function, profile->function_count);
    uint32_t *last_seen_in = ARENA_NEW(arena, uint32_t, profile->function_count);

    if (functions == NULL || last_seen_in == NULL)
        return;
    for (uint32_t s = 0; s < profile->stack_count; s++) {
        const struct profile_stack *stack = &profile->stacks[s];

        if (stack->event != event)
            continue;
        summary->total += stack->totals.weight;
        functions[leaf_of(profile, stack)->function].self += stack->totals.weight;
        for (uint32_t l = 0; l < stack->depth; l++) {
            const struct profile_location *location = &profile->locations[stack->locations[l]];

            for (uint32_t f = 0; f < location->frame_count; f++) {
                const uint32_t function = location->frames[f].function;

                if (last_seen_in[function] != s + 1)
                    functions[function].total += stack->totals.weight;
                last_seen_in[function] = s + 1;
            }
        }
    }
    for (uint32_t i = 0; i < profile->function_count; i++) {
        functions[i].function = i;
        if (functions[i].total != 0)
            functions[summary->function_count++] = functions[i];
    }
    pmcsdk_sort(functions, summary->function_count, sizeof *functions, hottest_function_first);
    summary->functions = functions;
}

static void rank_lines(const struct profile *profile, uint32_t event, struct arena *arena,
                       struct summary *summary)
{
    struct table files = table_in(arena, 0), lines = table_in(arena, sizeof(struct hot_line));

    for (uint32_t s = 0; s < profile->stack_count; s++) {
        const struct profile_frame *leaf = leaf_of(profile, &profile->stacks[s]);

        if (profile->stacks[s].event != event || !has_line(leaf))
            continue;
        const struct table_entry *file =
            pmcsdk_table_intern(&files, leaf->file, strlen(leaf->file));
        const uint32_t key[] = {leaf->function, leaf->line, file != NULL ? file->index : 0};
        struct table_entry *entry = pmcsdk_table_intern(&lines, key, sizeof key);
        if (entry == NULL)
            return;
        struct hot_line *line = entry_value(entry);
        line->frame = *leaf;
        line->self += profile->stacks[s].totals.weight;
    }
    summary->lines = sorted_values(&lines, sizeof *summary->lines, hottest_line_first);
    summary->line_count = lines.count;
}

static struct hot_path path_of(const struct profile *profile, const struct profile_stack *stack)
{
    struct hot_path path = {.depth = 0};

    for (uint32_t l = 0; l < stack->depth && path.depth < PATH_FUNCTIONS; l++) {
        const struct profile_location *location = &profile->locations[stack->locations[l]];

        for (uint32_t f = 0; f < location->frame_count && path.depth < PATH_FUNCTIONS; f++)
            extend_path(&path, location->frames[f].function);
    }
    return path;
}

static void rank_paths(const struct profile *profile, uint32_t event, struct arena *arena,
                       struct summary *summary)
{
    struct table paths = table_in(arena, sizeof(struct hot_path));

    for (uint32_t s = 0; s < profile->stack_count; s++) {
        if (profile->stacks[s].event != event)
            continue;
        struct hot_path path = path_of(profile, &profile->stacks[s]);
        struct table_entry *entry =
            pmcsdk_table_intern(&paths, path.functions, path.depth * sizeof *path.functions);

        if (entry == NULL)
            return;
        struct hot_path *sum = entry_value(entry);
        path.weight = sum->weight + profile->stacks[s].totals.weight;
        *sum = path;
    }
    summary->paths = sorted_values(&paths, sizeof *summary->paths, hottest_path_first);
    summary->path_count = paths.count;
}

static int hottest_datum_first(const void *a, const void *b)
{
    const struct hot_datum *x = a, *y = b;

    if (x->weight != y->weight)
        return compare_u64(y->weight, x->weight);
    return x->module != y->module || x->variable == NULL ? compare_u64(x->module, y->module)
                                                         : strcmp(x->variable, y->variable);
}

static void heat_datum(struct table *sums, struct hot_datum datum,
                       const struct stack_totals *totals, uint32_t name)
{
    const uint32_t key[] = {datum.module, name};
    struct table_entry *entry = pmcsdk_table_intern(sums, key, sizeof key);
    struct hot_datum *sum = entry != NULL ? entry_value(entry) : &datum;

    *sum = (struct hot_datum){datum.variable, datum.module, sum->weight + totals->weight,
                              sum->samples + totals->samples, sum->latency + totals->latency};
}

static void rank_data(const struct profile *profile, uint32_t event, struct arena *arena,
                      struct summary *summary)
{
    struct table names = table_in(arena, 0), variables = table_in(arena, sizeof(struct hot_datum));
    struct table mappings = variables;

    for (const struct profile_stack *stack = profile->stacks;
         stack < profile->stacks + profile->stack_count; stack++) {
        if (stack->event != event || stack->datum == NO_INDEX)
            continue;
        const struct profile_datum *datum = &profile->data[stack->datum];
        const struct table_entry *name =
            datum->variable != NULL
                ? pmcsdk_table_intern(&names, datum->variable, strlen(datum->variable))
                : NULL;

        heat_datum(&mappings, (struct hot_datum){.module = datum->module}, &stack->totals, 0);
        if (name != NULL)
            heat_datum(&variables,
                       (struct hot_datum){.variable = datum->variable, .module = datum->module},
                       &stack->totals, name->index);
    }
    summary->variables = sorted_values(&variables, sizeof(struct hot_datum), hottest_datum_first);
    summary->variable_count = variables.count;
    summary->mappings = sorted_values(&mappings, sizeof(struct hot_datum), hottest_datum_first);
    summary->mapping_count = mappings.count;
}

static void heat_scopes(const struct profile *profile, uint32_t event, struct arena *arena,
                        struct summary *summary)
{
    struct table sums = table_in(arena, sizeof(uint64_t)); /* by scope and function */

    summary->scopes = ARENA_NEW(arena, struct scope_heat, profile->scope_count);
    if (summary->scopes == NULL)
        return;
    for (uint32_t i = 0; i < profile->scope_count; i++)
        summary->scopes[i].top_function = NO_INDEX;
    for (uint32_t s = 0; s < profile->stack_count; s++) {
        const struct profile_stack *stack = &profile->stacks[s];

        for (uint32_t scope = stack->scope; scope != NO_INDEX && stack->event == event;
             scope = profile->scopes[scope].parent) {
            const uint32_t key[] = {scope, leaf_of(profile, stack)->function};
            struct table_entry *entry = pmcsdk_table_intern(&sums, key, sizeof key);
            struct scope_heat *heat = &summary->scopes[scope];

            if (entry == NULL)
                return;
            uint64_t *sum = entry_value(entry);
            *sum += stack->totals.weight;
            heat->sampled += stack->totals.weight;
            if (*sum > heat->top_weight ||
                (*sum == heat->top_weight && key[1] < heat->top_function)) {
                heat->top_weight = *sum;
                heat->top_function = key[1];
            }
        }
    }
}

bool pmcsdk_summarize(const struct profile *profile, uint32_t event, struct arena *arena,
                      struct summary *summary)
{
    *summary = (struct summary){0};
    rank_functions(profile, event, arena, summary);
    rank_lines(profile, event, arena, summary);
    rank_paths(profile, event, arena, summary);
    rank_data(profile, event, arena, summary);
    heat_scopes(profile, event, arena, summary);
    return !arena->failed;
}

uint32_t pmcsdk_find_event(const struct profile *profile,
                           bool (*is_wanted)(const struct profile_event *event))
{
    for (uint32_t i = 0; i < profile->event_count; i++)
        if (is_wanted(&profile->events[i]))
            return i;
    return NO_INDEX;
}

uint32_t pmcsdk_event_measuring(const struct profile *profile, enum measure measure)
{
    for (uint32_t i = 0; i < profile->event_count; i++)
        if (profile->events[i].measure == measure)
            return i;
    return NO_INDEX;
}

static bool is_not_of_lock_waits(const struct profile_event *event)
{
    return !is_of_lock_waits(event);
}

uint32_t pmcsdk_time_event(const struct profile *profile)
{
    const uint32_t wall = pmcsdk_find_event(profile, is_elapsed_time);

    return wall != NO_INDEX ? wall : pmcsdk_find_event(profile, is_not_of_lock_waits);
}

/* A live thread may use no CPU in a window. One that has ended must have run, so there a time of 0
 * means that it was not measured. */
bool pmcsdk_thread_was_timed(const struct profile *profile, const struct profile_thread *thread)
{
    bool was_timed = profile->event_count != 0 && (thread->tid != 0 || thread->cpu_ns != 0);

    for (uint32_t i = 0; i < profile->event_count; i++)
        was_timed |= samples_in(&thread->counts[i]) != 0;
    return was_timed;
}

bool pmcsdk_threads_are_unfiltered(const struct profile *profile)
{
    for (uint32_t event = 0; event < profile->event_count && profile->filter != NULL; event++) {
        uint64_t samples = 0;

        for (uint32_t i = 0; i < profile->thread_count; i++)
            samples += samples_in(&profile->threads[i].counts[event]);
        if (samples > samples_in(&profile->events[event].counts))
            return true;
    }
    return false;
}

uint64_t pmcsdk_percentile_ns(const struct profile_scope *scope, unsigned percent)
{
    uint64_t calls = 0, seen = 0;

    for (uint32_t i = 0; i < scope->bucket_count; i++)
        calls += scope->buckets[i].calls;
    const uint64_t rank = calls / 100 * percent + (calls % 100 * percent + 99) / 100;
    for (uint32_t i = 0; i < scope->bucket_count && rank < calls; i++) {
        seen += scope->buckets[i].calls;
        if (seen >= rank)
            return min_u64(scope->buckets[i].ns, scope->max_ns);
    }
    return scope->max_ns; /* the slowest call is known exactly */
}

size_t pmcsdk_scope_lineage(const struct profile *profile, uint32_t scope,
                            uint32_t lineage[MAX_SCOPE_LINEAGE])
{
    size_t count = 0;

    for (uint32_t i = scope; i != NO_INDEX && count < MAX_SCOPE_LINEAGE;
         i = profile->scopes[i].parent)
        count++;
    for (size_t i = count; i > 0; scope = profile->scopes[scope].parent)
        lineage[--i] = scope;
    return count;
}

static void join_names(struct buffer *out, const struct profile *profile, uint32_t scope,
                       uint32_t outer, bool is_for_people)
{
    uint32_t lineage[MAX_SCOPE_LINEAGE];
    const size_t depth = pmcsdk_scope_lineage(profile, scope, lineage);
    const char *joint = "/";
    size_t first = 0;

    for (size_t i = 0; i + 1 < depth; i++)
        first = lineage[i] == outer ? i + 1 : first;
    for (size_t i = first; i < depth && is_for_people; i++)
        joint = strchr(profile->scopes[lineage[i]].name, '/') != NULL ? SCOPE_JOINT : joint;
    for (size_t i = first; i < depth; i++) {
        pmcsdk_buffer_text(out, i > first ? joint : "");
        pmcsdk_buffer_text(out, profile->scopes[lineage[i]].name);
    }
}

void pmcsdk_scope_path(struct buffer *out, const struct profile *profile, uint32_t scope)
{
    join_names(out, profile, scope, NO_INDEX, false);
}

void pmcsdk_scope_words(struct buffer *out, const struct profile *profile, uint32_t scope,
                        uint32_t outer)
{
    join_names(out, profile, scope, outer, true);
}
