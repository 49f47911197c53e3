#include "src/producers/wall/contention.h"

#include "src/base/warnings.h"
#include "src/capture/nudge.h"
#include "src/capture/registry.h"
#include "src/producers/inspect/asking.h"
#include "src/producers/inspect/holders.h"

#include <string.h>

enum { MAX_DEBTORS = 32, MAX_DEBTS = 256 };

/* A holder that no signal has found with the lock by then holds it too briefly to be caught. */
#define LONGEST_DEBT_NS (2 * NS_PER_S)

#define MOST_CHARGES_BYTES (2 * MIB)

/* A wait, as far as it is known without its holder. */
struct debt {
    uint64_t ticks, weight_ns;
    struct lock_waiter waiter;
    unsigned debtor;
};

/* A running holder that has been asked. */
struct debtor {
    struct question *question; /* NULL if this is free */
    uint32_t index;
    pid_t tid;
    struct thread_name name;
    uint64_t since_ns;
};

/* Where a holder was. */
struct whereabouts {
    pid_t tid;
    struct thread_name name;
    enum sample_state state;
    enum unwind_stop stop;
    const struct stack *stack;            /* these two */
    const struct sample_context *context; /* may be NULL */
};

/* The holder's frames follow it, and then the text of its labels. */
struct charge {
    struct sample sample;
    struct lock_waiter waiter;
    pid_t holder;
    uint32_t bytes;
};

struct contention {
    struct buffer charges;
    size_t last_charge; /* its offset */
    struct debtor debtors[MAX_DEBTORS];
    unsigned debt_count;
    struct debt debts[MAX_DEBTS];
};

static struct contention *contention; /* mapped at the first wait */

/* The waiters of one lock mostly come one after another, and share a look at its holder. */
static uintptr_t last_lock;
static pid_t last_holder;

/* ---- Charges ---- */

static void add_charge(const struct debt *debt, const struct whereabouts *holder)
{
    const uint32_t depth = holder->stack != NULL ? holder->stack->depth : 0;
    const uint32_t label_bytes = holder->context != NULL ? holder->context->labels.bytes : 0;
    const size_t bytes =
        round_up(sizeof(struct charge) + depth * sizeof(uintptr_t) + label_bytes, 8);
    struct buffer *charges = &contention->charges;
    struct charge *charge =
        charges->size < MOST_CHARGES_BYTES ? pmcsdk_buffer_extend(charges, bytes) : NULL;

    charges->failed = false;
    if (charge == NULL) {
        pmcsdk_warn(WARN_LOCK_WAITS,
                    "'mutex' lacks some waits, because they came too fast to keep");
        return;
    }
    contention->last_charge = charges->size - bytes;
    *charge = (struct charge){
        {.ticks = debt->ticks,
         .weight = debt->weight_ns,
         .address = debt->waiter.wait.lock.address,
         .thread_name = holder->name,
         .scope_path = holder->context != NULL ? holder->context->scope_path : NO_PATH,
         .slow_call = debt->waiter.slow_call,
         .label_bytes = (uint16_t)label_bytes,
         .depth = (uint16_t)depth,
         .event = (uint8_t)pmcsdk_capture.plan.mutex_event,
         .stop = (uint8_t)(depth != 0 ? holder->stop : UNWIND_ROOT),
         .state = (uint8_t)holder->state},
        debt->waiter,
        holder->tid,
        (uint32_t)bytes};
    if (holder->stack != NULL)
        memcpy(mempcpy(charge + 1, holder->stack->frames, depth * sizeof(uintptr_t)),
               holder->context->labels.text, label_bytes);
}

/* ---- Debts ---- */

/* NULL once it has ended. */
static struct thread_state *thread_of(const struct debtor *debtor)
{
    return slot_tid(debtor->index) == debtor->tid ? slot_thread(debtor->index) : NULL;
}

/* Without an answer, the holder's stack is "[running]". */
static void pay(struct debt *debt)
{
    const struct debtor *debtor = &contention->debtors[debt->debtor];
    struct question *answer = debtor->question;
    struct whereabouts holder = {.tid = debtor->tid, .name = debtor->name};

    if (pmcsdk_ask_is_answered(answer))
        holder = (struct whereabouts){debtor->tid,  answer->name,   SAMPLE_RUNNING,
                                      answer->stop, &answer->stack, &answer->context};
    add_charge(debt, &holder);
    *debt = contention->debts[--contention->debt_count];
}

