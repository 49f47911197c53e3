#include "src/producers/intake.h"

#include "src/capture/registry.h"
#include "src/kern_iface/clock.h"
#include "src/model/timeline.h"
#include "src/modules/address_map.h"
#include "src/modules/generated.h"
#include "src/modules/kernel_module.h"
#include "src/modules/mappings.h"
#include "src/unwind/learn.h"

/* ---- Ids ---- */

/* Where the index for an id is kept, plus one; or NULL. */
static uint32_t *known_index(struct table *table, uint64_t id)
{
    struct table_entry *entry = epoch_intern(table, &id, sizeof id);
    return entry != NULL ? entry_value(entry) : NULL;
}

uint32_t pmcsdk_intake_module(struct intake *intake, uint64_t id)
{
    uint32_t *index_1 = id != 0 ? known_index(&intake->modules, id) : NULL;

    if (index_1 != NULL && *index_1 == 0 && pmcsdk_module_describe(id, &intake->description))
        *index_1 = pmcsdk_epoch_module(intake->open, &intake->description.info) + 1;
    return index_1 != NULL ? *index_1 - 1 : NO_INDEX;
}

uint32_t pmcsdk_intake_scope(struct intake *intake, uint32_t path)
{
    uint32_t *index_1 = path != NO_PATH ? known_index(&intake->scopes, path) : NULL;

    if (index_1 != NULL && *index_1 == 0)
        *index_1 =
            1 + pmcsdk_epoch_scope(intake->open,
                                   pmcsdk_intake_scope(intake, pmcsdk_scope_path_parent(path)),
                                   pmcsdk_scope_name(pmcsdk_scope_path_name(path)));
    return index_1 != NULL ? *index_1 - 1 : NO_INDEX;
}

/* ---- Locations ---- */

static uint32_t pseudo_location(const struct intake *intake, enum pseudo_frame frame)
{
    return pmcsdk_epoch_location(intake->open, (struct place){frame, NO_INDEX, false});
}

static uint32_t generated_module(const struct intake *intake)
{
    const struct module_info module = pmcsdk_generated_module();

    return LOAD(pmcsdk_rules->has_generated_code, RELAXED)
               ? pmcsdk_epoch_module(intake->open, &module)
               : NO_INDEX;
}

/* A guess needs no forgetting, since it is held against the epoch's own row. */
static inline uint32_t location_of(struct intake *intake, struct place place)
{
    const struct table *known = &intake->open->locations;
    uint16_t *guess =
        &intake->guesses[(uint32_t)place.address * UINT32_C(0x9e3779b1) >> (32 - GUESS_BITS)];

    if (LIKELY(*guess < known->count)) {
        const struct place *found = entry_key(known->entries[*guess]);

        if (LIKELY(found->address == place.address && found->module == place.module &&
                   !found->is_data))
            return *guess;
    }
    const uint32_t location = pmcsdk_epoch_location(intake->open, place);

    *guess = (uint16_t)location;
    return location;
}

void pmcsdk_intake_locations(struct intake *intake, const uintptr_t *addresses, size_t count,
                             uint64_t ticks, uint32_t *locations)
{
    struct location found[MAX_FRAMES];
    uint32_t module = NO_INDEX;

    pmcsdk_address_map_locate(addresses, count, ticks, found);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || found[i].module != found[i - 1].module)
            module = found[i].module != 0 ? pmcsdk_intake_module(intake, found[i].module)
                                          : generated_module(intake);
        const uint64_t address = found[i].module != 0 ? found[i].address : addresses[i];

        locations[i] = location_of(
            intake, (struct place){module != NO_INDEX ? address : FRAME_UNKNOWN, module, false});
    }
}

static void kernel_locations(const struct intake *intake, const uint64_t *addresses, size_t count,
                             uint32_t *locations)
{
    const struct module_info kernel = pmcsdk_kernel_module();
    const uint32_t module = pmcsdk_epoch_module(intake->open, &kernel);

    for (size_t i = 0; i < count; i++) /* a caller's address is moved into its call */
        locations[i] = pmcsdk_epoch_location(
            intake->open, (struct place){addresses[i] - (i != 0), module, false});
}

/* Outside every module, it stands for its whole mapping. */
static uint32_t datum_location(struct intake *intake, uint64_t address, uint64_t ticks)
{
    const uintptr_t narrow = (uintptr_t)address;
    struct location found = {0, 0};

    if (narrow == address)
        pmcsdk_address_map_locate(&narrow, 1, ticks, &found);
    struct place place = {found.address, pmcsdk_intake_module(intake, found.module), true};

    if (place.module == NO_INDEX) {
        const struct module_info mapping = {
            .kind = MODULE_MAPPING, .path = pmcsdk_mapping_at(address), .build_id = ""};

        place = (struct place){0, pmcsdk_epoch_module(intake->open, &mapping), true};
    }
    return pmcsdk_epoch_location(intake->open, place);
}

/* ---- Samples ---- */

