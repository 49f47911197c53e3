#include "src/producers/wall/ledger.h"

#include <string.h>

/* Blocked time that so many looks in a row have missed is not in the wait that the next one sees.
 */
enum { UNLUCKY_LOOKS = 8 };

/* Enough votes to share the time fairly. With only one there is no hurry. */
#define BUSY_SETTLING_NS NS_PER_S
#define IDLE_SETTLING_NS (10 * NS_PER_S)

/* Consecutive looks at one place. Its frames follow it, and then the text of its labels. */
struct vote {
    uint64_t ns; /* since the last settlement */
    uint64_t ticks;
    /* Weights to hand over: in its own state; of the wait for a CPU after it; in its slow call. */
    uint64_t due_ns, due_queued_ns, due_call_ns;
    uint32_t scope_path, slow_call;
    uint16_t depth, label_bytes;
    uint8_t state, stop;
};

static uint32_t words_for(size_t depth, size_t label_bytes)
{
    const size_t bytes = sizeof(struct vote) + depth * sizeof(uintptr_t) + label_bytes;
    return (uint32_t)(round_up(bytes, sizeof(uint64_t)) / sizeof(uint64_t));
}

static uint32_t words_of(const struct vote *vote)
{
    return words_for(vote->depth, vote->label_bytes);
}

static uintptr_t *frames_of(struct vote *vote)
{
    return (uintptr_t *)(vote + 1);
}

static char *labels_of(struct vote *vote)
{
    return (char *)(frames_of(vote) + vote->depth);
}

static struct vote *vote_at(struct ledger *ledger, uint32_t word)
{
    return word < ledger->used ? (struct vote *)&ledger->words[word] : NULL;
}

static struct vote *next_vote(struct ledger *ledger, const struct vote *vote)
{
    return vote_at(ledger, (uint32_t)((const uint64_t *)vote - ledger->words) + words_of(vote));
}

static struct vote *open_vote(struct ledger *ledger)
{
    return ledger->is_open ? vote_at(ledger, ledger->last) : NULL;
}

static uint64_t positive(int64_t ns)
{
    return ns > 0 ? (uint64_t)ns : 0;
}

void pmcsdk_ledger_begin(struct ledger *ledger, uint64_t period_ns, uint64_t from_ns,
                         uint64_t cpu_ns, uint64_t queued_ns)
{
    memset(ledger, 0, offsetof(struct ledger, words));
    ledger->period_ns = period_ns;
    ledger->looked_ns = ledger->settled_ns = from_ns;
    ledger->cpu_ns = ledger->settled_cpu_ns = cpu_ns;
    ledger->settled_queued_ns = queued_ns;
}

enum sample_state pmcsdk_ledger_state(const struct ledger *ledger)
{
    return ledger->is_open ? ((const struct vote *)&ledger->words[ledger->last])->state
                           : SAMPLE_RUNNING;
}

/* ---- Looks ---- */

/* In a slow call, two waits at one place may be those of two calls within it. */
static bool is_same_place(struct vote *vote, const struct sighting *seen)
{
    const struct sample_context *context = &seen->context;

    return vote->state == seen->state && vote->stop == seen->stop &&
           vote->scope_path == context->scope_path && vote->slow_call == 0 &&
           context->slow_call == 0 && vote->depth == seen->stack.depth &&
           vote->label_bytes == context->labels.bytes &&
           memcmp(frames_of(vote), seen->stack.frames, vote->depth * sizeof(uintptr_t)) == 0 &&
           memcmp(labels_of(vote), context->labels.text, vote->label_bytes) == 0;
}

/* A look that finds no room costs no time: that goes to the other votes. */
static struct vote *add_vote(struct ledger *ledger, struct vote place, const uintptr_t *frames,
                             const char *labels)
{
    if (ledger->used + words_of(&place) > LEDGER_WORDS) {
        ledger->dropped++;
        return NULL;
    }
    ledger->last = ledger->used;
    ledger->used += words_of(&place);

    struct vote *vote = vote_at(ledger, ledger->last);
    *vote = place;
    vote->ns = vote->due_ns = vote->due_queued_ns = vote->due_call_ns = 0;
    memcpy(frames_of(vote), frames, vote->depth * sizeof(uintptr_t));
    memcpy(labels_of(vote), labels, vote->label_bytes);
    return vote;
}

