#include "src/log/snapshot.h"

#include "src/log/replay.h"

#include <string.h>

/* ---- Windows ---- */

void pmcsdk_baseline_take(const struct collection *collection, void *baseline)
{
    const struct store *store = &collection->collected->store;
    struct baseline *self = baseline;
    struct mark passed;

    self->generation = collection->collected->generation;
    self->times = collection->times;
    self->next_sample = store->sample_count;
    while (pmcsdk_marks_next(&self->marks, collection->times.ticks, &passed))
        continue;
    self->totals = pmcsdk_totals_in(&self->arena, &self->arena);
    pmcsdk_totals_add(&self->totals, &collection->all);

    self->stack_count = store->last != NULL ? store->last->number + 1 : 0;
    self->stacks = ARENA_NEW(&self->arena, struct stack_totals, self->stack_count);
    for (const struct stored_stack *stack = store->first; stack != NULL && self->stacks != NULL;
         stack = stack->next)
        self->stacks[stack->number] = stack->totals;
}

void pmcsdk_baseline_free(struct baseline *baseline)
{
    pmcsdk_arena_clear(&baseline->arena);
    memset(baseline, 0, sizeof *baseline);
}

/* A journal writes what is new, so this one is told that it has written all up to the baseline. */
static void skip_to_baseline(struct snapshot *snapshot, const struct collection *collection)
{
    const struct baseline *since = snapshot->since;
    struct journal *journal = &snapshot->journal;

    pmcsdk_journal_define(journal, collection->collected, true, &snapshot->records);
    if (since->generation == 0 || snapshot->records.failed)
        return;
    if (since->generation != snapshot->generation) {
        LOG_WRITE(&snapshot->records, LOG_WARNING, 0,
                  .text = "the profile was reset or restarted during this window, which shows only "
                          "what came after that");
        return;
    }
    if (since->stack_count != 0)
        memcpy(journal->stacks.data, since->stacks, since->stack_count * sizeof *since->stacks);
    journal->time_ns = snapshot->skipped_ns = since->times.wall_ns;
    journal->next_sample = since->next_sample;
    journal->marks = since->marks;
    journal->before = since->totals;
    journal->before_times = since->times;
}

/* ---- Taking ---- */

/* Each event gets one stack, which stands for all of its own. */
static void take_sums(struct snapshot *snapshot, const struct collection *collection)
{
    static const uint64_t other_location = 0;
    const struct collected *collected = collection->collected;
    struct stack_totals sums[MAX_SAMPLED_EVENTS] = {{0}};
    struct journal *journal = &snapshot->journal;

    for (const struct stored_stack *stack = collected->store.first; stack != NULL;
         stack = stack->next)
        if (stack->totals.samples != 0)
            ADD_SUMS(&sums[stack->key->event], &stack->totals);
    pmcsdk_journal_define(journal, collected, false, &snapshot->records);
    journal->time_ns = collection->times.wall_ns;
    pmcsdk_journal_write_stretch(journal, collection, &snapshot->records);
    for (uint32_t event = 0; event < collected->event_count; event++) {
        LOG_WRITE(&snapshot->records, LOG_STACK, journal->time_ns,
                  .stack = {.event = event, .locations = {&other_location, 1}});
        pmcsdk_log_write_stack_totals(&snapshot->records, journal->time_ns, event, &sums[event]);
    }
    snapshot->records.failed |= journal->arena.failed;
}

void pmcsdk_snapshot_take(const struct collection *collection, void *snapshot)
{
    struct snapshot *self = snapshot;

    self->generation = collection->collected->generation;
    if (self->detail == SNAPSHOT_SUMS) {
        take_sums(self, collection);
        return;
    }
    if (self->since != NULL)
        skip_to_baseline(self, collection);
    pmcsdk_journal_write(&self->journal, collection,
                         self->detail == SNAPSHOT_MOMENTS ? JOURNAL_ONCE : JOURNAL_ONCE_TOTALS,
                         &self->records);
    self->records.failed |= self->since != NULL && self->since->arena.failed;
    if (self->next != NULL) {
        pmcsdk_baseline_take(collection, self->next);
        self->next->times = self->journal.before_times;
        self->records.failed |= self->next->arena.failed;
    }
}

/* ---- Finishing ---- */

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
    profile->start_unix_ns += snapshot->skipped_ns;
    profile->duration_ns = excess(profile->duration_ns, snapshot->skipped_ns);
}

/* After days of running, a window has a small part of all the code that was ever sampled, and
 * finding lines is most of its cost. A reading without names tells which part. */
static void name_only_what_is_used(struct snapshot *snapshot)
{
    struct arena scratch = {0};
    struct table used = table_in(&scratch, 0);
    struct profile draft;

    read_back(snapshot, &draft, &scratch);
    for (uint32_t i = 0; !scratch.failed && i < draft.location_count; i++)
        pmcsdk_table_intern(&used, &draft.locations[i].address, sizeof(uint64_t));
    for (uint32_t i = 0; !scratch.failed && i < snapshot->naming.count; i++) {
        struct location *location = &snapshot->naming.locations[i];
        const uint64_t address = location->address;

        if ((location->module & OF_DATA) == 0 &&
            pmcsdk_table_find(&used, &address, sizeof address) == NULL)
            location->module = 0;
    }
    pmcsdk_arena_clear(&scratch);
}

void pmcsdk_snapshot_finish(struct snapshot *snapshot, struct profile *profile, struct arena *arena)
{
    arena->failed |= snapshot->records.failed || snapshot->records.size == 0;
    snapshot->naming = pmcsdk_journal_unnamed(&snapshot->journal, true, arena);
    if (!arena->failed && snapshot->skipped_ns != 0)
        name_only_what_is_used(snapshot);
    pmcsdk_name_locations(&snapshot->naming, arena);
    if (!arena->failed)
        pmcsdk_journal_write_names(&snapshot->journal, &snapshot->naming, &snapshot->records);
    pmcsdk_journal_free(&snapshot->journal);
    arena->failed |= snapshot->records.failed;
    if (!arena->failed)
        read_back(snapshot, profile, arena);
    pmcsdk_buffer_free(&snapshot->records);
}
