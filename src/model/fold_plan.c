#include "src/model/fold_plan.h"

#include "src/model/heaviest.h"
#include "src/model/levels.h"
#include "src/model/slow_calls.h"

#include <string.h>

/* A fold keeps one value of each key, and one data address, for each so many of its bytes. */
enum { BYTES_PER_VALUE = 4096, BYTES_PER_ADDRESS = 1024 };
enum { LEAST_NAMES = 16, MAX_LABEL_KEYS = 64, MAX_THREAD_NAMES = 1024 };

/* Beside the roles of a text: it was a candidate for one. */
enum { WAS_OFFERED = 0x80 };

struct planner {
    const struct epoch *epoch;
    struct arena *scratch;
    struct fold_plan plan;
    float *shares;                /* of each stack */
    struct candidate *candidates; /* room for the longest table */
};

static uint32_t row_bytes(const struct table *table, uint32_t index)
{
    /* Two arrays, which are three quarters full on average, and have left as much again behind.
     * Every port counts wide pointers, and so makes the same plan. */
    const size_t slots = 6 * sizeof(uint64_t);

    return (uint32_t)(sizeof(struct table_entry) + table->value_bytes + slots +
                      round_up(table->entries[index]->key_bytes + 1, 8));
}

static uint64_t table_bytes(const struct table *table)
{
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < table->count; i++)
        bytes += row_bytes(table, i);
    return bytes;
}

static float share_of(uint64_t part, double whole)
{
    return whole > 0 ? (float)((double)at_least_zero(part) / whole) : 0;
}

static void weigh_stacks(struct planner *planner)
{
    const struct epoch *epoch = planner->epoch;
    double wholes[MAX_PROFILE_EVENTS] = {0};
    struct level_cursor at = {0, 0};

    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        planner->shares[i] = (float)at_least_zero(totals_at(epoch, i)->weight);
    for (const struct level_row *row; (row = next_level_row(epoch, &at)) != NULL;)
        planner->shares[row->stack] += (float)row->weight;
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        wholes[stack_at(epoch, i)->event] += planner->shares[i];
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (planner->shares[i] > 0)
            planner->shares[i] /= (float)wholes[stack_at(epoch, i)->event];
}

static bool has_weight(const struct planner *planner, uint32_t stack)
{
    return planner->shares[stack] > 0 || HAS_SUMS(totals_at(planner->epoch, stack));
}

static struct candidate *no_candidates(const struct planner *planner, size_t count)
{
    return memset(planner->candidates, 0, count * sizeof *planner->candidates);
}

static void offer(struct candidate *candidate, float weight, uint32_t cost)
{
    *candidate = (struct candidate){candidate->weight + weight, cost};
}

/* ---- Texts and addresses ---- */

/* The candidates are the texts. */
static uint64_t give_role(struct planner *planner, uint8_t role, uint64_t budget)
{
    const uint32_t count = planner->epoch->texts.count;

    for (uint32_t i = 0; i < count; i++)
        planner->plan.text_roles[i] |= planner->candidates[i].cost != 0 ? WAS_OFFERED : 0;
    const uint64_t cost =
        pmcsdk_keep_heaviest(planner->candidates, count, budget, planner->scratch);

    for (uint32_t i = 0; i < count; i++)
        planner->plan.text_roles[i] |= planner->candidates[i].cost != 0 ? role : 0;
    return cost;
}

/* Offers the values of that key; or with NO_INDEX, the keys. */
static void offer_labels(const struct planner *planner, const float *set_shares, uint32_t key)
{
    const struct epoch *epoch = planner->epoch;
    struct candidate *texts = no_candidates(planner, epoch->texts.count);

    for (uint32_t set = 0; set < epoch->label_sets.count; set++) {
        for (uint32_t i = 0; i < label_count_at(epoch, set); i++) {
            const uint32_t *label = label_at(epoch, set, i);

            if (key == NO_INDEX || label[0] == key)
                offer(&texts[label[key != NO_INDEX]], set_shares[set], 1);
        }
    }
}

