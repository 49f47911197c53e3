/* A blocked thread is read from outside. One that runs, or could, is asked, and whichever happens
 * first is shown: its answer, or that it has blocked. */
#include "src/producers/now/look.h"

#include "src/capture/registry.h"
#include "src/producers/inspect/asking.h"
#include "src/producers/inspect/holders.h"
#include "src/producers/inspect/lock_proof.h"
#include "src/producers/now/activities.h"

/* Several ticks, and a turn on a busy CPU. */
#define ANSWER_NS (100 * NS_PER_MS)
#define PAUSE_NS NS_PER_MS

enum { MAX_ASKED = 128 };

struct asked {
    struct thread_state *thread;
    struct question *question;
    enum activity_state state;
};

struct look {
    const struct now_request *request;
    struct now_maker maker;
    struct inspector *inspector;
    struct deadlock_search deadlocks;
    struct open_calls open;
    unsigned asked_count;
    struct asked asked[MAX_ASKED];
};

static void add_thread(struct look *look, const struct thread_state *thread, struct seen seen)
{
    struct thread_name name =
        thread != NULL ? pmcsdk_thread_last_name(thread) : (struct thread_name){""};

    if (!look->request->only_open_calls)
        pmcsdk_proc_thread_name((pid_t)seen.facts.tid, name.text);
    seen.name = name.text;
    seen.facts.count = 1;
    pmcsdk_now_maker_add(&look->maker, &seen);
}

static void add_sighting(struct look *look, const struct thread_state *thread,
                         struct activity_facts facts, const struct sighting *sighting)
{
    look->open.count = 0;
    if (thread != NULL)
        pmcsdk_open_calls_of(&thread->scopes, sighting->sp, &look->inspector->memory, &look->open);
    facts.stack_age_ns =
        sighting->sampled_ticks != 0 ? pmcsdk_ns_since(sighting->sampled_ticks) : 0;
    add_thread(look, thread,
               (struct seen){.facts = facts,
                             .frames = sighting->stack.frames,
                             .depth = sighting->stack.depth,
                             .stop = sighting->stop,
                             .labels = &sighting->context.labels,
                             .open = &look->open});
}

/* Its scopes and labels may change while we read them, so it has only the former. */
static void add_running(struct look *look, const struct thread_state *thread)
{
    static const struct label_text none;

    pmcsdk_open_calls_of(&thread->scopes, 0, &look->inspector->memory, &look->open);
    add_thread(look, thread,
               (struct seen){.facts = {.tid = (uint32_t)thread->tid, .state = ACTIVITY_RUNNING},
                             .labels = &none,
                             .open = &look->open});
}

/* ---- Blocked threads ---- */

static void warn_of_missing_stack(const struct look *look)
{
    struct error why;

    pmcsdk_inspect_explain(look->inspector, &why);
    pmcsdk_epoch_warn(look->maker.intake.open, "some blocked threads are shown with no stack: %s",
                      why.text);
}

/* False if it has run meanwhile. */
static bool add_blocked(struct look *look, struct thread_state *thread,
                        const struct sighting *sighting)
{
    const struct holder holder = pmcsdk_holder_of(look->inspector, &sighting->wait);
    const struct activity_facts facts = {.tid = (uint32_t)thread->tid,
                                         .state = ACTIVITY_BLOCKED,
                                         .awaited = holder.is_ours ? AWAITS_NO_LOCK
                                                                   : sighting->wait.awaited,
                                         .holder = (uint32_t)holder.tid,
                                         .flags = holder.is_gone ? HOLDER_IS_GONE : 0};

    if (facts.awaited != AWAITS_NO_LOCK &&
        sys_clock_ns(thread_cpu_clock(thread->tid)) != look->inspector->cpu_ns)
        return false;
    if (look->inspector->failure != 0)
        warn_of_missing_stack(look);
    add_sighting(look, thread, facts, sighting);

    struct activity *row = look->maker.now != NULL ? look->maker.now->last : NULL;
    const struct waiter *waiter =
        holder.tid != 0 ? pmcsdk_follow_holders(&look->deadlocks, thread) : NULL;

    if (row != NULL && row->facts.tid == facts.tid && waiter != NULL && waiter->is_deadlocked &&
        waiter->holder == holder.tid)
        row->facts.flags |= IS_DEADLOCKED;
    return true;
}

/* Adds it if it is blocked, or with `is_last_try` in any case. Returns its state. */
static enum activity_state try_to_add(struct look *look, struct thread_state *thread,
                                      bool is_last_try)
{
    const uint64_t cpu_ns = sys_clock_ns(thread_cpu_clock(thread->tid));

    if (cpu_ns == 0 || LOAD(thread->life, ACQUIRE) != THREAD_LIVE)
        return ACTIVITY_BLOCKED; /* it has ended */
    const struct sighting *sighting = pmcsdk_inspect_thread(
        look->inspector,
        (struct inspection){.thread = thread,
                            .cpu_ns = cpu_ns,
                            .need = look->request->only_open_calls ? NEEDS_NO_STACK : NEEDS_STACK});

    if (sighting != NULL && sighting->state == SAMPLE_RUNNABLE) {
        if (is_last_try)
            add_sighting(
                look, thread,
                (struct activity_facts){.tid = (uint32_t)thread->tid, .state = ACTIVITY_RUNNABLE},
                sighting);
        return ACTIVITY_RUNNABLE;
    }
    if (sighting != NULL && add_blocked(look, thread, sighting))
        return ACTIVITY_BLOCKED;
    if (is_last_try)
        add_running(look, thread);
    return ACTIVITY_RUNNING;
}

