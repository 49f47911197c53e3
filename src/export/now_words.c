#include "src/export/now_words.h"

#include "src/analysis/site_summary.h"
#include "src/export/words.h"

enum { FUNCTION_COLUMNS = 48 };

static void add_line(struct buffer *out, const struct profile_frame *frame)
{
    pmcsdk_buffer_printf(out, "at %s:%u", base_name(frame->file), frame->line);
}

/* "in flush at audit.c:9" */
static void add_place(struct buffer *out, const struct profile *profile,
                      const struct profile_frame *frame)
{
    pmcsdk_buffer_text(out, "in ");
    pmcsdk_add_function(out, profile->functions[frame->function].name, FUNCTION_COLUMNS);
    if (has_line(frame)) {
        pmcsdk_buffer_text(out, " ");
        add_line(out, frame);
    }
}

/* ---- Now ---- */

void pmcsdk_add_thread_words(struct buffer *out, const struct profile_activity *activity)
{
    pmcsdk_buffer_printf(out, "%s %u", activity->stack.thread, activity->facts.tid);
}

static void add_holder(struct buffer *out, const struct profile *profile, uint32_t holder,
                       uint32_t tid)
{
    if (holder != NO_INDEX)
        pmcsdk_add_thread_words(out, &profile->activities[holder]);
    else
        pmcsdk_buffer_printf(out, "thread %u", tid);
}

void pmcsdk_add_wait_words(struct buffer *out, const struct profile *profile,
                           const struct now_summary *summary, uint32_t activity)
{
    const struct activity_facts *facts = &profile->activities[activity].facts;
    const uint32_t holder = summary->holders[activity];
    const char *lock = facts->awaited == AWAITS_MUTEX ? "a mutex" : "a read-write lock";

    if (facts->awaited == AWAITS_NO_LOCK)
        return;
    if (facts->awaited == AWAITS_JOIN && facts->holder == 0) {
        pmcsdk_buffer_text(out, "for a thread to end, which is unknown");
    } else if (facts->awaited == AWAITS_JOIN) {
        pmcsdk_buffer_text(out, "for ");
        add_holder(out, profile, holder, facts->holder);
        pmcsdk_buffer_text(out, " to end");
    } else if (facts->holder == 0) {
        pmcsdk_buffer_printf(out, "for %s whose holder %s", lock,
                             (facts->flags & HOLDER_IS_GONE) != 0
                                 ? "has ended, or is in another process"
                             : facts->awaited == AWAITS_RWLOCK ? "is unknown, as readers are"
                                                               : "is unknown");
    } else if (holder == activity) {
        pmcsdk_buffer_printf(out, "for %s that it holds itself", lock);
    } else {
        pmcsdk_buffer_printf(out, "for %s that ", lock);
        add_holder(out, profile, holder, facts->holder);
        pmcsdk_buffer_text(out, " holds");
    }
}

void pmcsdk_add_waiter_words(struct buffer *out, const struct profile *profile,
                             const struct now_summary *summary, uint32_t activity)
{
    const struct profile_activity *waiter = &profile->activities[activity];

    pmcsdk_add_thread_words(out, waiter);
    pmcsdk_buffer_text(out, " waits ");
    add_place(out, profile, pmcsdk_site_of(profile, &waiter->stack).frame);
    pmcsdk_buffer_text(out, " ");
    pmcsdk_add_wait_words(out, profile, summary, activity);
}

void pmcsdk_add_deadlock_words(struct buffer *out, const struct activity_list *deadlock)
{
    if (deadlock->count == 1)
        pmcsdk_buffer_text(out, "a thread waits for itself, so it can never go on:");
    else
        pmcsdk_buffer_printf(
            out, "%u threads wait for one another, so none can ever go on:", deadlock->count);
}

/* ---- Slow calls ---- */

static bool is_same_wait(const struct profile *profile, const struct profile_stack *a,
                         const struct profile_stack *b)
{
    return a->holder == b->holder &&
           pmcsdk_site_of(profile, a->waiter).frame == pmcsdk_site_of(profile, b->waiter).frame &&
           pmcsdk_site_of(profile, a).frame->function == pmcsdk_site_of(profile, b).frame->function;
}

size_t pmcsdk_waits_of_call(const struct profile *profile, const struct slow_call *call,
                            struct call_wait waits[MAX_CALL_WAITS])
{
    struct call_wait all[MAX_CALL_STACKS];
    size_t count = 0, kept = 0;

    for (uint32_t i = 0; i < min_u64(call->stack_count, MAX_CALL_STACKS); i++) {
        const struct profile_stack *stack = &call->stacks[i];
        size_t same = 0;

        if (stack->waiter == NULL)
            continue;
        while (same < count && !is_same_wait(profile, all[same].holder, stack))
            same++;
        if (same == count)
            all[count++] = (struct call_wait){stack, 0};
        all[same].ns += stack->totals.weight;
    }
    for (; kept < MAX_CALL_WAITS && count != 0; kept++) {
        size_t longest = 0;

        for (size_t i = 1; i < count; i++)
            longest = all[i].ns > all[longest].ns ? i : longest;
        /* Each look stands for a whole period, so a few of them may add up to more than the call.
         */
        waits[kept] = (struct call_wait){
            all[longest].holder, min_u64(all[longest].ns, excess(call->total_ns, call->cpu_ns))};
        all[longest] = all[--count];
    }
    return kept;
}

void pmcsdk_add_call_wait_words(struct buffer *out, const struct profile *profile,
                                const struct call_wait *wait)
{
    const struct profile_stack *holder = wait->holder;
    const struct profile_frame *waiter = pmcsdk_site_of(profile, holder->waiter).frame;

    pmcsdk_buffer_printf(out, "waited %s ", pmcsdk_duration_word(wait->ns).text);
    if (has_line(waiter))
        add_line(out, waiter);
    else
        add_place(out, profile, waiter);
    if (holder->holder == 0) {
        pmcsdk_buffer_text(out, " for a lock whose holder is unknown");
        return;
    }
    pmcsdk_buffer_printf(out, " for thread %s %u, which was ", holder->thread, holder->holder);
    if (ends_in_pseudo_frame(profile, holder, FRAME_RUNNING))
        pmcsdk_buffer_text(out, "running");
    else
        add_place(out, profile, pmcsdk_site_of(profile, holder).frame);
}
