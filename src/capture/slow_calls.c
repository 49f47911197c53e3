#include "src/capture/slow_calls.h"

#include "src/capture/lifetimes.h"
#include "src/capture/scope_nodes.h"
#include "src/capture/slow_queue.h"
#include "src/capture/suspensions.h"
#include "src/kern_iface/sys.h"

#include <string.h>
#include <sys/prctl.h>

/* A thread takes so many ids at once, or all threads would write one word on every call. */
enum { ID_BLOCK = 1024 };

static uint32_t next_block;

/* ---- The descendants of a call ---- */

/* Only the difference between two of these is used, so it may wrap around. */
static uint32_t calls_of(const struct scope_node *node)
{
    return (uint32_t)(node->shared.calls + (node->extras != NULL ? node->extras->now.untimed : 0));
}

/* The first `carried` parts are from before the call was last suspended. NULL if there is no room.
 */
static struct followed_part *part_for(struct followed_call *call, uint32_t carried,
                                      const struct scope_node *node)
{
    uint32_t i = 0;

    while (i < carried && call->parts[i].path != node->path)
        i++;
    if (i == carried && call->part_count == MAX_SLOW_PARTS) {
        call->lacks_parts = true;
        return NULL;
    }
    if (i == carried)
        call->parts[i = call->part_count++] = (struct followed_part){.path = node->path};
    call->parts[i].node = node;
    return &call->parts[i];
}

/* Children come before their own, so that it is the deepest that find no room. */
static bool follow_below(struct followed_call *call, uint32_t carried,
                         const struct scope_node *parent)
{
    uint32_t slot = 0;

    for (const struct scope_node *node; (node = next_child(parent, &slot)) != NULL;) {
        struct followed_part *part = part_for(call, carried, node);

        if (part == NULL)
            return false;
        part->calls -= calls_of(node);
        part->ticks -= node->shared.total_ticks;
    }
    slot = 0;
    for (const struct scope_node *node; (node = next_child(parent, &slot)) != NULL;)
        if (!follow_below(call, carried, node))
            return false;
    return true;
}

static void follow(const struct scope_tree *tree, struct followed_call *call,
                   const struct scope_node *node)
{
    call->newest_node = tree->nodes;
    if (node->shared.child_count != 0)
        follow_below(call, call->part_count, node);
}

static bool is_below(const struct scope_node *node, uint32_t path)
{
    do
        node = parent_of(node);
    while (node->path != path && node->path != NO_PATH);
    return node->path == path;
}

/* Leaves the parts that have calls, with their true sums. */
static void settle(const struct scope_tree *tree, struct followed_call *call)
{
    uint32_t kept = 0;

    for (const struct scope_node *node = tree->nodes; node != call->newest_node; node = node->next)
        if (is_below(node, call->path))
            part_for(call, call->part_count, node);
    for (uint32_t i = 0; i < call->part_count; i++) {
        struct followed_part part = call->parts[i];

        part.calls += part.node != NULL ? calls_of(part.node) : 0;
        part.ticks += part.node != NULL ? part.node->shared.total_ticks : 0;
        part.node = NULL;
        if (part.calls != 0)
            call->parts[kept++] = part;
    }
    call->part_count = kept;
}

/* ---- Calls ---- */

static uint32_t followed_count(const struct scope_tree *tree)
{
    return tree->followed != NULL ? tree->followed->count : 0;
}

static struct followed_call *followed_call_of(const struct scope_tree *tree,
                                              const struct scope_node *node)
{
    for (uint32_t i = 0; i < followed_count(tree); i++)
        if (tree->followed->calls[i].path == node->path)
            return &tree->followed->calls[i];
    return NULL;
}

static uint32_t new_id(struct scope_tree *tree)
{
    if (++tree->last_slow_id % ID_BLOCK == 0 || tree->last_slow_id < ID_BLOCK)
        tree->last_slow_id =
            (FETCH_ADD(next_block, 1, RELAXED) % (UINT32_MAX / ID_BLOCK) + 1) * ID_BLOCK;
    return tree->last_slow_id;
}

static bool can_follow(struct scope_tree *tree)
{
    if (tree->followed == NULL)
        tree->followed = pmcsdk_scope_memory(tree, sizeof *tree->followed, false);
    return tree->followed != NULL;
}

/* `wall` reads this of every thread in every round, so it is not in the tree. */
static inline void note_arrival(const struct scope_tree *tree, uint64_t ticks)
{
    const uint32_t index = ((const struct thread_state *)tree)->index;
    STORE(lifetime_at(index)->call_ticks, ticks, RELAXED);
    rouse_observer();
}

void pmcsdk_slow_begin(struct scope_tree *tree, const struct scope_node *node, uint64_t now)
{
    if (can_follow(tree) && tree->followed->count < MAX_FOLLOWED_CALLS) {
        struct followed_call *call = &tree->followed->calls[tree->followed->count++];

        call->path = node->path;
        call->part_count = call->ended_labels.bytes = 0;
        call->was_suspended = call->lacks_parts = false;
        follow(tree, call, node);
    }
    if (tree->slow.id == 0) {
        tree->slow.path = node->path;
        note_arrival(tree, now);
        STORE(tree->slow.id, new_id(tree), RELAXED);
    }
}

void pmcsdk_slow_end(struct scope_tree *tree, const struct scope_node *node)
{
    const struct followed_call *call = followed_call_of(tree, node);

    if (call != NULL)
        tree->followed->count = (uint32_t)(call - tree->followed->calls);
    if (tree->slow.path == node->path) {
        if (tree->suspensions != NULL)
            pmcsdk_suspensions_hand_on(tree, false);
        tree->slow.path = NO_PATH;
        STORE(tree->slow.id, 0, RELAXED);
    }
}

