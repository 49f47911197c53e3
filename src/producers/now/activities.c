#include "src/producers/now/activities.h"

#include "src/capture/task_list.h"
#include "src/kern_iface/clock.h"
#include "src/modules/address_map.h"

#include <stdio.h>

/* Later ones share a row with those in the same scopes. */
enum { MAX_TASK_ROWS = 1000 };

bool pmcsdk_now_maker_begin(struct now_maker *maker, const char *reason)
{
    struct epoch *epoch = maker->intake.open = pmcsdk_epoch_new();

    if (epoch == NULL)
        return false;
    maker->intake.modules = maker->intake.scopes = table_in(&epoch->arena, sizeof(uint32_t));
    maker->ticks = pmcsdk_inline_ticks();
    maker->now =
        pmcsdk_now_begin(epoch, (uint32_t)sys_getpid(), sys_clock_ns(CLOCK_REALTIME), reason);
    pmcsdk_address_map_refresh();
    return true;
}

uint64_t pmcsdk_ns_since(uint64_t ticks)
{
    return u64_of((double)awake_ticks_between(ticks, pmcsdk_inline_ticks()) * pmcsdk_ns_per_tick());
}

static uint64_t open_ns_of(const struct open_calls *open, uint32_t index)
{
    const uint64_t start_ticks = open->calls[index].start_ticks;
    return start_ticks != 0 ? pmcsdk_ns_since(start_ticks) : OPEN_TIME_UNKNOWN;
}

static enum sample_state state_of_frames(const struct seen *seen)
{
    switch (seen->facts.state) {
    case ACTIVITY_RUNNABLE:
        return seen->depth == 0 ? SAMPLE_RUNNABLE : SAMPLE_RUNNING;
    case ACTIVITY_BLOCKED:
        return SAMPLE_WAITING;
    case ACTIVITY_SUSPENDED:
        return seen->depth == 0 ? SAMPLE_SUSPENDED : SAMPLE_RUNNING;
    default:
        return SAMPLE_RUNNING;
    }
}

struct activity *pmcsdk_now_maker_add(struct now_maker *maker, const struct seen *seen)
{
    struct sample sample = {.ticks = maker->ticks,
                            .label_bytes = (uint16_t)seen->labels->bytes,
                            .depth = (uint16_t)seen->depth,
                            .stop = (uint8_t)(seen->depth != 0 ? seen->stop : UNWIND_ROOT),
                            .state = (uint8_t)state_of_frames(seen)};
    struct open_call calls[COUNT_OF(seen->open->calls)];
    size_t depth = 0;

    (void)snprintf(sample.thread_name.text, sizeof sample.thread_name.text, "%s", seen->name);
    for (uint32_t i = 0; i < seen->open->count; i++)
        calls[i] = (struct open_call){pmcsdk_scope_name(seen->open->calls[i].name),
                                      open_ns_of(seen->open, i)};
    const struct stack_head *head = pmcsdk_intake_draft(&maker->intake, &sample, NULL, seen->frames,
                                                        seen->labels->text, &depth);

    return head == NULL ? NULL
                        : pmcsdk_now_add(maker->intake.open, maker->now,
                                         &(struct activity){.facts = seen->facts,
                                                            .thread = head->thread,
                                                            .labels = head->labels,
                                                            .depth = (uint32_t)depth,
                                                            .call_count = seen->open->count,
                                                            .locations = locations_of(head),
                                                            .calls = calls});
}

/* ---- Tasks ---- */

struct task_adder {
    struct now_maker *maker;
    const struct memory_reader *memory;
    bool only_open_calls;
    uint32_t rows;
    struct table shared_rows; /* the names of open scopes -> struct activity * */
};

static struct activity **shared_row_for(struct task_adder *adder, const struct open_calls *open)
{
    uint32_t key[COUNT_OF(open->calls)];

    for (uint32_t i = 0; i < open->count; i++)
        key[i] = 2 * open->calls[i].name + (open->calls[i].scope != NULL);
    struct table_entry *entry =
        pmcsdk_table_intern(&adder->shared_rows, key, open->count * sizeof *key);

    return entry != NULL ? entry_value(entry) : NULL;
}

/* The row keeps the times of its oldest calls. */
static void join_row(struct activity *row, const struct open_calls *open)
{
    struct open_call *calls = (struct open_call *)row->calls;

    row->facts.count++;
    for (uint32_t i = 0; i < open->count; i++)
        calls[i].open_ns = max_u64(calls[i].open_ns, open_ns_of(open, i));
}

static void add_task(struct suspended_task *task, void *argument)
{
    struct task_adder *adder = argument;
    const bool has_own_row = !adder->only_open_calls && adder->rows++ < MAX_TASK_ROWS;
    struct activity **shared = has_own_row ? NULL : shared_row_for(adder, &task->open);

    for (uint32_t i = 0; i < task->open.count; i++)
        task->open.calls[i].start_ticks =
            task->open.calls[i].scope != NULL ? pmcsdk_task_call_start(task, i, adder->memory) : 0;
    if (shared != NULL && *shared != NULL) {
        join_row(*shared, &task->open);
        return;
    }
    task->where.labels.bytes = has_own_row ? task->where.labels.bytes : 0;
    struct activity *row = pmcsdk_now_maker_add(
        adder->maker, &(struct seen){.facts = {.count = 1, .state = ACTIVITY_SUSPENDED},
                                     .name = "[tasks]",
                                     .frames = task->where.frames,
                                     .depth = has_own_row ? task->where.depth : 0,
                                     .stop = (enum unwind_stop)task->where.stop,
                                     .labels = &task->where.labels,
                                     .open = &task->open});

    if (shared != NULL)
        *shared = row;
}

void pmcsdk_now_add_tasks(struct now_maker *maker, const struct memory_reader *memory,
                          bool only_open_calls)
{
    struct task_adder adder = {maker, memory, only_open_calls, 0,
                               table_in(&maker->intake.open->arena, sizeof(struct activity *))};

    pmcsdk_task_list_each(add_task, &adder);
}
