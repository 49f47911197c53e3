#include "src/capture/suspensions.h"

#include "src/capture/sample_taking.h"
#include "src/capture/site.h"
#include "src/capture/tick_rate.h"
#include "src/kern_iface/clock.h"
#include "src/kern_iface/sync.h"

#include <string.h>

/* Of a thread's ordinary calls, about so many in each span are handed on. */
enum { CALLS_PER_SPAN = 10 };
#define SPAN_NS (100 * NS_PER_MS)

/* ---- Where ---- */

static void keep_site(struct site_finder *finder, void *argument)
{
    struct suspension *last = argument;

    if (finder == NULL)
        return;
    const struct site_key *key = &finder->key;

    last->depth = (uint16_t)min_u64(key->depth, SUSPENSION_FRAMES);
    last->stop = (uint8_t)(key->depth > SUSPENSION_FRAMES ? UNWIND_TOO_DEEP : key->stop);
    last->scope_path = key->scope_path;
    last->labels.bytes = key->label_bytes;
    memcpy(last->frames, site_frames(key), last->depth * sizeof *last->frames);
    memcpy(last->labels.text, site_labels(key), key->label_bytes);
    /* The stack is gone by the time that anyone could finish it, but the next will be whole. */
    if (key->stop == UNWIND_UNLEARNT &&
        EXCHANGE(pmcsdk_capture.unlearnt_pc, finder->cursor.pc, RELAXED) == 0)
        pmcsdk_doorbell_ring();
}

void pmcsdk_suspension_begin(struct suspensions *task, const struct thread_state *self,
                             uintptr_t caller)
{
    const uint32_t call = self != NULL ? self->scopes.slow.id : 0;
    struct suspension *last = &task->last;

    last->frames[0] = arch_call_address(caller);
    last->depth = 1;
    last->stop = UNWIND_NO_RULE;
    task->is_timed = call != 0 && (LOAD(pmcsdk_waits.needs, RELAXED) & NEED_SUSPENSIONS) != 0;
    if (task->is_timed) {
        task->count = task->call == call ? task->count : 0;
        task->call = call;
        last->scope_path = scope_tree_path_at(&self->scopes, 0);
        last->labels.bytes = 0;
        pmcsdk_site_find(caller, keep_site, last);
    }
}

/* ---- How long ---- */

static bool is_same_place(const struct suspension *a, const struct suspension *b)
{
    return a->scope_path == b->scope_path && a->depth == b->depth &&
           a->labels.bytes == b->labels.bytes &&
           memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) == 0 &&
           memcmp(a->labels.text, b->labels.text, a->labels.bytes) == 0;
}

static void swap_places(struct suspension *a, struct suspension *b)
{
    const struct suspension first = *a;

    *a = *b;
    *b = first;
}

/* The place with the least time gives up its frames, and joins the rest that have. */
static void make_room(struct suspensions *task)
{
    struct suspension *least = &task->last, *rest = &task->places[SUSPENSION_PLACES];

    for (struct suspension *place = task->places; place < rest; place++)
        least = place->ticks < least->ticks ? place : least;
    if (least != &task->last)
        swap_places(least, &task->last);
    if (task->count++ == SUSPENSION_PLACES) {
        *rest = task->last;
        rest->depth = 0;
        rest->stop = UNWIND_ROOT;
    } else {
        rest->ticks += task->last.ticks;
    }
    task->count = SUSPENSION_PLACES + 1;
}

void pmcsdk_suspension_end(struct suspensions *task, uint64_t ticks)
{
    if (!task->is_timed)
        return;
    task->is_timed = false;
    task->last.ticks = ticks;
    for (uint32_t i = 0; i < min_u64(task->count, SUSPENSION_PLACES); i++) {
        if (is_same_place(&task->places[i], &task->last)) {
            task->places[i].ticks += ticks;
            return;
        }
    }
    if (task->count < SUSPENSION_PLACES)
        task->places[task->count++] = task->last;
    else
        make_room(task);
}

/* ---- Handing it on ---- */

/* How many ordinary calls this one stands for; mostly none. The odds go by earlier calls alone, so
 * they do not depend on this one's time. */
static uint64_t draw_weight(void)
{
    static THREAD_LOCAL struct {
        uint64_t since_ticks, calls, earlier_calls, random;
    } pace;
    const uint64_t now = pmcsdk_inline_ticks(), span = ticks_in(SPAN_NS);

    if (now - pace.since_ticks >= span) {
        pace.earlier_calls = now - pace.since_ticks < 2 * span ? pace.calls : 0;
        pace.since_ticks = now;
        pace.calls = 0;
    }
    const uint64_t odds = max_u64(pace.earlier_calls, pace.calls++) / CALLS_PER_SPAN + 1;

    return mix_bits(++pace.random + now) % odds == 0 ? odds : 0;
}

static void queue_places(struct thread_state *self, const struct suspensions *task, uint32_t call,
                         uint64_t weight)
{
    const int event = pmcsdk_capture.plan.wall_event;

    for (uint32_t i = 0; i < task->count && event >= 0; i++) {
        const struct suspension *place = &task->places[i];
        const struct sample sample = {
            .ticks = place->since_ticks,
            .weight = weight * (uint64_t)((double)place->ticks * pmcsdk_ns_per_tick()),
            .thread_name = {"[tasks]"},
            .scope_path = place->scope_path,
            .slow_call = call,
            .label_bytes = (uint16_t)place->labels.bytes,
            .depth = place->depth,
            .event = (uint8_t)event,
            .stop = place->stop,
            .state = SAMPLE_SUSPENDED};

        if (!pmcsdk_queue_sample(self, &sample, place->frames, place->labels.text))
            PMCSDK_ADD_(self->events[event].dropped, 1);
    }
}

void pmcsdk_suspensions_hand_on(struct scope_tree *tree, bool is_slow)
{
    struct thread_state *self = (struct thread_state *)tree;
    struct suspensions *task = tree->suspensions;

    if (task == NULL || task->count == 0 || task->call != tree->slow.id)
        return;
    const uint64_t weight = is_slow ? 1 : draw_weight();

    if (weight != 0) {
        /* The ring is the handler's, so we stand in for that. */
        const signal_set mask = sys_mask(SIG_BLOCK, ALL_SIGNALS);

        STORE(self->in_handler, true, SEQ_CST); /* pairs with whoever clears `armed` */
        if (LOAD(self->armed, SEQ_CST))
            queue_places(self, task, is_slow ? task->call : 0, weight);
        STORE(self->in_handler, false, RELEASE);
        sys_mask(SIG_SETMASK, mask);
    }
    if (is_slow)
        STORE(tree->slow.sampled_id, task->call, RELAXED);
    task->count = 0;
}
