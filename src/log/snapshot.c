#include "src/log/snapshot.h"

#include "src/log/replay.h"

void pmcsdk_snapshot_take(const struct collection *collection, void *snapshot)
{
    struct snapshot *self = snapshot;

    pmcsdk_journal_write(&self->journal, collection,
                         self->with_moments ? JOURNAL_ONCE : JOURNAL_ONCE_TOTALS, &self->records);
}

static void read_back(const struct snapshot *snapshot, struct profile *profile, struct arena *arena)
{
    const uint8_t *records = (const uint8_t *)snapshot->records.data;
    struct log_reader reader = {.at = records, .end = records + snapshot->records.size};
    struct builder builder;
    struct moment_list moments = {.builder = &builder};
    const struct replay replay = {
        .builder = &builder, .on_moment = pmcsdk_moment_list_add, .argument = &moments};

    pmcsdk_builder_init(&builder, arena);
    arena->failed |= pmcsdk_replay(&replay, &reader).flaw != STEP_FINISHED;
    pmcsdk_log_reader_free(&reader);
    pmcsdk_builder_finish(&builder, profile);
    pmcsdk_moment_list_finish(&moments, profile);
}

void pmcsdk_snapshot_finish(struct snapshot *snapshot, struct profile *profile, struct arena *arena)
{
    arena->failed |= snapshot->records.failed || snapshot->records.size == 0;
    snapshot->naming = pmcsdk_journal_unnamed(&snapshot->journal, true, arena);
    pmcsdk_name_locations(&snapshot->naming, arena);
    if (!arena->failed)
        pmcsdk_journal_write_names(&snapshot->journal, &snapshot->naming, &snapshot->records);
    pmcsdk_journal_free(&snapshot->journal);
    arena->failed |= snapshot->records.failed;
    if (!arena->failed)
        read_back(snapshot, profile, arena);
    pmcsdk_buffer_free(&snapshot->records);
}