/* Each key has a limit of its own, so the endless ids of requests do not crowd out the tenants. */
static void choose_labels(struct planner *planner, uint64_t values_per_key)
{
    const struct epoch *epoch = planner->epoch;
    float *set_shares = ARENA_NEW(planner->scratch, float, epoch->label_sets.count);

    if (set_shares == NULL)
        return;
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (stack_at(epoch, i)->labels != NO_INDEX)
            set_shares[stack_at(epoch, i)->labels] += planner->shares[i];
    offer_labels(planner, set_shares, NO_INDEX);
    give_role(planner, AS_LABEL_KEY, MAX_LABEL_KEYS);
    for (uint32_t key = 0; key < epoch->texts.count; key++) {
        if ((planner->plan.text_roles[key] & AS_LABEL_KEY) != 0) {
            offer_labels(planner, set_shares, key);
            give_role(planner, AS_LABEL_VALUE, values_per_key);
        }
    }
}

/* A live thread's name ranks above any other. */
static void choose_thread_names(struct planner *planner, uint64_t count)
{
    const struct epoch *epoch = planner->epoch;
    const double cpu_ns = (double)pmcsdk_epoch_whole(epoch).sums.cpu_ns;
    struct candidate *texts = no_candidates(planner, epoch->texts.count);
    struct thread_sums thread;

    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        offer(&texts[stack_at(epoch, i)->thread], planner->shares[i], 1);
    for (uint32_t i = 0; i < epoch->threads.count; i++)
        if (pmcsdk_epoch_thread_at(epoch, i, &thread))
            offer(&texts[thread.name], (float)!thread.has_ended + share_of(thread.cpu_ns, cpu_ns),
                  1);
    give_role(planner, AS_THREAD, count);
}

/* A name keeps its part of every scope or of none, so that a filter by thread is right or empty. */
static uint64_t choose_shares(struct planner *planner, uint64_t bytes)
{
    const struct table *shares = &planner->epoch->shares;
    struct candidate *texts = no_candidates(planner, planner->epoch->texts.count);

    for (uint32_t i = 0; i < shares->count; i++) {
        struct candidate *name = &texts[KEY_AT(*shares, struct share_key, i)->thread];

        offer(name, (float)at_least_zero(ROW_AT(*shares, struct scope_times, i)->self_ns),
              name->cost + row_bytes(shares, i));
    }
    return give_role(planner, AS_SHARE, bytes);
}

static void choose_addresses(struct planner *planner, uint64_t count)
{
    const struct epoch *epoch = planner->epoch;
    struct candidate *data = no_candidates(planner, epoch->locations.count);

    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (stack_at(epoch, i)->datum != NO_INDEX)
            offer(&data[stack_at(epoch, i)->datum], planner->shares[i], 1);
    pmcsdk_keep_heaviest(data, epoch->locations.count, count, planner->scratch);
    for (uint32_t i = 0; i < epoch->locations.count; i++)
        planner->plan.keeps_address[i] = data[i].cost != 0;
}

/* ---- Scopes ---- */

/* A scope weighs its share of the time and of the samples, and never less than a child does. It
 * costs an "[other]" below it too. */
static uint64_t choose_scopes(struct planner *planner, uint64_t bytes)
{
    const struct epoch *epoch = planner->epoch;
    struct candidate *scopes = no_candidates(planner, epoch->scopes.count);
    struct call_cursor at = {0, 0};
    double all_ns = 0;

    for (uint32_t i = 0; i < epoch->scopes.count; i++)
        all_ns += (double)at_least_zero(scope_at(epoch, i)->sums.times.self_ns);
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (stack_at(epoch, i)->scope != NO_INDEX)
            scopes[stack_at(epoch, i)->scope].weight += planner->shares[i];
    for (const struct slow_record *call; (call = next_slow_call(epoch, &at)) != NULL;)
        scopes[call->scope].weight += 1;
    for (uint32_t i = epoch->scopes.count; i-- > 0;) {
        const struct scope_row *row = scope_at(epoch, i);

        offer(&scopes[i], share_of(row->sums.times.self_ns, all_ns),
              (uint32_t)(2 * row_bytes(&epoch->scopes, i) + row->counters.bytes +
                         3 * row->buckets.bytes) +
                  row_bytes(&epoch->texts, KEY_AT(epoch->scopes, struct scope_key, i)->name));
        if (parent_at(epoch, i) != NO_INDEX)
            scopes[parent_at(epoch, i)].weight += scopes[i].weight;
    }
    const uint64_t cost =
        pmcsdk_keep_heaviest(scopes, epoch->scopes.count, bytes, planner->scratch);

    for (uint32_t i = 0; i < epoch->scopes.count; i++)
        planner->plan.keeps_scope[i] =
            scopes[i].cost != 0 &&
            (parent_at(epoch, i) == NO_INDEX || planner->plan.keeps_scope[parent_at(epoch, i)]);
    return cost;
}