/* ---- Threads that must be asked ---- */

static void add_answer(struct look *look, const struct asked *asked)
{
    const struct question *answer = asked->question;

    add_thread(look, asked->thread,
               (struct seen){.facts = {.tid = (uint32_t)asked->thread->tid, .state = asked->state},
                             .frames = answer->stack.frames,
                             .depth = answer->stack.depth,
                             .stop = answer->stop,
                             .labels = &answer->context.labels,
                             .open = &answer->open});
}

/* Returns whether it is done with. */
static bool hear_from(struct look *look, struct asked *asked, bool is_last_try)
{
    if (pmcsdk_ask_is_answered(asked->question))
        add_answer(look, asked);
    else if (try_to_add(look, asked->thread, is_last_try) != ACTIVITY_BLOCKED && !is_last_try)
        return false;
    pmcsdk_ask_end(asked->thread, asked->question);
    return true;
}

static void await_answers(struct look *look)
{
    const uint64_t deadline_ns = sys_now_ns() + ANSWER_NS;

    while (look->asked_count != 0) {
        const bool is_last_try = sys_now_ns() >= deadline_ns;

        for (unsigned i = look->asked_count; i-- > 0;)
            if (hear_from(look, &look->asked[i], is_last_try))
                look->asked[i] = look->asked[--look->asked_count];
        if (look->asked_count != 0)
            sys_sleep_ns(PAUSE_NS);
    }
}

/* ---- All of them ---- */

static void look_at_thread(struct look *look, struct thread_state *thread)
{
    if (look->request->only_open_calls) {
        if (LOAD(thread->scopes.shared.current, RELAXED) != &thread->scopes.root.shared)
            try_to_add(look, thread, true);
        return;
    }
    const enum activity_state state = try_to_add(look, thread, false);

    if (state == ACTIVITY_BLOCKED)
        return;
    struct question *question = look->asked_count < MAX_ASKED ? pmcsdk_ask(thread, NULL) : NULL;

    if (question != NULL)
        look->asked[look->asked_count++] = (struct asked){thread, question, state};
    else
        try_to_add(look, thread, true);
}

static bool has_crashed(const struct crashes *crashes, pid_t tid)
{
    for (unsigned i = 0; crashes != NULL && i < crashes->count; i++)
        if (crashes->threads[i].tid == tid)
            return true;
    return false;
}

static void add_crash(struct look *look, const struct crash *crash)
{
    struct thread_state *thread = pmcsdk_thread_find(crash->tid);

    add_sighting(look, thread,
                 (struct activity_facts){.tid = (uint32_t)crash->tid, .state = ACTIVITY_CRASHED},
                 pmcsdk_inspect_stopped(look->inspector, thread, &crash->registers));
}

/* The caller is one of the host's threads only if no other could be started. */
static bool is_to_be_shown(const struct look *look, pid_t tid)
{
    return tid != 0 && !has_crashed(look->request->crashes, tid) && tid != sys_gettid();
}

static void look_at_all(struct look *look)
{
    const struct now_request *request = look->request;

    if (!request->only_open_calls && request->crashes == NULL)
        pmcsdk_prove_locks(look->inspector);
    pmcsdk_threads_pin();
    for (unsigned i = 0; request->crashes != NULL && i < request->crashes->count; i++)
        add_crash(look, &request->crashes->threads[i]);
    for (uint32_t i = 0; i < slot_count(); i++)
        if (is_to_be_shown(look, slot_tid(i)))
            look_at_thread(look, slot_thread(i));
    await_answers(look);
    pmcsdk_threads_unpin();
    if (request->crashes == NULL)
        pmcsdk_now_add_tasks(&look->maker, &look->inspector->memory, request->only_open_calls);
}

struct epoch *pmcsdk_look_now(const struct now_request *request)
{
    struct arena scratch = {0};
    struct look *look = ARENA_NEW(&scratch, struct look, 1);
    struct inspector *inspector = pmcsdk_inspector_new(true);
    struct epoch *epoch = NULL;

    if (look != NULL && inspector != NULL &&
        pmcsdk_now_maker_begin(&look->maker, request->reason)) {
        look->request = request;
        look->inspector = inspector;
        look->deadlocks =
            (struct deadlock_search){inspector, table_in(&scratch, sizeof(struct waiter))};
        look_at_all(look);
        epoch = look->maker.intake.open;
    }
    if (epoch != NULL && (epoch->arena.failed || scratch.failed)) {
        pmcsdk_epoch_free(epoch);
        epoch = NULL;
    }
    pmcsdk_inspector_free(inspector);
    pmcsdk_arena_clear(&scratch);
    return epoch;
}
