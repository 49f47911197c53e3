#include "src/symbols/naming.h"

#include "src/base/sort.h"

struct numbered_place {
    struct place place;
    uint32_t index;
};

static bool are_of_one_job(const struct place *x, const struct place *y)
{
    return x->module == y->module && x->is_data == y->is_data;
}

static int by_job_and_address(const void *a, const void *b)
{
    const struct place *x = a, *y = b;

    return are_of_one_job(x, y)
               ? compare_u64(x->address, y->address)
               : compare_u64(2ULL * x->module + x->is_data, 2ULL * y->module + y->is_data);
}

static void make_jobs(struct naming *naming, const struct epoch *epoch, enum symbol_search search,
                      const struct numbered_place *sorted, size_t count)
{
    struct symbol_query *queries = ARENA_NEW(&naming->arena, struct symbol_query, count);

    naming->locations = ARENA_NEW(&naming->arena, uint32_t, count);
    naming->jobs = ARENA_NEW(&naming->arena, struct symbol_job, 2 * (size_t)epoch->modules.count);
    for (size_t i = 0; i < count && !naming->arena.failed; i++) {
        const struct place *place = &sorted[i].place;

        if (i == 0 || !are_of_one_job(place, &sorted[i - 1].place))
            naming->jobs[naming->job_count++] = (struct symbol_job){
                .module = ROW_AT(epoch->modules, struct module_info, place->module),
                .search = place->is_data ? FIND_VARIABLES : search,
                .queries = &queries[i]};
        naming->jobs[naming->job_count - 1].count++;
        naming->locations[i] = sorted[i].index;
        queries[i].address = place->address;
        queries[i].function_start =
            ROW_AT(epoch->locations, struct place_name, sorted[i].index)->function_start;
    }
}

void pmcsdk_naming_begin(struct naming *naming, const struct epoch *epoch,
                         enum symbol_search search,
                         bool (*is_wanting)(const struct place_name *name))
{
    *naming = (struct naming){.job_count = 0};
    struct numbered_place *sorted =
        ARENA_NEW(&naming->arena, struct numbered_place, epoch->locations.count);
    size_t count = 0;

    if (sorted == NULL)
        return;
    for (uint32_t i = 0; i < epoch->locations.count; i++) {
        const struct place *place = KEY_AT(epoch->locations, struct place, i);

        if (place->module != NO_INDEX && is_wanting(ROW_AT(epoch->locations, struct place_name, i)))
            sorted[count++] = (struct numbered_place){*place, i};
    }
    pmcsdk_sort(sorted, count, sizeof *sorted, by_job_and_address);
    make_jobs(naming, epoch, search, sorted, count);
}

void pmcsdk_naming_finish(struct naming *naming, struct epoch *epoch)
{
    const uint32_t *location = naming->locations;

    epoch->arena.failed |= naming->arena.failed;
    for (size_t job = 0; job < naming->job_count; job++) {
        const struct symbol_job *done = &naming->jobs[job];

        for (const struct symbol_query *query = done->queries; query < done->queries + done->count;
             query++)
            pmcsdk_epoch_name(
                epoch, *location++,
                &(struct place_name){query->innermost, query->function_start, done->is_final});
    }
    pmcsdk_arena_clear(&naming->arena);
}
