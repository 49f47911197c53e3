#include "src/profile/naming.h"

#include "src/modules/kernel_names.h"
#include "src/modules/mappings.h"
#include "src/profile/store.h"

#include <stdlib.h>

struct numbered {
    struct location location;
    uint32_t index;
};

static int by_module_and_address(const void *a, const void *b)
{
    const struct location *x = a, *y = b;
    return x->module != y->module ? compare_u64(x->module, y->module)
                                  : compare_u64(x->address, y->address);
}

void pmcsdk_name_locations(struct naming *naming, struct arena *arena)
{
    const uint32_t count = naming->count;
    struct numbered *sorted = ARENA_NEW(arena, struct numbered, count);
    struct symbol_query *queries = ARENA_NEW(arena, struct symbol_query, count);

    naming->answers = ARENA_NEW(arena, const struct symbol_query *, count);
    if (arena->failed)
        return;
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct numbered){naming->locations[i], i};
    qsort(sorted, count, sizeof *sorted, by_module_and_address);

    for (uint32_t first = 0, end = 0; first < count; first = end) {
        const uint64_t module = sorted[first].location.module, id = module & ~OF_DATA;
        const bool has_names = id != 0 && id < FIRST_MAPPING;

        for (; end < count && sorted[end].location.module == module; end++) {
            queries[end].address = sorted[end].location.address;
            naming->answers[sorted[end].index] = has_names ? &queries[end] : NULL;
        }
        if (id == KERNEL_MODULE)
            pmcsdk_symbolize_kernel(&queries[first], end - first, arena);
        else if (has_names)
            pmcsdk_symbolize(pmcsdk_module_by_id(id),
                             id != module         ? FIND_VARIABLES
                             : naming->with_lines ? FIND_LINES
                                                  : FIND_FUNCTIONS,
                             &queries[first], end - first, arena);
    }
}

struct profile_module pmcsdk_describe_module(uint64_t id, struct build_id *build_id)
{
    if (id == KERNEL_MODULE)
        return (struct profile_module){.path = "[kernel]",
                                       .build_id = "",
                                       .kind = MODULE_KERNEL,
                                       .fingerprint = pmcsdk_kernel_fingerprint()};
    if (id >= FIRST_MAPPING)
        return (struct profile_module){.path = pmcsdk_mapping_name((uint32_t)(id - FIRST_MAPPING)),
                                       .build_id = "",
                                       .kind = MODULE_MAPPING};

    const struct module *module = pmcsdk_module_by_id(id);
    *build_id = pmcsdk_module_build_id(module);
    return (struct profile_module){
        .path = module->path,
        .build_id = build_id->text,
        .bias = module->first_bias,
        .code_start = module->code_start,
        .code_end = module->code_end,
        .code_file_offset = module->code_file_offset,
        .kind = module->is_executable ? MODULE_EXECUTABLE : MODULE_LIBRARY,
        .fingerprint = module->identity.headers_hash ^ module->identity.file_hash,
    };
}

uint64_t pmcsdk_executable_id(void)
{
    const struct module *module;

    for (uint64_t id = 1; (module = pmcsdk_module_by_id(id)) != NULL; id++)
        if (module->is_executable)
            return id;
    return 0;
}