/* ---- Stacks ---- */

static uint64_t with_text(const struct planner *planner, uint64_t hash, uint32_t text, uint8_t role)
{
    return mix_bits(hash + ((planner->plan.text_roles[text] & role) != 0 ? text + 1 : 0));
}

/* The same for all stacks that become one row with that fate. A clash only makes two rows share
 * their fate. */
static uint32_t hash_after(const struct planner *planner, uint32_t stack, enum stack_fate fate)
{
    const struct epoch *epoch = planner->epoch;
    const struct stack_head *head = stack_at(epoch, stack);
    const bool has_scope = head->scope != NO_INDEX && planner->plan.keeps_scope[head->scope];
    const char *process = process_in_name(epoch, head->thread);
    uint64_t hash = mix_bits((uint64_t)head->event << 32 | (has_scope ? head->scope : NO_INDEX));

    if (fate >= KEEPS_FRAMES)
        hash ^= hash_bytes(locations_of(head), depth_at(epoch, stack) * sizeof(uint32_t));
    if (fate == KEEPS_ALL && head->datum != NO_INDEX && planner->plan.keeps_address[head->datum])
        hash = mix_bits(hash + head->datum);
    if (fate != KEEPS_FRAMES)
        hash = with_text(planner, hash, head->thread, AS_THREAD);
    else if (process != NULL && (planner->plan.text_roles[head->thread] & AS_THREAD) != 0)
        hash ^= hash_bytes(process, strlen(process));
    for (uint32_t i = 0; i < label_count_at(epoch, head->labels); i++) {
        const uint32_t *label = label_at(epoch, head->labels, i);

        hash = with_text(planner, hash, label[0], AS_LABEL_KEY);
        if (fate != KEEPS_FRAMES)
            hash = with_text(planner, hash, label[1], AS_LABEL_VALUE);
    }
    return (uint32_t)hash;
}

static uint32_t bytes_after(const struct epoch *epoch, uint32_t stack, enum stack_fate fate)
{
    const uint32_t labels = stack_at(epoch, stack)->labels;

    return row_bytes(&epoch->stacks, stack) +
           (is_of_level(epoch, stack) ? (uint32_t)sizeof(struct level_row) : 0) -
           (fate < KEEPS_FRAMES ? depth_at(epoch, stack) * (uint32_t)sizeof(uint32_t) : 0) +
           (fate != KEEPS_FRAMES && labels != NO_INDEX ? row_bytes(&epoch->label_sets, labels) : 0);
}

/* Which stacks would become one row. Each group is known by its last stack, the leader. */
struct groups {
    struct slot {
        uint32_t hash, leader_1;
    } * slots;
    size_t slot_count;
    uint32_t *leaders; /* by stack */
    bool *is_mixed;    /* by leader: its stacks differ in what this fate takes from them */
};

static uint32_t leader_of(struct groups *groups, uint32_t hash, uint32_t stack)
{
    size_t at = hash % groups->slot_count;

    while (groups->slots[at].leader_1 != 0 && groups->slots[at].hash != hash)
        at = (at + 1) % groups->slot_count;
    if (groups->slots[at].leader_1 == 0)
        groups->slots[at] = (struct slot){hash, stack + 1};
    return groups->slots[at].leader_1 - 1;
}

