#include "src/profile/naming.h"

#include "src/base/buffer.h"
#include "src/base/table.h"
#include "src/modules/elf_file.h"
#include "src/modules/symbolize.h"

#include <stdlib.h>
#include <string.h>

struct numbered {
    struct location location;
    uint32_t index;
};

struct namer {
    struct profile *profile;
    struct arena *arena;
    struct table functions; /* a module's index, then a name -> struct profile_function */
    struct buffer key;
};

static int by_module_and_address(const void *a, const void *b)
{
    const struct location *x = a, *y = b;
    return x->module != y->module ? compare_u64(x->module, y->module)
                                  : compare_u64(x->address, y->address);
}

/* Without a name, the function is called after its module and `start`. */
static uint32_t function_index(struct namer *namer, uint32_t module, const char *name,
                               uint64_t start)
{
    namer->key.size = 0;
    pmcsdk_buffer_add(&namer->key, &module, sizeof module);
    if (name != NULL)
        pmcsdk_buffer_text(&namer->key, name);
    else
        pmcsdk_buffer_printf(&namer->key, "%s+0x%llx",
                             base_name(namer->profile->modules[module].path),
                             (unsigned long long)start);
    namer->arena->failed |= namer->key.failed;

    struct table_entry *entry =
        namer->key.failed
            ? NULL
            : pmcsdk_table_intern(&namer->functions, namer->key.data, namer->key.size);
    if (entry == NULL)
        return 0;
    const char *kept = (const char *)entry_key(entry) + sizeof module;
    *(struct profile_function *)entry_value(entry) =
        (struct profile_function){kept, kept, module, name != NULL && module != NO_INDEX};
    return entry->index;
}

static void name_location(struct namer *namer, struct profile_location *location, uint32_t module,
                          const struct symbol_query *query)
{
    const uint64_t start = query->function_start != 0 ? query->function_start : query->address;
    size_t count = 0;

    for (const struct source_frame *frame = query->innermost; frame != NULL; frame = frame->caller)
        count++;
    *location = (struct profile_location){query->address, module, 0,
                                          ARENA_NEW(namer->arena, struct profile_frame, count)};
    for (const struct source_frame *frame = query->innermost;
         frame != NULL && location->frames != NULL; frame = frame->caller)
        location->frames[location->frame_count++] = (struct profile_frame){
            function_index(namer, module, frame->name, start), frame->line, frame->file};
}

static void name_mark(struct namer *namer, const struct numbered *mark)
{
    static const char *const names[] = {[MARK_UNKNOWN] = "[unknown]",
                                        [MARK_OTHER] = "[other]",
                                        [MARK_UNSAMPLED] = "[unsampled]",
                                        [MARK_TRUNCATED] = "[truncated]"};
    struct symbol_query query = {.address = mark->location.address,
                                 .function = {.name = names[mark->location.address]},
                                 .innermost = &query.function};

    name_location(namer, &namer->profile->locations[mark->index], NO_INDEX, &query);
}

static void describe_module(struct namer *namer, uint32_t index, const struct module *module)
{
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];

    pmcsdk_build_id_text(module, build_id);
    namer->profile->modules[index] = (struct profile_module){
        .path = module->path,
        .build_id = pmcsdk_arena_text(namer->arena, build_id, strlen(build_id)),
        .bias = module->first_bias,
        .code_start = module->code_start,
        .code_end = module->code_end,
        .code_file_offset = module->code_file_offset,
        .all_named = true,
    };
}

static void name_module(struct namer *namer, const struct numbered *members, size_t count)
{
    struct profile *profile = namer->profile;
    const struct module *module = pmcsdk_module_by_id(members->location.module);
    struct symbol_query *queries = ARENA_NEW(namer->arena, struct symbol_query, count);
    const uint32_t index = module->is_executable ? 0 : profile->module_count++;
    struct profile_module *described = &profile->modules[index];

    describe_module(namer, index, module);
    if (queries == NULL)
        return;
    for (size_t i = 0; i < count; i++)
        queries[i].address = members[i].location.address;
    pmcsdk_symbolize(module, queries, count, namer->arena);
    for (size_t i = 0; i < count; i++) {
        name_location(namer, &profile->locations[members[i].index], index, &queries[i]);
        described->all_named &= queries[i].function.name != NULL;
        described->has_lines |= queries[i].innermost->file != NULL;
    }
}

static void describe_executable(struct namer *namer)
{
    struct profile *profile = namer->profile;
    const struct module *module;

    profile->modules[0] = (struct profile_module){.path = "[unknown]", .build_id = ""};
    for (uint64_t id = 1; (module = pmcsdk_module_by_id(id)) != NULL; id++)
        if (module->is_executable)
            describe_module(namer, 0, module);
    profile->module_count = 1;
    profile->program = profile->modules[0].path;
}

void pmcsdk_name_locations(struct profile *profile, const struct location *locations,
                           struct arena *arena)
{
    const uint32_t count = profile->location_count;
    struct namer namer = {profile, arena, table_in(arena, sizeof(struct profile_function)), {0}};
    struct numbered *sorted = ARENA_NEW(arena, struct numbered, count);

    profile->locations = ARENA_NEW(arena, struct profile_location, count);
    profile->modules = ARENA_NEW(arena, struct profile_module, (size_t)count + 1);
    if (arena->failed)
        return;
    describe_executable(&namer);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct numbered){locations[i], i};
    qsort(sorted, count, sizeof *sorted, by_module_and_address);

    for (uint32_t first = 0, end = 1; first < count; first = end++) {
        const uint64_t module = sorted[first].location.module;

        while (module != 0 && end < count && sorted[end].location.module == module)
            end++;
        if (module != 0)
            name_module(&namer, &sorted[first], end - first);
        else
            name_mark(&namer, &sorted[first]);
    }
    pmcsdk_buffer_free(&namer.key);

    profile->functions = ARENA_NEW(arena, struct profile_function, namer.functions.count);
    for (uint32_t i = 0; i < namer.functions.count && profile->functions != NULL; i++)
        profile->functions[profile->function_count++] =
            *(struct profile_function *)entry_value(namer.functions.entries[i]);
}
