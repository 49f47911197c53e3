#include "src/symbols/name_cache.h"

#include <pthread.h>
#include <string.h>

struct answer_key {
    uint64_t module; /* differs between its code and its data */
    uint64_t address;
};

struct answer {
    uint64_t function_start;
    uint32_t innermost; /* an index into `frames` */
    enum query_progress progress;
};

/* Texts and frames are given by their indices plus 1, with 0 for none. Has no padding. */
struct cached_frame {
    uint32_t caller_1, name_1, file_1, line, home_1;
};

struct generation {
    struct arena arena;
    struct table texts;
    struct table frames;  /* struct cached_frame; addresses in one inlined call share its callers */
    struct table answers; /* struct answer_key -> struct answer */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct generation generations[2];
static struct generation *young, *old; /* NULL while it is closed */

/* ---- Generations ---- */

static void empty(struct generation *generation)
{
    pmcsdk_arena_clear(&generation->arena);
    generation->texts = generation->frames = table_in(&generation->arena, 0);
    generation->answers = table_in(&generation->arena, sizeof(struct answer));
}

static void start_empty(bool is_open)
{
    empty(&generations[0]);
    empty(&generations[1]);
    young = is_open ? &generations[0] : NULL;
    old = is_open ? &generations[1] : NULL;
}

static void age_if_full(void)
{
    struct generation *emptied = old;

    if (young->arena.mapped_bytes < NAME_CACHE_GENERATION_BYTES)
        return;
    empty(emptied);
    old = young;
    young = emptied;
}

void pmcsdk_name_cache_open(void)
{
    pthread_mutex_lock(&lock);
    if (young == NULL)
        start_empty(true);
    pthread_mutex_unlock(&lock);
}

void pmcsdk_name_cache_close(void)
{
    pthread_mutex_lock(&lock);
    start_empty(false);
    pthread_mutex_unlock(&lock);
}

void pmcsdk_name_cache_after_fork(void)
{
    if (pthread_mutex_trylock(&lock) == 0) {
        pthread_mutex_unlock(&lock);
        return;
    }
    /* An arena that was in the middle of a change cannot even be freed. */
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memset(generations, 0, sizeof generations);
    start_empty(young != NULL);
}

/* ---- Keys ---- */

/* Without its address. */
static struct answer_key key_for(const struct symbol_job *job)
{
    const struct module_info *module = job->module;
    const uint64_t facts[] = {hash_bytes(module->path, strlen(module->path)),
                              hash_bytes(module->build_id, strlen(module->build_id)),
                              module->fingerprint, job->search == FIND_VARIABLES};

    return (struct answer_key){.module = hash_bytes(facts, sizeof facts)};
}

static const struct answer *find(const struct generation *generation, const struct answer_key *key)
{
    struct table_entry *entry = pmcsdk_table_find(&generation->answers, key, sizeof *key);
    return entry != NULL ? entry_value(entry) : NULL;
}

/* ---- Recalling ---- */

static const char *text_of(const struct generation *generation, uint32_t text_1)
{
    return text_1 != 0 ? entry_key(generation->texts.entries[text_1 - 1]) : NULL;
}

static const struct cached_frame *frame_of(const struct generation *generation, uint32_t frame_1)
{
    return frame_1 != 0 ? entry_key(generation->frames.entries[frame_1 - 1]) : NULL;
}

static void recall_function(struct lookup *lookup, size_t index, const struct generation *from,
                            const struct cached_frame *frame)
{
    while (frame->caller_1 != 0)
        frame = frame_of(from, frame->caller_1);
    pmcsdk_lookup_set_function(lookup, index, text_of(from, frame->name_1));
}

static void recall_lines(struct lookup *lookup, size_t index, const struct generation *from,
                         const struct cached_frame *frame)
{
    struct source_frame frames[MAX_INLINE_DEPTH];
    size_t first = COUNT_OF(frames);

    for (; frame != NULL; frame = frame_of(from, frame->caller_1))
        frames[--first] = (struct source_frame){
            .name = pmcsdk_intern_text(lookup->texts, text_of(from, frame->name_1)),
            .file = pmcsdk_intern_text(lookup->texts, text_of(from, frame->file_1)),
            .line = frame->line,
            .home = pmcsdk_intern_text(lookup->texts, text_of(from, frame->home_1))};
    pmcsdk_lookup_set_lines(lookup, index, &frames[first], COUNT_OF(frames) - first);
}

static void recall(struct lookup *lookup, size_t index, const struct answer_key *key)
{
    const struct generation *from = find(young, key) != NULL ? young : old;
    const struct answer *answer = find(from, key);

    if (answer == NULL)
        return;
    if (answer->function_start != 0)
        lookup->job->queries[index].function_start = answer->function_start;
    if (answer->progress == LINES_READ && lookup->job->search == FIND_LINES)
        recall_lines(lookup, index, from, frame_of(from, answer->innermost + 1));
    else
        recall_function(lookup, index, from, frame_of(from, answer->innermost + 1));
}

void pmcsdk_name_cache_recall(struct lookup *lookup)
{
    struct answer_key key = key_for(lookup->job);

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < lookup->job->count && young != NULL; i++) {
        key.address = lookup->job->queries[i].address;
        recall(lookup, i, &key);
    }
    pthread_mutex_unlock(&lock);
}

/* ---- Keeping ---- */

static uint32_t index_1(const struct table_entry *entry)
{
    return entry != NULL ? entry->index + 1 : 0;
}

static uint32_t keep_text(const char *text)
{
    return text != NULL ? index_1(pmcsdk_table_intern(&young->texts, text, strlen(text))) : 0;
}

static uint32_t keep_frame(const struct source_frame *frame)
{
    if (frame == NULL)
        return 0;
    const struct cached_frame cached = {keep_frame(frame->caller), keep_text(frame->name),
                                        keep_text(frame->file), frame->line,
                                        keep_text(frame->home)};
    return index_1(pmcsdk_table_intern(&young->frames, &cached, sizeof cached));
}

/* A missing name is not kept: it is cheap to look for again, and its file may be back by then.
 * The kernel's list is slow to read, so its missing names are kept. */
static bool is_worth_keeping(const struct lookup *lookup, size_t index)
{
    return lookup->progress[index] == LINES_READ ||
           (lookup->progress[index] == SYMBOLS_READ &&
            (lookup->job->queries[index].function.name != NULL ||
             lookup->job->module->kind == MODULE_KERNEL));
}

static bool says_more(const struct answer_key *key, enum query_progress progress)
{
    const struct answer *in_young = find(young, key), *in_old = find(old, key);

    return in_young != NULL ? progress > in_young->progress
                            : in_old == NULL || progress >= in_old->progress;
}

static void keep(const struct answer_key *key, const struct symbol_query *query,
                 enum query_progress progress)
{
    age_if_full();
    young->arena.failed = false;

    const uint32_t innermost_1 = keep_frame(query->innermost);
    struct table_entry *entry =
        young->arena.failed ? NULL : pmcsdk_table_intern(&young->answers, key, sizeof *key);
    if (entry != NULL)
        *(struct answer *)entry_value(entry) =
            (struct answer){query->function_start, innermost_1 - 1, progress};
}

void pmcsdk_name_cache_keep(const struct lookup *lookup)
{
    struct answer_key key = key_for(lookup->job);

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < lookup->job->count && young != NULL; i++) {
        key.address = lookup->job->queries[i].address;
        if (is_worth_keeping(lookup, i) && says_more(&key, lookup->progress[i]))
            keep(&key, &lookup->job->queries[i], lookup->progress[i]);
    }
    pthread_mutex_unlock(&lock);
}
