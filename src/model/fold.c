#include "src/model/fold.h"

#include "src/model/fold_plan.h"
#include "src/model/merge.h"

#include <string.h>

struct folder {
    struct copier copier; /* first, so that a stack_mapper finds the rest */
    struct fold_plan plan;
    bool has_folded;
};

static const char *text_as(struct folder *folder, uint32_t text, uint8_t role)
{
    const char *own = text_at(folder->copier.from, text);

    if ((folder->plan.text_roles[text] & role) != 0)
        return own;
    folder->has_folded |= strcmp(own, OTHER_TEXT) != 0;
    return OTHER_TEXT;
}

/* Keeps it apart from the threads of the epoch's own process, if it is of another. */
static uint32_t other_thread(struct copier *copier, uint32_t thread)
{
    return pmcsdk_epoch_thread_name(
        copier->to, OTHER_TEXT, process_in_name(copier->from, thread) != NULL ? OTHER_TEXT : NULL);
}

/* The process's name is kept if the thread's is kept in this role or as AS_THREAD. */
static uint32_t thread_as(struct folder *folder, uint32_t thread, uint8_t role)
{
    const char *name = text_as(folder, thread, role);

    if ((folder->plan.text_roles[thread] & (role | AS_THREAD)) == 0)
        return other_thread(&folder->copier, thread);
    return pmcsdk_epoch_thread_name(folder->copier.to, name,
                                    process_in_name(folder->copier.from, thread));
}

/* ---- Scopes ---- */

/* One that is not kept goes to the "[other]" beside it, or beside its outermost such ancestor. */
static uint32_t fold_scope(struct folder *folder, uint32_t scope)
{
    const struct epoch *from = folder->copier.from;

    if (scope == NO_INDEX || folder->plan.keeps_scope[scope])
        return pmcsdk_copy_scope(&folder->copier, scope);
    folder->has_folded |= strcmp(scope_name_at(from, scope), OTHER_TEXT) != 0;
    while (scope != NO_INDEX && !folder->plan.keeps_scope[scope])
        scope = parent_at(from, scope);
    return pmcsdk_epoch_scope(folder->copier.to, pmcsdk_copy_scope(&folder->copier, scope),
                              OTHER_TEXT);
}

/* Whether it goes where its parent goes. As in recursion, its time is then there already. */
static bool joins_its_parent(const struct folder *folder, uint32_t scope)
{
    const uint32_t parent = parent_at(folder->copier.from, scope);
    return parent != NO_INDEX && !folder->plan.keeps_scope[parent];
}

static struct scope_times without_total(struct scope_times times)
{
    return (struct scope_times){.calls = times.calls, .self_ns = times.self_ns};
}

static void fold_scopes(struct folder *folder)
{
    const struct epoch *from = folder->copier.from;
    struct epoch *to = folder->copier.to;

    for (uint32_t i = 0; i < from->scopes.count; i++) {
        struct scope_sums sums = scope_at(from, i)->sums;

        if (!scope_has_data(scope_at(from, i)))
            continue;
        sums.times = without_total(sums.times);
        if (joins_its_parent(folder, i))
            pmcsdk_epoch_add_to_scope(to, fold_scope(folder, i), &sums, 0);
        else
            pmcsdk_merge_scope(&folder->copier, i, fold_scope(folder, i));
    }
    for (uint32_t i = 0; i < from->shares.count; i++) {
        const struct share_key *key = KEY_AT(from->shares, struct share_key, i);
        const struct scope_times *own = ROW_AT(from->shares, struct scope_times, i);
        const struct scope_times times =
            joins_its_parent(folder, key->scope) ? without_total(*own) : *own;
        const uint32_t thread = thread_as(folder, key->thread, AS_SHARE);

        pmcsdk_epoch_add_share(to, (struct share_key){fold_scope(folder, key->scope), thread},
                               &times);
    }
}

/* ---- Stacks ---- */

