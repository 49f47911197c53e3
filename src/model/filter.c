#include "src/model/filter.h"

#include "src/model/levels.h"
#include "src/model/slow_calls.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool pmcsdk_patterns_match(struct patterns patterns, const char *text)
{
    for (size_t i = 0; i < patterns.count; i++) {
        const char *pattern = patterns.texts[i];

        /* Without a wildcard, "[other]" is a name and not a set of letters. */
        if (strcmp(pattern, text) == 0 ||
            (strpbrk(pattern, "*?") != NULL && fnmatch(pattern, text, 0) == 0))
            return true;
    }
    return patterns.count == 0;
}

static bool has_label(const char *pattern, const struct label_list *list)
{
    for (const struct label *label = list->labels; label < list->labels + list->count; label++) {
        const size_t length = strlen(label->key);

        if (strncmp(pattern, label->key, length) != 0)
            continue;
        const char *value = pattern + length + 1;
        if (pattern[length] == '\0' ||
            (pattern[length] == '=' &&
             pmcsdk_patterns_match((struct patterns){&value, 1}, label->value)))
            return true;
    }
    return false;
}

bool pmcsdk_patterns_match_labels(struct patterns patterns, const struct label_list *list)
{
    for (size_t i = 0; i < patterns.count; i++) {
        const size_t length = strcspn(patterns.texts[i], "=");
        bool is_met = false;

        for (const char *const *each = patterns.texts; each < patterns.texts + patterns.count;
             each++)
            is_met |= strcspn(*each, "=") == length &&
                      strncmp(*each, patterns.texts[i], length) == 0 && has_label(*each, list);
        if (!is_met)
            return false;
    }
    return true;
}

/* 0 if it is no number. */
static uint64_t id_in(const char *text)
{
    return text[strspn(text, "0123456789")] == '\0' ? strtoull(text, NULL, 10) : 0;
}

bool pmcsdk_patterns_have_id(struct patterns patterns, uint64_t id)
{
    for (size_t i = 0; i < patterns.count && id != 0; i++)
        if (id_in(patterns.texts[i]) == id)
            return true;
    return false;
}

bool pmcsdk_patterns_have_ids(struct patterns patterns)
{
    for (size_t i = 0; i < patterns.count; i++)
        if (id_in(patterns.texts[i]) != 0)
            return true;
    return false;
}

/* ---- Scopes and threads ---- */

/* Tries the scope's name, and then ever longer ends of its path. */
static bool path_matches(struct patterns patterns, const struct epoch *epoch, uint32_t scope,
                         struct buffer *path)
{
    for (path->size = 0; scope != NO_INDEX; scope = parent_at(epoch, scope)) {
        const char *name = scope_name_at(epoch, scope);
        const size_t tail = path->size, length = strlen(name);

        if (pmcsdk_buffer_extend(path, length + 1) == NULL)
            return false;
        memmove(path->data + length + 1, path->data, tail);
        memcpy(path->data, name, length);
        path->data[length] = tail != 0 ? '/' : '\0';
        if (pmcsdk_patterns_match(patterns, path->data))
            return true;
    }
    return false;
}

bool pmcsdk_filter_keeps_scope(const struct filter *filter, const struct epoch *epoch,
                               uint32_t scope, struct buffer *scratch)
{
    for (; filter->scopes.count != 0 && scope != NO_INDEX; scope = parent_at(epoch, scope))
        if (path_matches(filter->scopes, epoch, scope, scratch))
            return true;
    return filter->scopes.count == 0;
}

static void filter_scopes(const struct filter *filter, struct epoch *epoch, bool *stays,
                          struct buffer *scratch)
{
    struct call_cursor at = {0, 0};
    struct level_cursor level = {0, 0};

    for (const struct level_row *row; (row = next_level_row(epoch, &level)) != NULL;)
        if (stack_at(epoch, (uint32_t)row->stack)->scope != NO_INDEX)
            stays[stack_at(epoch, (uint32_t)row->stack)->scope] = true;
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (stack_at(epoch, i)->scope != NO_INDEX && totals_at(epoch, i)->weight != 0)
            stays[stack_at(epoch, i)->scope] = true;
    for (const struct slow_record *call; (call = next_slow_call(epoch, &at)) != NULL;)
        stays[call->scope] = true;
    for (uint32_t i = epoch->scopes.count; i-- > 0;) {
        stays[i] |= scope_has_data(scope_at(epoch, i)) &&
                    pmcsdk_filter_keeps_scope(filter, epoch, i, scratch);
        if (!stays[i])
            memset(scope_at(epoch, i), 0, sizeof(struct scope_row));
        else if (parent_at(epoch, i) != NO_INDEX)
            stays[parent_at(epoch, i)] = true;
    }
}

/* A process's CPU time is then that of the threads that stay. */
static void filter_threads(const struct filter *filter, struct epoch *epoch)
{
    struct thread_sums thread;

    for (uint32_t i = 0; i < epoch->threads.count; i++) {
        if (!pmcsdk_epoch_thread_at(epoch, i, &thread))
            continue;
        if (filter_keeps_thread(filter, process_name_at(epoch, thread.name),
                                text_at(epoch, thread.name), thread.tid))
            ROW_AT(epoch->processes, struct process, thread.process)->sums.cpu_ns += thread.cpu_ns;
        else
            pmcsdk_epoch_drop_thread(epoch, i);
    }
}

bool pmcsdk_filter_totals(const struct filter *filter, struct epoch *epoch)
{
    struct buffer scratch = {0};
    bool *stays =
        ARENA_NEW(&epoch->arena, bool, filter->scopes.count != 0 ? epoch->scopes.count : 0);

    if (filter_chooses_threads(filter))
        filter_threads(filter, epoch);
    if (filter->scopes.count != 0 && stays != NULL)
        filter_scopes(filter, epoch, stays, &scratch);
    epoch->arena.failed |= scratch.failed;
    pmcsdk_buffer_free(&scratch);
    return !epoch->arena.failed;
}
