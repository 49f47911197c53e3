#include "src/capture/scope_tree.h"

#include "src/kern_iface/sys.h"

#include <errno.h>

/* The `state` of a call that is counted but not timed, because its node is already open. */
enum { NESTED = PMCSDK_INLINE_ENDED + 0x10000 };

/* The `state` of a call whose counters are read, and the gate while there are any: the inline paths
 * then leave the work to us. */
enum { COUNTED = NESTED + 0x10000 };

/* The CPU clock costs up to a microsecond, so it is read at most this often. */
#define CLOCK_INTERVAL_NS (200 * NS_PER_US)
/* No wait is shorter, and no reading of the clock is longer. */
#define SHORTEST_WAIT_NS (10 * NS_PER_US)

static uint64_t generation = 1;
static uint64_t ticks_per_ms = NS_PER_MS;
static uint32_t counted_every;

static struct scope_node *node_of(struct pmcsdk_inline_node *shared)
{
    return (struct scope_node *)shared;
}

static struct scope_node *current_node(const struct scope_tree *tree)
{
    return node_of(LOAD(tree->shared.current, RELAXED));
}

static uint64_t ticks_in(uint64_t ns)
{
    const uint64_t rate = LOAD(ticks_per_ms, RELAXED);
    return ns / NS_PER_MS * rate + ns % NS_PER_MS * rate / NS_PER_MS;
}

void pmcsdk_scope_trees_calibrate(double ns_per_tick)
{
    STORE(ticks_per_ms, (uint64_t)((double)NS_PER_MS / ns_per_tick), RELAXED);
}

void pmcsdk_scope_trees_open(uint32_t counters_every)
{
    STORE(counted_every, counters_every, RELAXED);
    STORE(pmcsdk_inline_gate, counters_every != 0 ? COUNTED : PMCSDK_INLINE_LAYOUT, RELEASE);
}

void pmcsdk_scope_trees_close(void)
{
    STORE(pmcsdk_inline_gate, 0, RELAXED);
}

void pmcsdk_scope_tree_init(struct scope_tree *tree, struct stack_bounds *bounds,
                            struct thread_counters *counters, struct budget *budget, void *memory,
                            size_t bytes)
{
    tree->root.shared.children = pmcsdk_no_children;
    tree->shared.current = &tree->root.shared;
    tree->bounds = bounds;
    tree->counters = counters;
    tree->arena.budget = budget;
    pmcsdk_arena_seed(&tree->arena, memory, bytes);
}

/* New detail may fill six eighths of the memory cap. "[other]" may fill one more, and has the last
 * of the tree's own memory to itself. */
static void *allocate(struct scope_tree *tree, size_t bytes, bool is_other)
{
    const int host_errno = errno;

    tree->arena.eighths = is_other ? 7 : 6;
    tree->arena.keep_bytes = is_other ? 0 : 6 * KIB;
    void *memory = pmcsdk_arena_alloc(&tree->arena, bytes);
    errno = host_errno;
    return memory;
}

/* ---- Generations ---- */

void pmcsdk_scope_trees_reset(void)
{
    FETCH_ADD(generation, 1, SEQ_CST);
}

void pmcsdk_scope_tree_notify(struct scope_tree *tree)
{
    STORE(tree->shared.deadline_ticks, 0, SEQ_CST); /* pairs with the end of read_clock() */
}

bool pmcsdk_scope_tree_is_current(const struct scope_tree *tree)
{
    return LOAD(tree->generation, ACQUIRE) == LOAD(generation, SEQ_CST); /* pairs with clear() */
}