static uint32_t fold_labels(struct folder *folder, uint32_t labels, uint8_t value_role)
{
    const struct epoch *from = folder->copier.from;
    struct label_list list = {.count = 0};

    for (uint32_t i = 0; i < label_count_at(from, labels); i++) {
        const uint32_t *label = label_at(from, labels, i);
        const bool keeps_key = (folder->plan.text_roles[label[0]] & AS_LABEL_KEY) != 0;

        pmcsdk_label_list_put(
            &list, (struct label){text_as(folder, label[0], AS_LABEL_KEY),
                                  text_as(folder, label[1], keeps_key ? value_role : 0)});
    }
    return pmcsdk_epoch_labels(folder->copier.to, &list);
}

static uint32_t fold_datum(struct folder *folder, uint32_t datum, bool may_keep_address)
{
    if (datum == NO_INDEX || (may_keep_address && folder->plan.keeps_address[datum]))
        return pmcsdk_copy_location(&folder->copier, datum);
    const uint32_t module = KEY_AT(folder->copier.from->locations, struct place, datum)->module;

    return pmcsdk_epoch_location(
        folder->copier.to, (struct place){0, pmcsdk_copy_module(&folder->copier, module), true});
}

static bool ends_in(const struct epoch *epoch, uint32_t stack, enum pseudo_frame frame)
{
    const struct place *leaf =
        KEY_AT(epoch->locations, struct place, locations_of(stack_at(epoch, stack))[0]);

    return leaf->module == NO_INDEX && leaf->address == frame;
}

/* Time that no sample stands for stays apart, or it would pass for sampled. */
static uint32_t without_frames(struct copier *copier, uint32_t stack, struct stack_head head,
                               enum pseudo_frame stand_in)
{
    const struct place frame = {ends_in(copier->from, stack, FRAME_UNSAMPLED) ? FRAME_UNSAMPLED
                                                                              : stand_in,
                                NO_INDEX, false};
    const struct {
        struct stack_head head;
        uint32_t location;
    } whole = {head, pmcsdk_epoch_location(copier->to, frame)};

    return pmcsdk_epoch_stack(copier->to, &whole.head, 1);
}

static uint32_t with_event_only(struct copier *copier, uint32_t stack, enum pseudo_frame stand_in)
{
    const struct stack_head head = {other_thread(copier, stack_at(copier->from, stack)->thread),
                                    copier->events[stack_at(copier->from, stack)->event], NO_INDEX,
                                    NO_INDEX, NO_INDEX};

    return without_frames(copier, stack, head, stand_in);
}

static uint32_t fold_stack(struct copier *copier, uint32_t stack)
{
    struct folder *folder = (struct folder *)copier;
    const enum stack_fate fate = (enum stack_fate)folder->plan.stack_fates[stack];
    const bool keeps_owner = fate != KEEPS_FRAMES;
    struct stack_head head = *stack_at(copier->from, stack);

    folder->has_folded |= fate != KEEPS_ALL;
    if (fate == KEEPS_EVENT)
        return with_event_only(copier, stack, FRAME_OTHER);
    head.thread = thread_as(folder, head.thread, keeps_owner ? AS_THREAD : 0);
    head.event = copier->events[head.event];
    head.scope = fold_scope(folder, head.scope);
    head.datum = fate != KEEPS_OWNER ? fold_datum(folder, head.datum, keeps_owner) : NO_INDEX;
    head.labels = fold_labels(folder, head.labels, keeps_owner ? AS_LABEL_VALUE : 0);
    return fate != KEEPS_OWNER ? pmcsdk_copy_frames(copier, stack, head)
                               : without_frames(copier, stack, head, FRAME_OTHER);
}

/* ---- The whole ---- */

