#include "src/analysis/readable.h"

#include "src/base/buffer.h"
#include "src/base/table.h"

#include <string.h>

/* The functions of one module that read the same. */
struct namesakes {
    const char *first_home;
    bool are_apart;
};

static struct table_entry *intern_name(struct table *table, uint32_t module, const char *name,
                                       struct buffer *key)
{
    key->size = 0;
    pmcsdk_buffer_add(key, &module, sizeof module);
    pmcsdk_buffer_text(key, name);
    table->arena->failed |= key->failed;
    return key->failed ? NULL : pmcsdk_table_intern(table, key->data, key->size);
}

/* Static functions of one name get the names of their files. */
static void tell_namesakes_apart(struct profile *profile, struct arena *arena, struct buffer *key)
{
    struct table groups = table_in(arena, sizeof(struct namesakes));
    struct namesakes **group_of = ARENA_NEW(arena, struct namesakes *, profile->function_count);

    for (uint32_t i = 0; i < profile->function_count && !arena->failed; i++) {
        const struct profile_function *function = &profile->functions[i];
        struct table_entry *entry =
            function->home != NULL ? intern_name(&groups, function->module, function->name, key)
                                   : NULL;
        struct namesakes *group = group_of[i] = entry != NULL ? entry_value(entry) : NULL;

        if (group != NULL && group->first_home == NULL)
            group->first_home = function->home;
        else if (group != NULL)
            group->are_apart |= strcmp(group->first_home, function->home) != 0;
    }
    for (uint32_t i = 0; i < profile->function_count && !arena->failed; i++) {
        struct profile_function *function = &profile->functions[i];

        if (group_of[i] == NULL || !group_of[i]->are_apart || function->home[0] == '\0')
            continue;
        key->size = 0;
        pmcsdk_buffer_printf(key, "%s [%s]", function->name, function->home);
        const char *name = pmcsdk_arena_text(arena, pmcsdk_buffer_string(key), key->size);

        if (name != NULL)
            function->name = function->linker_name = name;
    }
}

/* Such as the forms of a constructor, or of a generic function in Rust. */
static void merge_equals(struct profile *profile, struct arena *arena, struct buffer *key)
{
    struct table names = table_in(arena, 0);
    uint32_t *merged = ARENA_NEW(arena, uint32_t, profile->function_count);

    for (uint32_t i = 0; i < profile->function_count && !arena->failed; i++) {
        const struct table_entry *entry =
            intern_name(&names, profile->functions[i].module, profile->functions[i].name, key);

        merged[i] = entry != NULL ? entry->index : 0;
    }
    if (arena->failed)
        return;
    for (uint32_t i = 0, next = 0; i < profile->function_count; i++)
        if (merged[i] == next)
            profile->functions[next++] = profile->functions[i];
    profile->function_count = names.count;
    for (uint32_t i = 0; i < profile->location_count; i++)
        for (uint32_t frame = 0; frame < profile->locations[i].frame_count; frame++)
            profile->locations[i].frames[frame].function =
                merged[profile->locations[i].frames[frame].function];
}

void pmcsdk_make_names_readable(struct profile *profile, struct arena *arena)
{
    struct buffer key = {0};

    for (uint32_t i = 0; i < profile->function_count; i++)
        profile->functions[i].name = pmcsdk_demangle(profile->functions[i].linker_name, arena);
    tell_namesakes_apart(profile, arena, &key);
    merge_equals(profile, arena, &key);
    pmcsdk_buffer_free(&key);
    for (uint32_t i = 0; i < profile->datum_count; i++) {
        struct profile_datum *datum = &profile->data[i];

        if (datum->variable != NULL)
            datum->variable = pmcsdk_demangle(datum->variable, arena);
    }
}