/* All the time off the CPU, up to the last look, that no sample has yet. */
static int64_t unpaid_ns(const struct ledger *ledger)
{
    return ledger->owed_ns + (int64_t)(ledger->looked_ns - ledger->settled_ns) -
           (int64_t)(ledger->cpu_ns - ledger->settled_cpu_ns);
}

/* The collector needs a call's samples as soon as it ends, so they cannot wait for a settlement. */
static uint64_t pay_call(struct ledger *ledger, struct vote *vote, uint64_t ns)
{
    ns = min_u64(ns, positive(unpaid_ns(ledger)));
    vote->due_call_ns += ns;
    ledger->call_paid_ns += ns;
    ledger->owed_ns -= (int64_t)ns;
    ledger->owed_queued_ns -= vote->state == SAMPLE_RUNNABLE ? (int64_t)ns : 0;
    return ns;
}

void pmcsdk_ledger_extend(struct ledger *ledger, uint64_t now_ns, uint64_t cpu_ns)
{
    if (ledger->is_open)
        open_vote(ledger)->ns += excess(now_ns, ledger->looked_ns);
    if (cpu_ns > ledger->cpu_ns)
        ledger->starved_ns = 0;
    ledger->looked_ns = max_u64(ledger->looked_ns, now_ns);
    ledger->cpu_ns = max_u64(ledger->cpu_ns, cpu_ns);
}

/* The open vote has every round that did not look, and what a look finds gets the look's whole
 * reach, at that vote's cost. So each place gets on average just its time, however seldom we look.
 */
static void cast(struct ledger *ledger, const struct look *look, struct vote *before,
                 struct vote *vote)
{
    const uint64_t gap_ns = excess(look->now_ns, ledger->looked_ns);
    const uint64_t off_cpu_ns = excess(gap_ns, excess(look->cpu_ns, ledger->cpu_ns));
    const uint64_t reach_ns = min_u64(look->reach_ns, gap_ns + (before != NULL ? before->ns : 0));
    const bool starves = vote != NULL && vote == before && vote->state == SAMPLE_RUNNABLE &&
                         look->cpu_ns == ledger->cpu_ns;

    ledger->starved_ns = starves ? ledger->starved_ns + gap_ns : 0;
    if (before != NULL)
        before->ns = before->ns + gap_ns - reach_ns;
    ledger->is_open = false;
    pmcsdk_ledger_extend(ledger, look->now_ns, look->cpu_ns);
    ledger->is_open = vote != NULL;
    if (vote == NULL)
        return;
    if (vote != before && vote->state == SAMPLE_RUNNABLE && look->reach_ns > 2 * ledger->period_ns)
        ledger->late_ns = off_cpu_ns;
    vote->ns += reach_ns;
    vote->ticks = look->ticks;
    if (vote->slow_call != ledger->call)
        ledger->call_paid_ns = 0;
    if (before != NULL && before != vote && vote->slow_call != 0 &&
        before->slow_call == vote->slow_call)
        before->ns -= pay_call(ledger, before, min_u64(before->ns, excess(gap_ns, reach_ns)));
    ledger->call = vote->slow_call;

    /* The rest of the vote stands for calls that no look saw. Our own thread may have pushed this
     * one off its CPU, so a sighting is no evidence of how long it has been runnable. */
    const uint64_t most_ns =
        min_u64(vote->state == SAMPLE_RUNNABLE ? off_cpu_ns : gap_ns, look->call_age_ns);
    if (vote->slow_call != 0)
        vote->ns -= pay_call(ledger, vote, min_u64(vote->ns, most_ns));
}

bool pmcsdk_ledger_note(struct ledger *ledger, const struct look *look, const struct sighting *seen)
{
    struct vote *before = open_vote(ledger), *vote = NULL;

    if (seen != NULL && before != NULL && is_same_place(before, seen))
        vote = before;
    else if (seen != NULL)
        vote = add_vote(ledger,
                        (struct vote){.scope_path = seen->context.scope_path,
                                      .slow_call = seen->context.slow_call,
                                      .depth = (uint16_t)seen->stack.depth,
                                      .label_bytes = (uint16_t)seen->context.labels.bytes,
                                      .state = (uint8_t)seen->state,
                                      .stop = (uint8_t)seen->stop},
                        seen->stack.frames, seen->context.labels.text);
    cast(ledger, look, before, vote);
    return vote != NULL && vote == before;
}