static void settle(struct debtor *debtor)
{
    for (unsigned i = contention->debt_count; i-- > 0;)
        if (&contention->debtors[contention->debts[i].debtor] == debtor)
            pay(&contention->debts[i]);
    pmcsdk_ask_end(thread_of(debtor), debtor->question);
    debtor->question = NULL;
}

static void settle_all(void)
{
    for (unsigned i = 0; i < MAX_DEBTORS; i++)
        if (contention->debtors[i].question != NULL)
            settle(&contention->debtors[i]);
}

/* The index of the one for that holder and lock, which is asked if it is new; or MAX_DEBTORS. */
static unsigned debtor_for(struct thread_state *holder, struct held_lock lock,
                           struct thread_name name)
{
    unsigned unused = MAX_DEBTORS;

    for (unsigned i = 0; i < MAX_DEBTORS; i++) {
        const struct debtor *debtor = &contention->debtors[i];

        if (debtor->question == NULL)
            unused = i;
        else if (debtor->tid == holder->tid && debtor->question->while_holding.owner == lock.owner)
            return i;
    }
    struct question *question = unused != MAX_DEBTORS ? pmcsdk_ask(holder, &lock) : NULL;

    if (question == NULL)
        return MAX_DEBTORS;
    contention->debtors[unused] =
        (struct debtor){question, holder->index, holder->tid, name, sys_now_ns()};
    return unused;
}

/* False if there is no room for it. */
static bool add_debt(struct debt debt)
{
    struct debt *same = contention->debts, *end = same + contention->debt_count;

    while (same < end &&
           (same->debtor != debt.debtor || same->waiter.slow_call != debt.waiter.slow_call))
        same++;
    if (same < end) {
        same->weight_ns += debt.weight_ns;
        same->waiter.unseen_waits += debt.waiter.unseen_waits;
        return true;
    }
    if (contention->debt_count == MAX_DEBTS || debt.debtor == MAX_DEBTORS)
        return false;
    contention->debts[contention->debt_count++] = debt;
    return true;
}

void pmcsdk_contention_tend(void)
{
    const uint64_t now_ns = sys_now_ns();

    last_lock = 0;
    for (unsigned i = 0; contention != NULL && i < MAX_DEBTORS; i++) {
        struct debtor *debtor = &contention->debtors[i];

        if (debtor->question != NULL &&
            (question_is_answered(debtor->question) || thread_of(debtor) == NULL ||
             now_ns - debtor->since_ns > LONGEST_DEBT_NS ||
             !pmcsdk_nudge(thread_of(debtor), &debtor->question->nudge)))
            settle(debtor);
    }
}

/* ---- Looks ---- */

void pmcsdk_contention_note(struct lock_waiter *waiter, const struct sighting *seen)
{
    /* A join waits for work, and not for a lock. */
    const bool waits =
        seen != NULL && (seen->wait.awaited == AWAITS_MUTEX || seen->wait.awaited == AWAITS_RWLOCK);

    waiter->wait.awaited = AWAITS_NO_LOCK;
    if (!waits)
        return;
    waiter->wait = seen->wait;
    waiter->unseen_waits = 1;
    waiter->slow_call = seen->context.slow_call;
    waiter->scope_path = seen->context.scope_path;
    waiter->depth = (uint32_t)min_u64(seen->stack.depth, WAITER_FRAMES);
    memcpy(waiter->frames, seen->stack.frames, waiter->depth * sizeof *waiter->frames);
}

static void charge_thread(struct inspector *inspector, struct debt debt,
                          struct thread_state *thread)
{
    struct whereabouts holder = {.tid = thread->tid, .name = pmcsdk_thread_last_name(thread)};

    if (inspector->may_open_files)
        pmcsdk_proc_thread_name(thread->tid, holder.name.text);
    const struct sighting *seen = pmcsdk_inspect_thread(
        inspector, (struct inspection){.thread = thread, .cpu_ns = pmcsdk_thread_cpu_ns(thread)});