struct finishing {
    struct unfinished_stack *unfinished;
    uint64_t ticks;
    enum unwind_stop stop;
};

static void finish_unwinding(void *argument)
{
    struct finishing *job = argument;
    struct unfinished_stack *unfinished = job->unfinished;
    struct stack_view view = {.start = unfinished->copy_start,
                              .bytes = unfinished->copy_bytes,
                              .shift = (uintptr_t)unfinished->copy - unfinished->copy_start};

    job->stop = pmcsdk_unwind_slowly(pmcsdk_rules, &view, &unfinished->registers, job->ticks,
                                     &unfinished->stack);
}

enum unwind_stop pmcsdk_intake_finish(struct unfinished_stack *unfinished, uint64_t raw_ticks)
{
    struct finishing job = {unfinished, steady_ticks_at(raw_ticks), UNWIND_NO_RULE};

    pmcsdk_address_map_pinned(finish_unwinding, &job);
    return job.stop;
}

/* Where samples are many, they are also recent, and need no look at the clock's model. */
static uint64_t steady_ticks_of(const struct intake *intake, const struct sample *sample)
{
    return pmcsdk_clock_is_plain(sample->ticks, intake->now_raw_ticks)
               ? intake->now_ticks - (intake->now_raw_ticks - sample->ticks)
               : steady_ticks_at(sample->ticks);
}

/* Returns how many locations that makes. */
static size_t spell_frames(struct intake *intake, const struct sample *sample,
                           const uint64_t *kernel_frames, const uintptr_t *addresses,
                           uint64_t ticks, uint32_t *locations)
{
    static const enum pseudo_frame state_frames[] = {[SAMPLE_RUNNING] = FRAME_RUNNING,
                                                     [SAMPLE_RUNNABLE] = FRAME_RUNNABLE,
                                                     [SAMPLE_WAITING] = FRAME_WAITING,
                                                     [SAMPLE_SUSPENDED] = FRAME_SUSPENDED,
                                                     [SAMPLE_NO_HOLDER] = FRAME_NO_HOLDER};
    uintptr_t shown[MAX_FRAMES];
    const size_t shown_depth = pmcsdk_hide_wait_wrappers(addresses, sample->depth, shown);
    size_t depth = kernel_frames != NULL ? sample->kernel_depth : 0;

    if (depth != 0)
        kernel_locations(intake, kernel_frames, depth, locations);
    if (sample->state == SAMPLE_RUNNABLE || sample->state == SAMPLE_SUSPENDED ||
        (depth + sample->depth == 0 &&
         (sample->state != SAMPLE_RUNNING || sample->stop == UNWIND_ROOT)))
        locations[depth++] = pseudo_location(intake, state_frames[sample->state]);
    if (sample->leaf != 0)
        shown[0] = (uintptr_t)sample->leaf;
    pmcsdk_intake_locations(intake, shown, shown_depth, ticks, &locations[depth]);
    depth += shown_depth;
    if (sample->stop != UNWIND_ROOT || depth == 0)
        locations[depth++] = pseudo_location(intake, FRAME_TRUNCATED);
    return depth;
}

static struct timed_sample timed_sample_of(const struct intake *intake, unsigned event,
                                           struct stack_head *head, size_t depth,
                                           const struct sample *sample)
{
    const uint64_t ticks = steady_ticks_of(intake, sample);

    if (head != NULL)
        head->event = intake->events[event];
    return (struct timed_sample){
        .unix_ns = intake_time_of(intake, ticks),
        .ticks = ticks,
        .stack = head != NULL ? pmcsdk_epoch_stack(intake->open, head, depth) : NO_INDEX,
        .weight = sample->weight,
        .address = sample->address,
        .call = sample->slow_call,
        .latency = sample->latency,
        .by_perf = sample->source != FROM_TIMER,
        .is_truncated = sample->stop != UNWIND_ROOT};
}

static bool add_timed(const struct intake *intake, const struct timed_sample *timed)
{
    const struct stack_totals totals = totals_of_sample(timed);

    if (!pmcsdk_epoch_add_to_stack(intake->open, timed->stack, &totals))
        return false;
    pmcsdk_timeline_add(intake->open, timed);
    return true;
}

/* The time of a suspended task is no thread's. */
static void count_sample(struct intake *intake, struct thread_state *thread, unsigned event,
                         struct stack_head *head, size_t depth, const struct sample *sample)
{
    struct event_tally *tally = &thread->tally.events[event];
    struct timed_sample timed = timed_sample_of(intake, event, head, depth, sample);

    timed.tid = (uint32_t)thread->tid;
    if (!add_timed(intake, &timed)) {
        tally->dropped++;
    } else if (sample->state != SAMPLE_SUSPENDED) {
        tally->samples[sample->source]++;
        tally->sampled += sample->weight;
    }
}

