/* The calls that took longer than PMCSDK_SLOW allows. */
#include "src/base/warnings.h"
#include "src/kern_iface/chunks.h"
#include "src/producers/call_samples.h"
#include "src/producers/intake.h"

#include <string.h>

_Static_assert((int)MAX_SLOW_PARTS <= MAX_CALL_PARTS, "a call's parts must fit");

static struct {
    uint64_t start_ticks; /* of the profile */
    uint32_t serial;      /* of the rules */
    struct {
        bool was_seen;
        uint64_t slowest_ticks[SLOW_CALLS_SHOWN]; /* so far, ascending */
    } rules[MAX_SLOW_RULES];
} slow;

/* In a flood, the threads hand over a call without samples only if it is among these. */
static void raise_bar(uint32_t rule, uint64_t ticks)
{
    uint64_t *slowest = slow.rules[rule].slowest_ticks;

    for (size_t i = 0; i < SLOW_CALLS_SHOWN && ticks > slowest[i]; i++) {
        if (i != 0)
            slowest[i - 1] = slowest[i];
        slowest[i] = ticks;
    }
    pmcsdk_slow_queue_set_bar(rule, slowest[0]);
}

static void find_samples(const struct intake *intake, const struct finished_call *call,
                         struct call_samples *found)
{
    found->id = call->id;
    found->start_ticks = call->start_ticks;
    found->end_ticks = call->end_ticks;
    found->count = 0;
    found->is_whole =
        call->id != 0 && intake_time_of(intake, call->start_ticks) >= intake->recent_unix_ns;
    pmcsdk_find_call_samples(found, intake->open, intake->open);
    for (size_t i = 0; i < COUNT_OF(intake->recent); i++)
        pmcsdk_find_call_samples(found, intake->open, intake->recent[i]);
    pmcsdk_trim_call_samples(found);
}

static void add_call(struct intake *intake, const struct finished_call *call)
{
    static void *room; /* too large for a caller's stack */
    struct call_samples *found = map_once(&room, sizeof *found);
    const uint64_t ticks = awake_ticks_of(call);
    struct slow_part parts[MAX_CALL_PARTS];
    struct label_list labels = {.count = 0};
    char label_text[LABEL_LIST_BYTES];

    intake->open->lacks_data |= found == NULL;
    if (found == NULL)
        return;
    find_samples(intake, call, found);
    pmcsdk_label_list_read(&labels, call->ended_labels.text, call->ended_labels.bytes);
    pmcsdk_label_list_read(&labels, call->live_labels.text, call->live_labels.bytes);
    for (uint32_t i = 0; i < call->part_count; i++)
        parts[i] =
            (struct slow_part){pmcsdk_intake_scope(intake, call->parts[i].path),
                               call->parts[i].calls, intake_ns_in(intake, call->parts[i].ticks)};
    const struct slow_record record = {
        .start_unix_ns = intake_time_of(intake, call->start_ticks),
        .total_ns = intake_ns_in(intake, ticks),
        .cpu_ns = intake_ns_in(intake, ticks - call->off_cpu_ticks),
        .scope = pmcsdk_intake_scope(intake, call->path),
        .process = intake->process,
        .thread = pmcsdk_epoch_text(intake->open, call->thread.text),
        .pid = intake_process(intake)->pid,
        .tid = call->tid,
        .flags = (call->was_suspended ? SLOW_WAS_SUSPENDED : 0) |
                 (call->lacks_parts ? SLOW_LACKS_PARTS : 0) |
                 (found->is_whole ? 0 : SLOW_LACKS_SAMPLES),
        .part_count = call->part_count,
        .stack_count = found->count,
        .label_bytes = pmcsdk_label_list_write(&labels, label_text),
        .parts = parts,
        .stacks = found->stacks,
        .labels = label_text,
    };

    pmcsdk_epoch_add_slow_call(intake->open, &record);
    intake->open->lacks_data |= epoch_recover(intake->open);
    raise_bar(call->rule, ticks);
}

/* An idle epoch must not take a name for a mistake, so it is told what earlier ones have seen. */
static void add_rules(struct epoch *open)
{
    const struct slow_rules *rules = pmcsdk_slow_rules();

    for (unsigned i = 0; i < rules->count; i++)
        pmcsdk_epoch_slow_rule(open, rules->rules[i].name, rules->rules[i].threshold_ns,
                               slow.rules[i].was_seen);
    pmcsdk_epoch_note_seen_names(open);
    for (unsigned i = 0; i < rules->count; i++) {
        const struct slow_name *named =
            pmcsdk_epoch_slow_name(open, pmcsdk_epoch_text(open, rules->rules[i].name));

        slow.rules[i].was_seen |= named != NULL && named->was_seen;
    }
    open->lacks_data |= epoch_recover(open);
}

static void collect(struct intake *intake)
{
    /* So many in a brisk round would fill the queue in a calm one, which turns the latest away. */
    intake->is_pressed |= __builtin_popcountll(intake->slow_calls.slots[0]) > 24;
    for (struct finished_call *call; (call = pmcsdk_slow_queue_next(&intake->slow_calls)) != NULL;
         pmcsdk_slow_queue_free(call))
        if (call->end_ticks >= slow.start_ticks)
            add_call(intake, call);
    if (intake->depth != COLLECT_ROUND)
        add_rules(intake->open);
    if (pmcsdk_slow_queue_take_overflow())
        pmcsdk_warn(WARN_SLOW_CALLS, "slow calls came too fast to keep, so some of their samples "
                                     "show as ordinary; raise the times in PMCSDK_SLOW");
    if (EXCHANGE(pmcsdk_labels_were_left_out, false, RELAXED))
        pmcsdk_warn(WARN_LABELS,
                    "some labels were left out: a thread can have %d at once, in %d bytes",
                    MAX_LABELS, LABEL_BYTES);
}

static void forget_rules(void)
{
    memset(slow.rules, 0, sizeof slow.rules);
    slow.serial = pmcsdk_slow_serial();
    for (uint32_t rule = 0; rule < MAX_SLOW_RULES; rule++)
        pmcsdk_slow_queue_set_bar(rule, 0);
}

static void follow_plan(void)
{
    if (slow.serial != pmcsdk_slow_serial())
        forget_rules();
}

static void restart(struct intake *intake)
{
    for (struct finished_call *call; (call = pmcsdk_slow_queue_next(&intake->slow_calls)) != NULL;)
        pmcsdk_slow_queue_free(call);
    pmcsdk_slow_queue_take_overflow();
    STORE(pmcsdk_labels_were_left_out, false, RELAXED);
    slow.start_ticks = intake->now_ticks;
    forget_rules();
}

const struct producer pmcsdk_slow_call_producer = {.restart = restart,
                                                   .collect = collect,
                                                   .follow_plan = follow_plan,
                                                   .forget_in_child = pmcsdk_slow_queue_forget};
