#include "src/symbols/lookup.h"

#include <string.h>

bool pmcsdk_lookup_begin(struct lookup *lookup, struct symbol_job *job, struct table *texts)
{
    *lookup = (struct lookup){.job = job, .texts = texts};
    job->is_final = false;
    for (size_t i = 0; i < job->count; i++) {
        job->queries[i].function = (struct source_frame){0};
        job->queries[i].innermost = NULL;
    }
    lookup->progress = ARENA_NEW(&lookup->scratch, enum query_progress, job->count);
    return lookup->progress != NULL;
}

bool pmcsdk_lookup_has_memory(const struct lookup *lookup)
{
    return !lookup->scratch.failed && !lookup->texts->arena->failed;
}

void pmcsdk_lookup_end(struct lookup *lookup)
{
    pmcsdk_arena_clear(&lookup->scratch);
}

struct open_queries pmcsdk_lookup_open_queries(struct lookup *lookup, enum query_progress wanted)
{
    const struct symbol_job *job = lookup->job;
    struct open_queries open = {ARENA_NEW(&lookup->scratch, uint64_t, job->count),
                                ARENA_NEW(&lookup->scratch, size_t, job->count), 0};

    for (size_t i = 0; i < job->count && !lookup->scratch.failed; i++) {
        if (lookup->progress[i] < wanted) {
            open.addresses[open.count] = job->queries[i].address;
            open.indices[open.count++] = i;
        }
    }
    return open;
}

void pmcsdk_lookup_set_function(struct lookup *lookup, size_t index, const char *name)
{
    struct symbol_query *query = &lookup->job->queries[index];

    query->function = (struct source_frame){.name = pmcsdk_intern_text(lookup->texts, name)};
    query->innermost = &query->function;
    lookup->progress[index] = SYMBOLS_READ;
}

void pmcsdk_lookup_set_lines(struct lookup *lookup, size_t index, const struct source_frame *frames,
                             size_t depth)
{
    struct symbol_query *query = &lookup->job->queries[index];
    struct source_frame *inlined =
        depth > 1 ? ARENA_NEW(lookup->texts->arena, struct source_frame, depth - 1) : NULL;

    if (depth > 1 && inlined == NULL)
        return;
    if (depth != 0)
        query->function = (struct source_frame){
            .name = query->function.name != NULL ? query->function.name : frames[0].name,
            .file = frames[0].file,
            .line = frames[0].line,
            .home = frames[0].home};
    query->innermost = &query->function;
    for (size_t i = 1; i < depth; i++) {
        inlined[i - 1] = frames[i];
        inlined[i - 1].caller = query->innermost;
        query->innermost = &inlined[i - 1];
    }
    lookup->progress[index] = LINES_READ;
}

const char *pmcsdk_intern_text(struct table *texts, const char *text)
{
    const struct table_entry *entry =
        text != NULL ? pmcsdk_table_intern(texts, text, strlen(text)) : NULL;
    return entry != NULL ? entry_key(entry) : NULL;
}