static void describe(const struct scope_tree *tree, struct followed_call *call,
                     struct finished_call *finished)
{
    finished->tid = (uint32_t)sys_gettid();
    finished->thread = (struct thread_name){""};
    SYS(prctl, PR_GET_NAME, finished->thread.text);
    finished->was_suspended = call != NULL && call->was_suspended;
    finished->part_count = finished->ended_labels.bytes = 0;
    pmcsdk_labels_copy(tree->labels, tree->bounds, 0, &finished->live_labels);
    if (call != NULL) {
        settle(tree, call);
        finished->ended_labels = call->ended_labels;
        finished->part_count = call->part_count;
        memcpy(finished->parts, call->parts, call->part_count * sizeof *call->parts);
    }
    finished->lacks_parts = call == NULL || call->lacks_parts;
}

/* Each store pairs with a load in pmcsdk_observed_end_call(). */
static void remember(struct last_slow_call *last, const struct finished_call *finished)
{
    STORE(last->id, 0, RELAXED);
    STORE(last->end_ticks, finished->end_ticks, RELEASE);
    STORE(last->ticks, awake_ticks_of(finished), RELEASE);
    STORE(last->off_cpu_ticks, finished->off_cpu_ticks, RELEASE);
    STORE(last->id, finished->id, RELEASE);
}

/* A call that is not open has outlived its parent, as on fibers that are not tasks. What is open
 * now is another's. */
void pmcsdk_slow_judge(struct scope_tree *tree, struct scope_node *node, struct tick_span span,
                       bool is_open)
{
    const uint32_t rule = node->slow_rule_1 - 1, id = is_open ? tree->slow.id : 0;
    const uint64_t ticks = span.awake_ticks;
    struct own_work work;

    if (!pmcsdk_slow_is_over(node->slow_rule_1, name_of(node), ticks))
        return;
    if (pmcsdk_scope_extras(tree, node, true) != NULL)
        PMCSDK_ADD_(node->extras->now.slow, 1);
    if (id != 0)
        pmcsdk_suspensions_hand_on(tree, true);
    struct finished_call *finished =
        pmcsdk_slow_queue_claim(rule, ticks, id != 0 && LOAD(tree->slow.sampled_id, RELAXED) == id);
    if (finished == NULL)
        return;

    pmcsdk_own_work_begin(tree->counters, &work);
    finished->rule = rule;
    finished->path = node->path;
    finished->id = id;
    finished->start_ticks = span.start_ticks;
    finished->end_ticks = span.end_ticks;
    finished->asleep_ticks = span.end_ticks - span.start_ticks - ticks;
    finished->off_cpu_ticks = is_open ? min_u64(tree->open_off_cpu_ticks[node->depth], ticks) : 0;
    describe(tree, is_open ? followed_call_of(tree, node) : NULL, finished);
    if (id != 0 && tree->slow.path == node->path)
        remember(&tree->last_slow, finished);
    pmcsdk_slow_queue_publish(finished);
    pmcsdk_own_work_end(tree->counters, &work);
}

void pmcsdk_slow_note_ended_label(struct scope_tree *tree, uint32_t index)
{
    for (uint32_t i = 0; i < followed_count(tree); i++)
        pmcsdk_labels_remember(tree->labels, index, &tree->followed->calls[i].ended_labels);
}

/* ---- Tasks ---- */

static void copy_call(struct followed_call *to, const struct followed_call *from)
{
    memcpy(to, from, offsetof(struct followed_call, ended_labels.text) + from->ended_labels.bytes);
    memcpy(to->parts, from->parts, from->part_count * sizeof *from->parts);
}

void pmcsdk_slow_swap(struct scope_tree *tree, struct outermost_call *outermost,
                      struct followed_calls *calls)
{
    const struct outermost_call own_outermost = {tree->slow.id, tree->slow.path,
                                                 LOAD(tree->slow.sampled_id, RELAXED)};
    const uint32_t own = followed_count(tree);
    const uint32_t other = calls->count != 0 && can_follow(tree) ? calls->count : 0;

    for (uint32_t i = 0; i < max_u64(own, other); i++) {
        struct followed_call *call = &tree->followed->calls[i], leaving;

        if (i < own) {
            settle(tree, call);
            call->was_suspended = true;
            copy_call(&leaving, call);
        }
        if (i < other)
            copy_call(call, &calls->calls[i]);
        if (i < own)
            copy_call(&calls->calls[i], &leaving);
    }
    if (tree->followed != NULL)
        tree->followed->count = other;
    calls->count = own;

    tree->slow.path = outermost->path;
    if (outermost->id != 0)
        note_arrival(tree, pmcsdk_inline_ticks());
    STORE(tree->slow.id, outermost->id, RELAXED);
    STORE(tree->slow.sampled_id, outermost->sampled_id, RELAXED);
    *outermost = own_outermost;
}

/* At the memory cap, this thread may have found no room for the node of a call. */
void pmcsdk_slow_follow_again(struct scope_tree *tree)
{
    uint32_t found = 0;
    bool has_outermost = false;

    for (const struct scope_node *node = current_node(tree); node != &tree->root;
         node = parent_of(node)) {
        struct followed_call *call = followed_call_of(tree, node);

        if (call != NULL)
            follow(tree, call, node);
        found += call != NULL;
        has_outermost |= node->path == tree->slow.path;
    }
    if (tree->followed != NULL)
        tree->followed->count = found;
    if (!has_outermost)
        STORE(tree->slow.id, 0, RELAXED);
}