struct stack_head *pmcsdk_intake_draft(struct intake *intake, const struct sample *sample,
                                       const uint64_t *kernel_frames, const uintptr_t *addresses,
                                       const char *labels, size_t *depth)
{
    const uint64_t ticks = steady_ticks_of(intake, sample);
    struct stack_head *head =
        pmcsdk_epoch_draft_stack(intake->open, (size_t)sample->kernel_depth + sample->depth + 2);
    struct label_list list;

    if (head == NULL)
        return NULL;
    list.count = 0;
    pmcsdk_label_list_read(&list, labels, sample->label_bytes);
    head->thread = pmcsdk_epoch_text(intake->open, sample->thread_name.text);
    head->scope = pmcsdk_intake_scope(intake, sample->scope_path);
    head->datum = sample->address != 0 ? datum_location(intake, sample->address, ticks) : NO_INDEX;
    head->labels = pmcsdk_epoch_labels(intake->open, &list);
    *depth = spell_frames(intake, sample, kernel_frames, addresses, ticks, locations_of(head));
    return head;
}

void pmcsdk_intake_sample(struct intake *intake, struct thread_state *thread,
                          const struct sample *sample, const uint64_t *kernel_frames,
                          const uintptr_t *addresses, const char *labels)
{
    const struct plan *plan = &pmcsdk_capture.plan;
    size_t depth = 0;

    if (sample->event >= intake->event_count)
        return; /* a debugger has held its thread in the handler since an earlier plan */
    struct stack_head *head =
        pmcsdk_intake_draft(intake, sample, kernel_frames, addresses, labels, &depth);

    count_sample(intake, thread, sample->event, head, depth, sample);
    /* Running time is elapsed time too. */
    if (sample->event == plan->cpu_event && plan->wall_event >= 0)
        count_sample(intake, thread, (unsigned)plan->wall_event, head, depth, sample);
    epoch_recover(intake->open);
}

uint32_t pmcsdk_intake_stack(struct intake *intake, const struct sample *sample,
                             const uintptr_t *addresses)
{
    size_t depth = 0;
    struct stack_head *head = pmcsdk_intake_draft(intake, sample, NULL, addresses, "", &depth);

    return timed_sample_of(intake, sample->event, head, depth, sample).stack;
}

void pmcsdk_intake_lock_wait(struct intake *intake, const struct sample *sample,
                             const uintptr_t *addresses, const char *labels,
                             struct lock_wait_facts facts)
{
    size_t depth = 0;
    struct stack_head *head = pmcsdk_intake_draft(intake, sample, NULL, addresses, labels, &depth);
    struct timed_sample timed = timed_sample_of(intake, sample->event, head, depth, sample);

    timed.tid = (uint32_t)facts.holder;
    timed.has_waiter = facts.waiter != NO_INDEX;
    if (timed.has_waiter)
        timed.waiter = facts.waiter;
    add_timed(intake, &timed);
    pmcsdk_epoch_add_to_stack(intake->open, timed.stack,
                              &(struct stack_totals){.objects = facts.waits});
    intake->open->lacks_data |= epoch_recover(intake->open);
}

void pmcsdk_intake_unsampled(struct intake *intake, const struct thread_state *thread,
                             unsigned event, uint64_t weight)
{
    const uintptr_t routine = (uintptr_t)thread->start_routine;
    struct {
        struct stack_head head;
        uint32_t locations[2];
    } stack = {{pmcsdk_epoch_text(intake->open, thread->tally.name.text), intake->events[event],
                NO_INDEX, NO_INDEX, NO_INDEX},
               {pseudo_location(intake, FRAME_UNSAMPLED)}};

    pmcsdk_intake_locations(intake, &routine, 1, intake->now_ticks, &stack.locations[1]);
    pmcsdk_epoch_add_to_stack(intake->open, pmcsdk_epoch_stack(intake->open, &stack.head, 2),
                              &(struct stack_totals){.weight = weight});
    epoch_recover(intake->open);
}

/* ---- Threads ---- */

void pmcsdk_intake_counts(const struct intake *intake, const struct group_reading *reading,
                          uint64_t calls, uint64_t ran_ns,
                          struct counter_total counts[MAX_PROFILE_COUNTERS])
{
    for (unsigned i = 0; i < intake->counter_count; i++) {
        const struct event *counter = &pmcsdk_capture.plan.counters[i];
        const bool is_exact = counter->code.tally != TALLY_PERF;

        counts[intake->counters[i]] =
            counter->refusal != 0
                ? (struct counter_total){0, 0, 0, 0}
                : (struct counter_total){reading->values[i],
                                         is_exact ? ran_ns : reading->enabled_ns,
                                         is_exact ? ran_ns : reading->running_ns, calls};
    }
}

struct thread_state *pmcsdk_intake_next_thread(const struct intake *intake,
                                               struct thread_cursor *cursor)
{
    if (intake->depth == COLLECT_SEAL || intake->depth == COLLECT_THOROUGH)
        return pmcsdk_threads_next(
            &cursor->slot); /* which has the ended ones until they are freed */
    return cursor->last_ended =
               cursor->last_ended != NULL ? cursor->last_ended->next_ended : intake->ended;
}
