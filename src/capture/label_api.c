/* The exported functions of <pmcsdk/label.h>. */
#include "src/capture/scope_api.h"
#include "src/capture/scope_nodes.h"
#include "src/capture/slow_calls.h"

#include <pmcsdk/label.h>

void pmcsdk_inline_label_slowly(struct pmcsdk_label *label, const char *key, const char *value,
                                const void *frame, const void *return_address)
{
    /* Of what it points to, only the `state` is ever read, and that comes first in both. */
    const struct pmcsdk_inline_place place = {(const void *)label, frame, return_address};
    struct thread_state *self = thread_if_running();

    label->state = 0;
    if (self == NULL || key == NULL || *key == '\0' || !begin_slow_path(&self->scopes))
        return;
    struct thread_labels *labels =
        self->scopes.labels != NULL ? self->scopes.labels : pmcsdk_scope_tree_labels(&self->scopes);

    if (labels != NULL && labels->count != 0)
        pmcsdk_labels_prune(labels, &self->bounds, &place);
    if (labels != NULL && pmcsdk_labels_push(labels, key, value != NULL ? value : "", &place))
        label->state = PMCSDK_INLINE_LAYOUT;
    else if (!LOAD(pmcsdk_labels_were_left_out, RELAXED))
        STORE(pmcsdk_labels_were_left_out, true, RELAXED);
    end_slow_path(&self->scopes);
}

void pmcsdk_label_enter(struct pmcsdk_label *label, const char *key, const char *value)
{
    if (label != NULL)
        pmcsdk_inline_label_slowly(label, key, value, NULL, NULL);
}

void pmcsdk_label_leave(struct pmcsdk_label *label)
{
    if (label == NULL || label->state != PMCSDK_INLINE_LAYOUT || this_thread() == NULL)
        return;
    struct scope_tree *tree = &this_thread()->scopes;
    struct thread_labels *labels = tree->labels;

    label->state = 0;
    if (labels == NULL || !begin_slow_path(tree))
        return;
    for (uint32_t i = labels->count; i-- > 0;) {
        if (labels->places[i].scope == (const void *)label) {
            if (tree->followed != NULL)
                pmcsdk_slow_note_ended_label(tree, i);
            STORE(labels->count, i, RELAXED);
            break;
        }
    }
    end_slow_path(tree);
}