static void clear(struct scope_tree *tree, uint64_t now)
{
    const uint64_t newest = LOAD(generation, SEQ_CST);

    for (struct scope_node *node = tree->nodes; node != NULL; node = node->next) {
        shared_u64 *const counts[] = {&node->shared.total_ticks, &node->shared.self_ticks,
                                      &node->off_cpu_ticks,      &node->open_off_cpu_ticks,
                                      &node->shared.max_ticks,   &node->untimed_calls,
                                      &node->abandoned_calls};

        for (size_t i = 0; i < COUNT_OF(counts); i++)
            STORE(*counts[i], 0, RELAXED);
        STORE(node->shared.owed_bucket, &node->no_bucket, RELAXED);
        if (node->counts != NULL)
            pmcsdk_scope_counts_clear(node->counts);
        for (size_t row = 0; row < PMCSDK_INLINE_ROWS; row++)
            for (size_t i = 0; node->shared.rows[row] != NULL && i < PMCSDK_INLINE_ROW_BUCKETS; i++)
                STORE(node->shared.rows[row][i], 0, RELAXED);
    }
    STORE(tree->lost_calls, 0, RELAXED);
    tree->counters->open_calls = 0;
    tree->epoch_ticks = now;
    STORE(tree->generation, newest, RELEASE);
}

/* ---- Time off the CPU ---- */

static void charge_off_cpu(struct scope_tree *tree, uint64_t ticks)
{
    for (struct scope_node *node = current_node(tree); ticks != 0 && node != &tree->root;
         node = node_of(node->shared.parent))
        node->open_off_cpu_ticks += ticks;
}

/* Charges the time that the thread has not run, since the last reading, to the stretch between the
 * last boundary and `now`. Returns how long it was then kept off the CPU by the reading itself,
 * which is a likely place to be preempted; that belongs after the boundary. */
static uint64_t read_clock(struct scope_tree *tree, uint64_t now)
{
    const uint64_t cpu_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), after = pmcsdk_inline_ticks();
    const uint64_t shortest = ticks_in(SHORTEST_WAIT_NS);

    if (pmcsdk_scope_tree_is_current(tree)) {
        const uint64_t window = excess(now, tree->shared.clock_ticks);
        const uint64_t stretch = excess(now, tree->shared.boundary_ticks);
        const uint64_t off =
            min_u64(excess(window, ticks_in(cpu_ns - tree->clock_cpu_ns)), stretch);

        if (off >= shortest && stretch >= window / 8)
            charge_off_cpu(tree, off);
    } else {
        clear(tree, now);
    }
    tree->shared.clock_ticks = after;
    tree->clock_cpu_ns = cpu_ns;

    STORE(tree->shared.deadline_ticks, after + ticks_in(CLOCK_INTERVAL_NS), SEQ_CST);
    if (!pmcsdk_scope_tree_is_current(tree))
        pmcsdk_scope_tree_notify(tree); /* we may just have overwritten a reset's notice */
    return excess(after, now) >= shortest ? after - now : 0;
}

static uint64_t read_clock_if_due(struct scope_tree *tree, uint64_t now)
{
    return now >= LOAD(tree->shared.deadline_ticks, RELAXED) ? read_clock(tree, now) : 0;
}

/* ---- Children ---- */

static struct pmcsdk_inline_node **slot_for(struct pmcsdk_inline_node **children, uint32_t mask,
                                            uint32_t name)
{
    uint32_t slot = name & mask;

    while (children[slot] != &pmcsdk_no_node && children[slot]->name != name)
        slot = (slot + 1) & mask;
    return &children[slot];
}

static bool double_children(struct scope_tree *tree, struct pmcsdk_inline_node *parent,
                            bool is_other)
{
    const uint32_t mask = (uint32_t)max_u64(2 * parent->child_mask + 1, 3);
    struct pmcsdk_inline_node **children = allocate(tree, (mask + 1) * sizeof(void *), is_other);

    if (children == NULL)
        return false;
    for (uint32_t i = 0; i <= mask; i++)
        children[i] = &pmcsdk_no_node;
    for (uint32_t i = 0; i <= parent->child_mask; i++)
        if (parent->children[i] != &pmcsdk_no_node)
            *slot_for(children, mask, parent->children[i]->name) = parent->children[i];
    parent->children = children;
    __atomic_signal_fence(__ATOMIC_RELEASE); /* pairs with pmcsdk_inline_enter() */
    parent->child_mask = mask;
    return true;
}

