#include "src/profile/summary.h"

#include "src/base/table.h"

#include <stdlib.h>
#include <string.h>

static int hottest_function_first(const void *a, const void *b)
{
    const struct hot_function *x = a, *y = b;

    if (x->self_ns != y->self_ns)
        return compare_u64(y->self_ns, x->self_ns);
    return x->total_ns != y->total_ns ? compare_u64(y->total_ns, x->total_ns)
                                      : compare_u64(x->function, y->function);
}

static int hottest_line_first(const void *a, const void *b)
{
    const struct hot_line *x = a, *y = b;
    return x->self_ns != y->self_ns ? compare_u64(y->self_ns, x->self_ns)
                                    : compare_u64(x->frame.line, y->frame.line);
}

static int hottest_path_first(const void *a, const void *b)
{
    const struct hot_path *x = a, *y = b;
    return x->ns != y->ns ? compare_u64(y->ns, x->ns)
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
    qsort(values, table->count, size, order);
    return values;
}

static void rank_functions(const struct profile *profile, struct arena *arena,
                           struct summary *summary)
{
    struct hot_function *functions = ARENA_NEW(arena, struct hot_function, profile->function_count);
    uint32_t *last_seen_in = ARENA_NEW(arena, uint32_t, profile->function_count);

    if (functions == NULL || last_seen_in == NULL)
        return;
    for (uint32_t s = 0; s < profile->stack_count; s++) {
        const struct profile_stack *stack = &profile->stacks[s];

        summary->total_ns += stack->weight_ns;
        functions[leaf_of(profile, stack)->function].self_ns += stack->weight_ns;
        for (uint32_t l = 0; l < stack->depth; l++) {
            const struct profile_location *location = &profile->locations[stack->locations[l]];

            for (uint32_t f = 0; f < location->frame_count; f++) {
                const uint32_t function = location->frames[f].function;

                if (last_seen_in[function] != s + 1)
                    functions[function].total_ns += stack->weight_ns;
                last_seen_in[function] = s + 1;
            }
        }
    }
    for (uint32_t i = 0; i < profile->function_count; i++) {
        functions[i].function = i;
        if (functions[i].total_ns != 0)
            functions[summary->function_count++] = functions[i];
    }
    qsort(functions, summary->function_count, sizeof *functions, hottest_function_first);
    summary->functions = functions;
}

static void rank_lines(const struct profile *profile, struct arena *arena, struct summary *summary)
{
    struct table files = table_in(arena, 0), lines = table_in(arena, sizeof(struct hot_line));

    for (uint32_t s = 0; s < profile->stack_count; s++) {
        const struct profile_frame *leaf = leaf_of(profile, &profile->stacks[s]);

        if (leaf->file == NULL || leaf->line == 0)
            continue;
        const struct table_entry *file =
            pmcsdk_table_intern(&files, leaf->file, strlen(leaf->file));
        const uint32_t key[] = {leaf->function, leaf->line, file != NULL ? file->index : 0};
        struct table_entry *entry = pmcsdk_table_intern(&lines, key, sizeof key);
        if (entry == NULL)
            return;
        struct hot_line *line = entry_value(entry);
        line->frame = *leaf;
        line->self_ns += profile->stacks[s].weight_ns;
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
            if (path.depth == 0 || path.functions[path.depth - 1] != location->frames[f].function)
                path.functions[path.depth++] = location->frames[f].function;
    }
    return path;
}

static void rank_paths(const struct profile *profile, struct arena *arena, struct summary *summary)
{
    struct table paths = table_in(arena, sizeof(struct hot_path));

    for (uint32_t s = 0; s < profile->stack_count; s++) {
        struct hot_path path = path_of(profile, &profile->stacks[s]);
        struct table_entry *entry =
            pmcsdk_table_intern(&paths, path.functions, path.depth * sizeof *path.functions);

        if (entry == NULL)
            return;
        struct hot_path *sum = entry_value(entry);
        path.ns = sum->ns + profile->stacks[s].weight_ns;
        *sum = path;
    }
    summary->paths = sorted_values(&paths, sizeof *summary->paths, hottest_path_first);
    summary->path_count = paths.count;
}

static void heat_scopes(const struct profile *profile, struct arena *arena, struct summary *summary)
{
    struct table sums = table_in(arena, sizeof(uint64_t)); /* by scope and function */

    summary->scopes = ARENA_NEW(arena, struct scope_heat, profile->scope_count);
    if (summary->scopes == NULL)
        return;
    for (uint32_t i = 0; i < profile->scope_count; i++)
        summary->scopes[i].top_function = NO_INDEX;
    for (uint32_t s = 0; s < profile->stack_count; s++) {
        const struct profile_stack *stack = &profile->stacks[s];

        for (uint32_t scope = stack->scope; scope != NO_INDEX;
             scope = profile->scopes[scope].parent) {
            const uint32_t key[] = {scope, leaf_of(profile, stack)->function};
            struct table_entry *entry = pmcsdk_table_intern(&sums, key, sizeof key);
            struct scope_heat *heat = &summary->scopes[scope];

            if (entry == NULL)
                return;
            uint64_t *sum = entry_value(entry);
            *sum += stack->weight_ns;
            heat->sampled_ns += stack->weight_ns;
            if (*sum > heat->top_ns) {
                heat->top_ns = *sum;
                heat->top_function = key[1];
            }
        }
    }
}

bool pmcsdk_summarize(const struct profile *profile, struct arena *arena, struct summary *summary)
{
    *summary = (struct summary){0};
    rank_functions(profile, arena, summary);
    rank_lines(profile, arena, summary);
    rank_paths(profile, arena, summary);
    heat_scopes(profile, arena, summary);
    return !arena->failed;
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
