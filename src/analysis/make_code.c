/* The modules, functions, locations and data of a profile. */
#include "src/analysis/make_parts.h"
#include "src/base/sort.h"

#include <string.h>

struct code_maker {
    const struct epoch *epoch;
    struct arena *arena;
    struct profile *profile;
    uint32_t *modules_1;    /* for each of the epoch's, its index in the profile plus one */
    struct table functions; /* a module's index, a name and a home -> struct profile_function */
    struct buffer key;
};

struct used_place {
    const char *path; /* of its module */
    struct table_entry *entry;
};

static int by_module_and_address(const void *a, const void *b)
{
    const struct used_place *x = a, *y = b;
    const struct place *p = entry_key(x->entry), *q = entry_key(y->entry);

    if (p->module == q->module)
        return compare_u64(p->address, q->address);
    return x->path != y->path ? strcmp(x->path, y->path) : compare_u64(p->module, q->module);
}

static uint32_t module_index(const struct code_maker *maker, uint32_t module)
{
    struct profile *profile = maker->profile;

    if (module == NO_INDEX)
        return NO_INDEX;
    if (maker->modules_1[module] == 0) {
        profile->modules[profile->module_count] = (struct profile_module){
            *ROW_AT(maker->epoch->modules, struct module_info, module), true, false, false};
        maker->modules_1[module] = ++profile->module_count;
    }
    return maker->modules_1[module] - 1;
}

/* Without a name, the function is called after its module and `start`. */
static uint32_t function_index(struct code_maker *maker, uint32_t module,
                               const struct source_frame *frame, uint64_t start)
{
    const char *name = frame->name;
    const char *home = frame->home != NULL ? frame->home : frame->file != NULL ? "" : NULL;
    struct buffer *key = &maker->key;

    key->size = 0;
    pmcsdk_buffer_add(key, &module, sizeof module);
    if (name != NULL)
        pmcsdk_buffer_text(key, name);
    else if (is_generated(&maker->profile->modules[module].file))
        pmcsdk_buffer_text(key, "[unknown]");
    else
        pmcsdk_buffer_printf(key, "%s+0x%llx", base_name(maker->profile->modules[module].file.path),
                             (unsigned long long)start);
    if (home != NULL)
        pmcsdk_buffer_printf(key, "%c%s", 0, home);
    maker->arena->failed |= key->failed;

    struct table_entry *entry =
        key->failed ? NULL : pmcsdk_table_intern(&maker->functions, key->data, key->size);
    if (entry == NULL)
        return 0;
    const char *kept = (const char *)entry_key(entry) + sizeof module;
    *(struct profile_function *)entry_value(entry) = (struct profile_function){
        kept, kept, module, name != NULL && module != NO_INDEX, name == NULL ? start : 0, home};
    return entry->index;
}

static struct profile_location location_of(struct code_maker *maker, const struct place *place,
                                           const struct place_name *name)
{
    static const struct source_frame nameless, pseudo_frames[] = {
                                                   [FRAME_UNKNOWN] = {.name = "[unknown]"},
                                                   [FRAME_OTHER] = {.name = "[other]"},
                                                   [FRAME_UNSAMPLED] = {.name = "[unsampled]"},
                                                   [FRAME_TRUNCATED] = {.name = "[truncated]"},
                                                   [FRAME_RUNNABLE] = {.name = "[runnable]"},
                                                   [FRAME_WAITING] = {.name = "[waiting]"},
                                                   [FRAME_SUSPENDED] = {.name = "[suspended]"},
                                                   [FRAME_RUNNING] = {.name = "[running]"},
                                                   [FRAME_NO_HOLDER] = {.name = "[unknown holder]"},
                                               };
    const struct source_frame *innermost = name->innermost != NULL ? name->innermost : &nameless;
    const uint64_t start = name->function_start != 0 ? name->function_start : place->address;
    struct profile_location location = {place->address, module_index(maker, place->module), 0,
                                        NULL};
    size_t count = 0;

    if (place->module == NO_INDEX)
        innermost = &pseudo_frames[place->address];
    for (const struct source_frame *frame = innermost; frame != NULL; frame = frame->caller)
        count++;
    location.frames = ARENA_NEW(maker->arena, struct profile_frame, count);
    for (const struct source_frame *frame = innermost; frame != NULL && location.frames != NULL;
         frame = frame->caller) {
        location.frames[location.frame_count++] = (struct profile_frame){
            function_index(maker, location.module, frame, start), frame->line, frame->file};
        if (location.module != NO_INDEX) {
            maker->profile->modules[location.module].all_named &= frame->name != NULL;
            maker->profile->modules[location.module].has_lines |= frame->file != NULL;
            maker->profile->modules[location.module].was_read |= name->is_final;
        }
    }
    return location;
}

static uint32_t add_place(struct code_maker *maker, struct table_entry *entry)
{
    const struct place *place = entry_key(entry);
    const struct place_name *name = entry_value(entry);
    struct profile *profile = maker->profile;

    if (!place->is_data) {
        profile->locations[profile->location_count] = location_of(maker, place, name);
        return profile->location_count++;
    }
    profile->data[profile->datum_count] =
        (struct profile_datum){place->address, module_index(maker, place->module),
                               name->innermost != NULL ? name->innermost->name : NULL};
    return profile->datum_count++;
}

void pmcsdk_make_code(const struct making *making, uint32_t executable)
{
    const struct epoch *epoch = making->epoch;
    struct arena *arena = making->arena;
    struct profile *profile = making->profile;
    uint32_t *indices = making->locations;
    struct code_maker maker = {epoch,
                               arena,
                               profile,
                               ARENA_NEW(arena, uint32_t, epoch->modules.count),
                               table_in(arena, sizeof(struct profile_function)),
                               {0}};
    struct used_place *used = ARENA_NEW(arena, struct used_place, epoch->locations.count);
    size_t count = 0, data = 0;

    for (uint32_t i = 0; i < epoch->locations.count && used != NULL; i++) {
        const struct place *place = entry_key(epoch->locations.entries[i]);

        if (indices[i] == 0)
            continue;
        used[count++] = (struct used_place){
            place->module != NO_INDEX
                ? ROW_AT(epoch->modules, struct module_info, place->module)->path
                : "",
            epoch->locations.entries[i]};
        data += place->is_data;
    }
    profile->modules = ARENA_NEW(arena, struct profile_module, (size_t)epoch->modules.count + 1);
    profile->locations = ARENA_NEW(arena, struct profile_location, count - data);
    profile->data = ARENA_NEW(arena, struct profile_datum, data);
    if (arena->failed || used == NULL)
        return;

    if (module_index(&maker, executable) == NO_INDEX)
        profile->modules[profile->module_count++] =
            (struct profile_module){.file = {.path = profile->program, .build_id = ""}};
    pmcsdk_sort(used, count, sizeof *used, by_module_and_address);
    for (size_t i = 0; i < count; i++)
        indices[used[i].entry->index] = add_place(&maker, used[i].entry);
    pmcsdk_buffer_free(&maker.key);

    profile->functions = ARENA_NEW(arena, struct profile_function, maker.functions.count);
    for (uint32_t i = 0; i < maker.functions.count && profile->functions != NULL; i++)
        profile->functions[profile->function_count++] =
            *(struct profile_function *)entry_value(maker.functions.entries[i]);
}