/* The inline path finds only a child that is in its first slot, so a clash is worth some memory. */
static bool make_room(struct scope_tree *tree, struct scope_node *parent, uint32_t name)
{
    struct pmcsdk_inline_node *shared = &parent->shared;
    const uint32_t count = parent->child_count + (name == OTHER_NAME ? 1 : 2); /* with "[other]" */

    while (count > shared->child_mask ||
           (shared->children[name & shared->child_mask] != &pmcsdk_no_node &&
            shared->child_mask < 8 * count))
        if (!double_children(tree, shared, name == OTHER_NAME))
            break;
    return count <= shared->child_mask;
}

static struct scope_node *add_child(struct scope_tree *tree, struct scope_node *parent,
                                    uint32_t name)
{
    if (name != OTHER_NAME && parent->depth >= MAX_SCOPE_DEPTH)
        return NULL;
    const uint32_t path = pmcsdk_scope_path_id(parent->path, name);
    struct scope_node *node = path != NO_PATH && make_room(tree, parent, name)
                                  ? allocate(tree, sizeof *node, name == OTHER_NAME)
                                  : NULL;
    if (node == NULL)
        return NULL;

    node->shared.name = name;
    node->shared.owed_bucket = &node->no_bucket;
    node->shared.children = pmcsdk_no_children;
    node->shared.parent = &parent->shared;
    node->path = path;
    node->depth = parent->depth + 1;
    node->next = tree->nodes;
    STORE(tree->nodes, node, RELEASE); /* pairs with a reader's walk of the list */
    *slot_for(parent->shared.children, parent->shared.child_mask, name) = &node->shared;
    parent->child_count++;
    return node;
}

static struct scope_node *child_of(struct scope_tree *tree, struct scope_node *parent,
                                   uint32_t name)
{
    struct pmcsdk_inline_node *found =
        *slot_for(parent->shared.children, parent->shared.child_mask, name);

    struct own_work work;

    if (found != &pmcsdk_no_node)
        return node_of(found);
    pmcsdk_own_work_begin(tree->counters, &work);
    struct scope_node *added = add_child(tree, parent, name);
    pmcsdk_own_work_end(tree->counters, &work);
    return added;
}

/* ---- Scopes that were never left ---- */

/* Whether a frame still holds its return address. `floor` is the base of a deeper one. */
READS_HOST_MEMORY static bool is_intact(const struct pmcsdk_inline_place *place, uintptr_t floor)
{
    const uintptr_t word = sizeof(uintptr_t), longest_search = 4 * KIB;
    const bool is_exact = ARCH_RETURN_REACH_BYTES == word;
    const uintptr_t top = (uintptr_t)place->frame + (is_exact ? ARCH_LINKAGE_BYTES : 2 * word);
    const uintptr_t reach = is_exact ? word : min_u64(ARCH_RETURN_REACH_BYTES, top - floor);

    for (uintptr_t down = word; down <= reach; down += word)
        if (ARCH_PLAIN_ADDRESS(*(const uintptr_t *)(top - down)) ==
                (uintptr_t)place->return_address ||
            down > longest_search)
            return true;
    return false;
}

/* Whether the block of an open scope is gone, judging from that of a scope being entered. Only
 * blocks on the thread's own stack can be compared; one on a fiber's may be merely suspended. */
READS_HOST_MEMORY static bool is_gone(struct stack_bounds *bounds, const struct scope_node *open,
                                      const struct pmcsdk_inline_place *entering)
{
    const struct pmcsdk_inline_place *old = &open->shared.place;
    const uintptr_t old_frame = (uintptr_t)old->frame, frame = (uintptr_t)entering->frame;

    if (!pmcsdk_stack_contains(bounds, frame) || !pmcsdk_stack_contains(bounds, old_frame))
        return false;
    if (frame >= old_frame)
        return frame > old_frame || old->return_address != entering->return_address ||
               old->scope == entering->scope;
    /* We are deeper than it was, so if it lives, we begin below it and it is as it was. */
    return !is_intact(old, frame) ||
           (pmcsdk_stack_contains(bounds, (uintptr_t)old->scope) &&
            (frame > (uintptr_t)old->scope ||
             (old->scope->state != PMCSDK_INLINE_LAYOUT && old->scope->state != COUNTED)));
}