/* Gives that fate to the heaviest groups of the stacks that have none yet. Returns their bytes. */
static uint64_t give_fate(struct planner *planner, struct groups *groups, enum stack_fate fate,
                          uint64_t bytes)
{
    const struct epoch *epoch = planner->epoch;
    struct candidate *rows = no_candidates(planner, epoch->stacks.count);
    uint8_t *fates = planner->plan.stack_fates;

    memset(groups->slots, 0, groups->slot_count * sizeof *groups->slots);
    for (uint32_t i = epoch->stacks.count; i-- > 0;) {
        if (fates[i] != KEEPS_EVENT || !has_weight(planner, i))
            continue;
        const uint32_t leader = leader_of(groups, hash_after(planner, i, fate), i);

        groups->leaders[i] = leader;
        offer(&rows[leader], planner->shares[i], bytes_after(epoch, i, fate));
        if (fate == KEEPS_FRAMES && leader != i && !groups->is_mixed[leader])
            groups->is_mixed[leader] =
                hash_after(planner, i, KEEPS_ALL) != hash_after(planner, leader, KEEPS_ALL);
    }
    bytes = pmcsdk_keep_heaviest(rows, epoch->stacks.count, bytes, planner->scratch);
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (fates[i] == KEEPS_EVENT && has_weight(planner, i) && rows[groups->leaders[i]].cost != 0)
            fates[i] = fate == KEEPS_FRAMES && !groups->is_mixed[groups->leaders[i]]
                           ? KEEPS_ALL /* it would save nothing to keep less */
                           : (uint8_t)fate;
    return bytes;
}

/* Of the texts that were given a role; or else of those that needed none, such as paths and the
 * names of functions. */
static uint64_t text_bytes(const struct planner *planner, bool with_roles)
{
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < planner->epoch->texts.count; i++)
        if (with_roles ? planner->plan.text_roles[i] > WAS_OFFERED
                       : planner->plan.text_roles[i] == 0)
            bytes += row_bytes(&planner->epoch->texts, i);
    return bytes;
}

static void choose_stacks(struct planner *planner, uint64_t bytes)
{
    const struct epoch *epoch = planner->epoch;
    const size_t count = epoch->stacks.count, slot_count = count + count / 2 + 1;
    struct groups groups = {ARENA_NEW(planner->scratch, struct slot, slot_count), slot_count,
                            ARENA_NEW(planner->scratch, uint32_t, count),
                            ARENA_NEW(planner->scratch, bool, count)};
    const uint64_t own_bytes = table_bytes(&epoch->stacks);
    const uint64_t needed_bytes =
        table_bytes(&epoch->locations) + table_bytes(&epoch->modules) + text_bytes(planner, false);

    if (planner->scratch->failed)
        return;
    /* The code that the stacks refer to is taken to shrink as they do. */
    bytes -= min_u64(text_bytes(planner, true), bytes / 2);
    bytes = u64_of((double)bytes * (double)own_bytes / (double)(own_bytes + needed_bytes + 1));
    bytes -= give_fate(planner, &groups, KEEPS_ALL, bytes / 2);
    bytes -= give_fate(planner, &groups, KEEPS_FRAMES, bytes - bytes / 4);
    give_fate(planner, &groups, KEEPS_OWNER, bytes);
}

struct fold_plan pmcsdk_fold_plan(const struct epoch *epoch, size_t bytes, struct arena *scratch)
{
    const size_t most = max_u64(max_u64(epoch->texts.count, epoch->locations.count),
                                max_u64(epoch->scopes.count, epoch->stacks.count));
    const uint64_t names = max_u64(bytes / BYTES_PER_VALUE, LEAST_NAMES);
    struct planner planner = {
        .epoch = epoch,
        .scratch = scratch,
        .plan = {ARENA_NEW(scratch, uint8_t, epoch->texts.count),
                 ARENA_NEW(scratch, bool, epoch->locations.count),
                 ARENA_NEW(scratch, bool, epoch->scopes.count),
                 ARENA_NEW(scratch, uint8_t, epoch->stacks.count)},
        .shares = ARENA_NEW(scratch, float, epoch->stacks.count),
        .candidates = ARENA_NEW(scratch, struct candidate, most),
    };

    if (scratch->failed)
        return planner.plan;
    weigh_stacks(&planner);
    choose_labels(&planner, names);
    choose_thread_names(&planner, min_u64(names, MAX_THREAD_NAMES));
    choose_addresses(&planner, max_u64(bytes / BYTES_PER_ADDRESS, LEAST_NAMES));
    uint64_t left = bytes - choose_scopes(&planner, bytes / 2);

    left -= choose_shares(&planner, bytes / 8);
    choose_stacks(&planner, left);
    return planner.plan;
}