bool pmcsdk_ledger_note_still(struct ledger *ledger, const struct look *look,
                              enum sample_state state)
{
    struct vote *before = open_vote(ledger), *vote = before;

    if (before != NULL && before->state != state) {
        struct vote woken = *before;

        woken.state = (uint8_t)state;
        vote = add_vote(ledger, woken, frames_of(before), labels_of(before));
    }
    cast(ledger, look, before, vote);
    return vote != NULL && vote == before;
}

/* No call that is longer than any gap between two looks goes unseen, so its votes need stand for no
 * other. Left alone, they would show its waits among those of the ordinary calls. */
void pmcsdk_ledger_end_call(struct ledger *ledger, const struct ended_call *call)
{
    struct vote *last = open_vote(ledger);

    if (call->id == 0 || call->id != ledger->call)
        return;
    ledger->call = 0;
    if (call->duration_ns < ledger->period_ns + ledger->period_ns / 2)
        return;
    if (last != NULL) {
        const uint64_t rest_ns = min_u64(excess(call->off_cpu_ns, ledger->call_paid_ns),
                                         excess(call->end_ns, ledger->looked_ns));

        ledger->looked_ns += rest_ns;
        ledger->is_open = false;
        pay_call(ledger, last, rest_ns);
    }
    for (struct vote *vote = vote_at(ledger, 0); vote != NULL; vote = next_vote(ledger, vote))
        vote->ns = vote->slow_call == call->id ? 0 : vote->ns;
}

/* ---- Settlements ---- */

static uint64_t votes_for(struct ledger *ledger, enum sample_state state)
{
    uint64_t ns = 0;

    for (struct vote *vote = vote_at(ledger, 0); vote != NULL; vote = next_vote(ledger, vote))
        ns += vote->state == state ? vote->ns : 0;
    return ns;
}

static void share(struct ledger *ledger, enum sample_state state, uint64_t ns)
{
    uint64_t votes_ns = votes_for(ledger, state);

    for (struct vote *vote = vote_at(ledger, 0); vote != NULL; vote = next_vote(ledger, vote)) {
        if (vote->state != state || vote->ns == 0)
            continue;
        const double part = (double)ns * (double)vote->ns / (double)votes_ns;
        const uint64_t weight = vote->ns == votes_ns ? ns : min_u64((uint64_t)part, ns);

        vote->due_ns += weight;
        ns -= weight;
        votes_ns -= vote->ns;
        vote->ns = 0;
    }
}

/* A thread that no look found runnable has waited for a CPU in short spells: those of waking up. */
static void add_to_longest_wait(struct ledger *ledger, uint64_t queued_ns)
{
    struct vote *longest = NULL;

    for (struct vote *vote = vote_at(ledger, 0); vote != NULL; vote = next_vote(ledger, vote))
        if (vote->ns > (longest != NULL ? longest->ns : 0))
            longest = vote;
    *(longest != NULL ? &longest->due_queued_ns : &ledger->unplaced_queued_ns) += queued_ns;
}

/* A debt that the kernel has not counted by the time that the thread runs was for something else,
 * such as time that a hypervisor took. */
static void owe_queued_time(struct ledger *ledger, uint64_t queued_ns)
{
    if (queued_ns == QUEUED_UNKNOWN || ledger->settled_queued_ns == QUEUED_UNKNOWN)
        ledger->owed_queued_ns = (int64_t)min_u64(
            votes_for(ledger, SAMPLE_RUNNABLE),
            excess(positive(unpaid_ns(ledger)), votes_for(ledger, SAMPLE_WAITING)));
    else
        ledger->owed_queued_ns += (int64_t)(excess(queued_ns, ledger->settled_queued_ns) +
                                            ledger->starved_ns - ledger->settled_starved_ns);
    if (ledger->cpu_ns != ledger->settled_cpu_ns)
        ledger->owed_queued_ns = (int64_t)positive(ledger->owed_queued_ns);
    ledger->settled_queued_ns = queued_ns;
    ledger->settled_starved_ns = ledger->starved_ns;
}

/* A young call is left to end first, since only then is it known what its votes stand for. */
bool pmcsdk_ledger_is_due(const struct ledger *ledger, uint64_t call_age_ns)
{
    const bool has_one_vote = ledger->is_open && ledger->last == 0;
    const bool may_wait = has_one_vote || (ledger->call != 0 && call_age_ns < BUSY_SETTLING_NS);

    return ledger_is_filling(ledger) || ledger->looked_ns - ledger->settled_ns >=
                                            (may_wait ? IDLE_SETTLING_NS : BUSY_SETTLING_NS);
}