static void abandon_down_to(struct scope_tree *tree, struct scope_node *ancestor)
{
    for (struct scope_node *node; (node = current_node(tree)) != ancestor;) {
        PMCSDK_ADD_(node->abandoned_calls, 1);
        node->open_off_cpu_ticks = 0;
        if (node->counts != NULL)
            pmcsdk_scope_counts_abandon(tree->counters, node->counts);
        STORE(tree->shared.current, node->shared.parent, RELAXED);
    }
}

void pmcsdk_scope_tree_abandon(struct scope_tree *tree)
{
    abandon_down_to(tree, &tree->root);
}

/* ---- Entering and leaving ---- */

/* Keeps out a scope in a signal handler that has interrupted us. One that is not deeper on the
 * stack is no such thing: the handler has jumped out, and left the mark behind. */
static bool begin_slow_path(struct scope_tree *tree)
{
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0), busy = tree->busy_frame;

    if (busy != 0 && (frame + 512 < busy || !pmcsdk_stack_contains(tree->bounds, frame)))
        return false;
    tree->busy_frame = frame;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static void end_slow_path(struct scope_tree *tree)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    tree->busy_frame = 0;
}

/* Where a call of `name` is counted: the current node itself, if it is recursive or is already past
 * a limit. */
static struct scope_node *node_for(struct scope_tree *tree, uint32_t name)
{
    struct scope_node *parent = current_node(tree);

    if (parent->shared.name == name || parent->shared.name == OTHER_NAME)
        return parent;
    struct scope_node *node = child_of(tree, parent, name);
    return node != NULL ? node : child_of(tree, parent, OTHER_NAME);
}

/* Memory that is touched here, so that its page fault is in no scope's counts. */
static void *allocate_unseen(struct scope_tree *tree, const struct scope_node *node, size_t bytes)
{
    struct own_work work;

    pmcsdk_own_work_begin(tree->counters, &work);
    volatile char *memory = allocate(tree, bytes, node->shared.name == OTHER_NAME);
    if (memory != NULL)
        memory[0] = memory[bytes - 1] = 0;
    pmcsdk_own_work_end(tree->counters, &work);
    return (void *)memory;
}

/* The counters are read outside the clock's two readings, so they add nothing to the latency. */
static void open_call(struct scope_tree *tree, struct scope_node *node, struct pmcsdk_scope *scope)
{
    const uint32_t every = LOAD(counted_every, RELAXED);

    if (every != 0 && node->counts == NULL) /* pairs with a reader's load */
        STORE(node->counts, allocate_unseen(tree, node, sizeof *node->counts), RELEASE);
    const bool is_counted =
        every != 0 && node->counts != NULL &&
        pmcsdk_scope_counts_begin(tree->counters, node->counts, every, tree->shared.boundary_ticks);
    pmcsdk_inline_open(&tree->shared, &node->shared, scope, pmcsdk_inline_ticks());
    if (is_counted) {
        node->counts->start_ticks = scope->start_ticks;
        scope->state = COUNTED;
    }
}

void pmcsdk_scope_tree_enter(struct scope_tree *tree, struct pmcsdk_scope *scope, uint32_t name,
                             struct pmcsdk_inline_place place)
{
    scope->state = 0;
    if (!begin_slow_path(tree))
        return;
    /* A recursive call is not timed, so it reads the clock only to join a new generation. */
    if (current_node(tree)->shared.name != name || !pmcsdk_scope_tree_is_current(tree))
        charge_off_cpu(tree, read_clock_if_due(tree, pmcsdk_inline_ticks()));
    struct scope_node *parent = current_node(tree);
    /* An inner frame may happen to be intact, but is gone if an outer one is. */
    for (struct scope_node *open = parent; open != &tree->root; open = node_of(open->shared.parent))
        if (is_gone(tree->bounds, open, &place))
            parent = node_of(open->shared.parent);
    abandon_down_to(tree, parent);

