#include "src/sinks/letter_reading.h"

#include "src/kern_iface/sys.h"
#include "src/log/replay.h"
#include "src/modules/address_map.h"

#include <string.h>

struct module_search {
    const struct epoch *epoch;
    uint64_t *ids; /* by module; 0 unless this process has it */
};

static void find_modules(void *argument)
{
    const struct module_search *search = argument;

    for (uint32_t i = 0; i < search->epoch->modules.count; i++) {
        const struct placement *placement =
            pmcsdk_address_map_of(ROW_AT(search->epoch->modules, struct module_info, i));

        search->ids[i] = placement != NULL ? placement->module : 0;
    }
}

/* One of ours gets our own description. Any other becomes a mere mapping, which is never opened. */
static void vet_modules(struct epoch *epoch, struct arena *scratch)
{
    struct module_search search = {epoch, ARENA_NEW(scratch, uint64_t, epoch->modules.count)};
    struct module_description *own = ARENA_NEW(scratch, struct module_description, 1);

    if (scratch->failed)
        return;
    pmcsdk_address_map_pinned(find_modules, &search);
    for (uint32_t i = 0; i < epoch->modules.count; i++) {
        struct module_info *module = ROW_AT(epoch->modules, struct module_info, i);

        module->kind = MODULE_MAPPING;
        if (search.ids[i] != 0 && pmcsdk_module_describe(search.ids[i], own)) {
            *module = own->info;
            module->path = pmcsdk_epoch_kept_text(epoch, own->info.path);
            module->build_id = pmcsdk_epoch_kept_text(epoch, own->info.build_id);
        }
    }
    for (uint32_t i = 0; i < epoch->locations.count; i++) {
        const uint32_t module = KEY_AT(epoch->locations, struct place, i)->module;

        if (module == NO_INDEX || search.ids[module] != 0)
            *ROW_AT(epoch->locations, struct place_name, i) = (struct place_name){NULL, 0, false};
    }
}

static void vet_times(struct process *process, uint64_t since_unix_ns)
{
    process->end_unix_ns =
        max_u64(min_u64(process->end_unix_ns, sys_clock_ns(CLOCK_REALTIME)), since_unix_ns);
    process->start_unix_ns =
        min_u64(max_u64(process->start_unix_ns, since_unix_ns), process->end_unix_ns);
    process->count = 1;
}

struct epoch *pmcsdk_letter_read(const struct buffer *letter, uint64_t since_unix_ns,
                                 struct envelope *envelope)
{
    if (letter->failed || letter->size < sizeof *envelope)
        return NULL;
    const uint8_t *bytes = (const uint8_t *)letter->data;
    struct log_reader reader = {.at = bytes + sizeof *envelope, .end = bytes + letter->size};
    struct replay replay = {.epoch = pmcsdk_epoch_new()};
    struct epoch *epoch = replay.epoch;
    struct arena scratch = {0};

    if (epoch == NULL)
        return NULL;
    const struct replay_outcome outcome = pmcsdk_replay(&replay, &reader);
    bool is_sound = outcome.flaw == STEP_FINISHED && outcome.logs == 1 && outcome.unclosed == 0 &&
                    epoch->processes.count == 1;

    memcpy(envelope, bytes, sizeof *envelope);
    for (uint32_t i = 0; i < epoch->event_count; i++)
        epoch->events[i].is_borrowed = (envelope->borrowed_events >> i & 1) != 0;
    if (is_sound) {
        vet_modules(epoch, &scratch);
        vet_times(ROW_AT(epoch->processes, struct process, 0), since_unix_ns);
    }
    is_sound &= !scratch.failed && !epoch->arena.failed;
    pmcsdk_arena_clear(&scratch);
    pmcsdk_log_reader_free(&reader);
    if (!is_sound)
        pmcsdk_epoch_free(epoch);
    return is_sound ? epoch : NULL;
}