static void fold_rows(struct folder *folder)
{
    struct copier *copier = &folder->copier;
    const struct epoch *from = copier->from;
    struct thread_sums thread;

    pmcsdk_merge_processes(copier);
    for (uint32_t i = 0; i < from->stacks.count; i++)
        if (HAS_SUMS(totals_at(from, i)))
            pmcsdk_epoch_add_to_stack(copier->to, fold_stack(copier, i), totals_at(from, i));
    pmcsdk_merge_levels(copier, fold_stack);
    fold_scopes(folder);
    for (uint32_t i = 0; i < from->threads.count; i++)
        if (pmcsdk_epoch_thread_at(from, i, &thread))
            pmcsdk_merge_thread(copier, &thread,
                                thread.serial != 0 ? pmcsdk_copy_text(copier, thread.name)
                                                   : thread_as(folder, thread.name, AS_THREAD));
    pmcsdk_merge_slow_calls(copier);
    pmcsdk_merge_nows(copier);
}

static struct epoch *if_whole(struct epoch *epoch, struct arena *scratch)
{
    const bool is_whole = !epoch->arena.failed && !scratch->failed;

    pmcsdk_arena_clear(scratch);
    if (!is_whole)
        pmcsdk_epoch_free(epoch);
    return is_whole ? epoch : NULL;
}

struct epoch *pmcsdk_epoch_fold(const struct epoch *from, size_t bytes, const char *cause,
                                const char *remedy)
{
    struct epoch *to = pmcsdk_epoch_like(from);
    struct arena scratch = {0};

    if (to == NULL)
        return NULL;
    struct folder folder = {pmcsdk_copier(to, from, &scratch),
                            pmcsdk_fold_plan(from, bytes, &scratch), false};

    if (!scratch.failed)
        fold_rows(&folder);
    if (folder.has_folded)
        pmcsdk_epoch_warn(to,
                          "%s, so the lightest stacks, labels, names of threads or scopes are "
                          "folded into [other]; %s",
                          cause, remedy);
    return if_whole(to, &scratch);
}

bool pmcsdk_epoch_fold_in_place(struct epoch **epoch, size_t bytes, const char *cause,
                                const char *remedy)
{
    struct epoch *smaller = pmcsdk_epoch_fold(*epoch, bytes, cause, remedy);

    if (smaller == NULL)
        return false;
    pmcsdk_epoch_free(*epoch);
    *epoch = smaller;
    return true;
}

/* Reports warn of "[other]", so only what a fold has put there stays there. */
static uint32_t bare_stack(struct copier *copier, uint32_t stack)
{
    return with_event_only(copier, stack,
                           ends_in(copier->from, stack, FRAME_OTHER) ? FRAME_OTHER : FRAME_UNKNOWN);
}

struct epoch *pmcsdk_epoch_without_stacks(const struct epoch *from)
{
    struct stack_totals sums[2 * MAX_PROFILE_EVENTS] = {{0}}; /* kept, and folded */
    uint32_t any_stack[2 * MAX_PROFILE_EVENTS] = {0};
    struct epoch *to = pmcsdk_epoch_like(from);
    struct arena scratch = {0};
    struct thread_sums thread;

    if (to == NULL)
        return NULL;
    struct copier copier = pmcsdk_copier(to, from, NULL);

    pmcsdk_merge_processes(&copier);
    for (uint32_t i = 0; i < from->stacks.count; i++) {
        if (totals_at(from, i)->samples != 0) {
            const uint32_t at = 2 * stack_at(from, i)->event + ends_in(from, i, FRAME_OTHER);

            ADD_SUMS(&sums[at], totals_at(from, i));
            any_stack[at] = i;
        }
    }
    for (uint32_t i = 0; i < 2 * from->event_count; i++)
        if (sums[i].samples != 0)
            pmcsdk_epoch_add_to_stack(to, bare_stack(&copier, any_stack[i]), &sums[i]);
    pmcsdk_merge_levels(&copier, bare_stack);
    for (uint32_t i = 0; i < from->scopes.count; i++)
        pmcsdk_merge_scope(&copier, i, pmcsdk_copy_scope(&copier, i));
    for (uint32_t i = 0; i < from->threads.count; i++)
        if (pmcsdk_epoch_thread_at(from, i, &thread))
            pmcsdk_merge_thread(&copier, &thread, pmcsdk_copy_text(&copier, thread.name));
    copier.skips_stacks_of_calls = true;
    pmcsdk_merge_slow_calls(&copier);
    return if_whole(to, &scratch);
}