    struct scope_node *node = node_for(tree, name);
    if (node == NULL) {
        PMCSDK_ADD_(tree->lost_calls, 1);
    } else if (node == parent) {
        scope->state = NESTED;
        scope->in.node = &node->shared;
        scope->start_ticks = tree->epoch_ticks;
    } else {
        node->shared.place = place;
        open_call(tree, node, scope);
    }
    end_slow_path(tree);
}

static void count_latency(struct scope_tree *tree, struct scope_node *node, uint64_t ticks)
{
    const uint64_t bucket = pmcsdk_inline_bucket(ticks);
    uint64_t **row = &node->shared.rows[bucket >> PMCSDK_INLINE_ROW_BITS];

    if (*row == NULL) /* pairs with a reader's load of the row */
        STORE(*row, allocate_unseen(tree, node, PMCSDK_INLINE_ROW_BUCKETS * sizeof **row), RELEASE);
    if (*row != NULL)
        pmcsdk_inline_count(&node->shared, &(*row)[bucket % PMCSDK_INLINE_ROW_BUCKETS]);
    else
        PMCSDK_ADD_(node->untimed_calls, 1);
}

/* Both searches only compare pointers: a scope that was entered on another thread names a node that
 * may be gone. */
static bool is_open(const struct scope_tree *tree, const struct scope_node *wanted)
{
    const struct scope_node *node = current_node(tree);

    while (node != wanted && node != &tree->root)
        node = node_of(node->shared.parent);
    return node != &tree->root;
}

static bool is_in_tree(const struct scope_tree *tree, const struct scope_node *wanted)
{
    const struct scope_node *node = tree->nodes;

    while (node != NULL && node != wanted)
        node = node->next;
    return node != NULL;
}

static void close_call(struct scope_tree *tree, const struct pmcsdk_scope *scope, bool open)
{
    struct scope_node *node = node_of(scope->in.node);
    const uint64_t now = scope->end_ticks, ticks = excess(now, scope->start_ticks);
    const uint64_t preempted = read_clock_if_due(tree, now);
    const uint64_t inner = min_u64(tree->shared.inner_ticks - scope->inner_ticks, ticks);

    if (scope->start_ticks >= tree->epoch_ticks) {
        count_latency(tree, node, ticks);
        pmcsdk_inline_add_times(&node->shared, ticks, ticks - inner);
        PMCSDK_ADD_(node->off_cpu_ticks, min_u64(node->open_off_cpu_ticks, ticks));
    }
    node->open_off_cpu_ticks = 0;
    if (open) {
        abandon_down_to(tree, node);
        STORE(tree->shared.current, node->shared.parent, RELAXED);
        tree->shared.inner_ticks = scope->inner_ticks + ticks;
    } else if (node->abandoned_calls != 0) {
        /* Its parent ended first, as when fibers take turns; so it was not abandoned after all. */
        PMCSDK_ADD_(node->abandoned_calls, UINT64_MAX);
    }
    charge_off_cpu(tree, preempted);
    tree->shared.boundary_ticks = now + preempted;
}

void pmcsdk_scope_tree_leave(struct scope_tree *tree, struct pmcsdk_scope *scope)
{
    const uint64_t state = scope->state;

    scope->state = 0;
    if (state == PMCSDK_INLINE_LAYOUT || state == COUNTED)
        scope->end_ticks = pmcsdk_inline_ticks();
    if ((state != PMCSDK_INLINE_LAYOUT && state != PMCSDK_INLINE_ENDED && state != NESTED &&
         state != COUNTED) ||
        !begin_slow_path(tree))
        return;
    struct scope_node *node = node_of(scope->in.node);
    const bool open = is_open(tree, node);

    if (state == NESTED && open) {
        abandon_down_to(tree, node);
        PMCSDK_ADD_(node->untimed_calls, scope->start_ticks == tree->epoch_ticks);
        if (node->counts != NULL && node->counts->start_ticks != 0)
            PMCSDK_ADD_(node->counts->calls, 1);
    } else if (state != NESTED && (open || is_in_tree(tree, node))) {
        if (state == COUNTED)
            pmcsdk_scope_counts_end(tree->counters, node->counts, scope->start_ticks);
        close_call(tree, scope, open);
    }
    end_slow_path(tree);
}