    /* It may have let go and blocked elsewhere since the lock was read. */
    if (seen != NULL && seen->state == SAMPLE_WAITING &&
        pmcsdk_holder_of(inspector, &debt.waiter.wait).tid == thread->tid) {
        add_charge(&debt, &(struct whereabouts){holder.tid, holder.name, SAMPLE_WAITING, seen->stop,
                                                &seen->stack, &seen->context});
        last_lock = debt.waiter.slow_call == 0 ? debt.waiter.wait.lock.address : 0;
        last_holder = thread->tid;
        return;
    }
    debt.debtor = debtor_for(thread, debt.waiter.wait.lock, holder.name);
    if (!add_debt(debt))
        add_charge(&debt, &holder);
}

void pmcsdk_contention_charge(struct inspector *inspector, struct lock_waiter *waiter,
                              uint64_t weight_ns)
{
    if (waiter->wait.awaited == AWAITS_NO_LOCK ||
        (contention == NULL && (contention = sys_map(sizeof *contention)) == NULL))
        return;
    const struct holder holder = pmcsdk_holder_of(inspector, &waiter->wait);
    const struct debt debt = {pmcsdk_inline_ticks(), weight_ns, *waiter, 0};

    waiter->unseen_waits = 0;
    if (holder.is_ours)
        return;
    if (last_lock == waiter->wait.lock.address && last_holder == holder.tid &&
        waiter->slow_call == 0 && contention->charges.size != 0) {
        struct charge *last = (void *)(contention->charges.data + contention->last_charge);

        last->sample.weight += weight_ns;
        last->waiter.unseen_waits += debt.waiter.unseen_waits;
        return;
    }
    struct thread_state *thread = holder.tid != 0 ? pmcsdk_thread_find(holder.tid) : NULL;

    last_lock = 0;
    if (thread != NULL)
        charge_thread(inspector, debt, thread);
    else
        add_charge(&debt, &(struct whereabouts){.name = {"[unknown]"}, .state = SAMPLE_NO_HOLDER});
}

/* ---- Collecting ---- */

/* A slow call is explained once, as it is collected, and cannot wait for an answer. */
static void pay_for_slow_calls(struct slow_batch ended)
{
    for (const struct finished_call *call; (call = pmcsdk_slow_queue_next(&ended)) != NULL;)
        for (unsigned i = contention->debt_count; i-- > 0;)
            if (call->id != 0 && contention->debts[i].waiter.slow_call == call->id)
                pay(&contention->debts[i]);
}

static void deliver(struct intake *intake, const struct charge *charge)
{
    const uintptr_t *frames = (const uintptr_t *)(charge + 1);
    const struct sample waiter = {.ticks = charge->sample.ticks,
                                  .thread_name = {""},
                                  .scope_path = charge->waiter.scope_path,
                                  .depth = (uint16_t)charge->waiter.depth,
                                  .event = charge->sample.event,
                                  .stop = charge->waiter.depth < WAITER_FRAMES ? UNWIND_ROOT
                                                                               : UNWIND_TOO_DEEP};
    const struct lock_wait_facts facts = {
        charge->holder, charge->waiter.unseen_waits,
        charge->sample.slow_call != 0 ? pmcsdk_intake_stack(intake, &waiter, charge->waiter.frames)
                                      : NO_INDEX};

    pmcsdk_intake_lock_wait(intake, &charge->sample, frames,
                            (const char *)(frames + charge->sample.depth), facts);
}

void pmcsdk_contention_collect(struct intake *intake)
{
    if (contention == NULL)
        return;
    struct buffer *charges = &contention->charges;

    if (intake->depth == COLLECT_THOROUGH)
        settle_all();
    pay_for_slow_calls(intake->slow_calls);
    for (size_t at = 0; at < charges->size; at += ((struct charge *)(charges->data + at))->bytes)
        deliver(intake, (const struct charge *)(charges->data + at));
    charges->size = last_lock = 0;
}

void pmcsdk_contention_discard(void)
{
    if (contention == NULL)
        return;
    settle_all();
    pmcsdk_buffer_free(&contention->charges);
    sys_unmap(contention, sizeof *contention);
    contention = NULL;
}

/* The observer may have been changing it, so its memory is left alone. */
void pmcsdk_contention_forget(void)
{
    contention = NULL;
}