void pmcsdk_ledger_settle(struct ledger *ledger, uint64_t queued_ns, bool in_full)
{
    const uint64_t waiting_votes = votes_for(ledger, SAMPLE_WAITING);
    const uint64_t runnable_votes = votes_for(ledger, SAMPLE_RUNNABLE);
    const uint64_t luck_ns = UNLUCKY_LOOKS * ledger->period_ns;
    const int64_t off_cpu_ns = unpaid_ns(ledger);

    owe_queued_time(ledger, queued_ns);
    uint64_t runnable_ns = min_u64(positive(ledger->owed_queued_ns), positive(off_cpu_ns));
    const uint64_t blocked_ns = positive(off_cpu_ns) - runnable_ns;
    uint64_t waiting_ns = min_u64(blocked_ns, 2 * waiting_votes + luck_ns);

    /* What the waits cannot explain goes to a thread that was seen runnable, or stays unsampled. */
    const uint64_t strange_ns = blocked_ns - waiting_ns;
    const uint64_t advance_ns = min_u64(strange_ns, excess(runnable_votes, runnable_ns));
    runnable_ns += advance_ns;
    if (runnable_votes == 0 && runnable_ns < ledger->period_ns && !in_full)
        runnable_ns = 0;
    if (waiting_votes == 0)
        waiting_ns = 0;

    if (runnable_votes == 0)
        add_to_longest_wait(ledger, runnable_ns);
    share(ledger, SAMPLE_RUNNABLE, runnable_ns);
    share(ledger, SAMPLE_WAITING, waiting_ns);

    ledger->owed_ns = off_cpu_ns - (int64_t)(runnable_ns + waiting_ns + strange_ns - advance_ns);
    ledger->owed_queued_ns -= (int64_t)runnable_ns;
    /* More would eat into later waits, without an earlier one having had that time. */
    const int64_t most_owed_ns = (int64_t)(ledger->period_ns + ledger->late_ns);

    if (ledger->owed_queued_ns > most_owed_ns)
        ledger->owed_queued_ns = most_owed_ns;
    if (runnable_votes == 0)
        ledger->late_ns = 0;
    ledger->elapsed_ns += ledger->looked_ns - ledger->settled_ns;
    ledger->settled_ns = ledger->looked_ns;
    ledger->settled_cpu_ns = ledger->cpu_ns;
}

/* ---- Handing over ---- */

static void hand_over(struct vote *vote, ledger_visitor *visit, void *argument)
{
    const struct {
        uint64_t weight;
        uint32_t slow_call;
        uint8_t state;
    } parts[] = {{vote->due_call_ns, vote->slow_call, vote->state},
                 {vote->due_ns, 0, vote->state},
                 {vote->due_queued_ns, 0, SAMPLE_RUNNABLE}};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].weight != 0)
            visit(argument,
                  &(struct sample){.ticks = vote->ticks,
                                   .weight = parts[i].weight,
                                   .scope_path = vote->scope_path,
                                   .slow_call = parts[i].slow_call,
                                   .label_bytes = vote->label_bytes,
                                   .depth = vote->depth,
                                   .stop = vote->stop,
                                   .state = parts[i].state},
                  frames_of(vote), labels_of(vote));
    vote->due_call_ns = vote->due_ns = vote->due_queued_ns = 0;
}

void pmcsdk_ledger_hand_over(struct ledger *ledger, ledger_visitor *visit, void *argument)
{
    const struct vote *open = open_vote(ledger);
    struct vote nowhere = {.due_queued_ns = ledger->unplaced_queued_ns, .stop = UNWIND_ROOT};
    uint32_t kept = 0;

    for (struct vote *vote = vote_at(ledger, 0), *next; vote != NULL; vote = next) {
        const uint32_t words = words_of(vote);

        next = next_vote(ledger, vote);
        hand_over(vote, visit, argument);
        if (vote->ns == 0 && vote != open)
            continue;
        memmove(&ledger->words[kept], vote, words * sizeof(uint64_t));
        ledger->last = kept;
        kept += words;
    }
    ledger->used = kept;
    hand_over(&nowhere, visit, argument);
    ledger->unplaced_queued_ns = 0;
}
