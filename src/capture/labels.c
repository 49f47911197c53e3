#include "src/capture/labels.h"

/* Returns where the next text goes, or a place past the end. */
static inline __attribute__((always_inline)) uint32_t
put_text(struct thread_labels *labels, uint32_t at, const char *text, size_t most)
{
    const size_t room = min_u64(excess(LABEL_BYTES, at), most + 1);
    char *const out = labels->text + min_u64(at, LABEL_BYTES);

#pragma GCC unroll 4
    for (size_t i = 0; i < room; i++) {
        const char byte = text[i];

        STORE(out[i], byte, RELAXED);
        if (byte == '\0')
            return at + (uint32_t)i + 1;
    }
    const size_t length = whole_characters(text, most);

    if (length >= room)
        return LABEL_BYTES + 1;
    STORE(out[length], '\0', RELAXED);
    return at + (uint32_t)length + 1;
}

bool pmcsdk_labels_push(struct thread_labels *labels, const char *key, const char *value,
                        const struct pmcsdk_inline_place *place)
{
    const uint32_t count = labels->count;

    if (count == MAX_LABELS)
        return false;
    const uint32_t middle = put_text(labels, labels_end(labels, count), key, MAX_LABEL_KEY_BYTES);
    const uint32_t end = put_text(labels, middle, value, MAX_LABEL_VALUE_BYTES);
    if (end > LABEL_BYTES)
        return false;
    STORE(labels->ends[count], end, RELAXED);
    store_place(&labels->places[count], place);
    STORE(labels->count, count + 1, RELEASE); /* pairs with the copy */
    return true;
}

void pmcsdk_labels_prune(struct thread_labels *labels, struct stack_bounds *bounds,
                         const struct pmcsdk_inline_place *entering)
{
    for (uint32_t i = 0; i < labels->count; i++)
        if (labels->places[i].scope == entering->scope ||
            pmcsdk_place_is_gone(bounds, &labels->places[i], entering))
            STORE(labels->count, i, RELAXED);
}

void pmcsdk_labels_copy(const struct thread_labels *labels, const struct stack_bounds *bounds,
                        uintptr_t sp, struct label_text *copy)
{
    uint32_t count = labels != NULL ? LOAD(labels->count, ACQUIRE) : 0;

    while (count != 0 && place_is_below(bounds, &labels->places[count - 1], sp))
        count--;
    copy->bytes = labels_end(labels, count);
    for (uint32_t i = 0; i < copy->bytes; i++)
        copy->text[i] = LOAD(labels->text[i], RELAXED);
}

static uint32_t after_text(const char *text, uint32_t at)
{
    while (text[at++] != '\0')
        continue;
    return at;
}

static bool is_same_text(const char *a, const char *b)
{
    for (; *a == *b; a++, b++)
        if (*a == '\0')
            return true;
    return false;
}

static void forget_key(struct label_text *seen, const char *key)
{
    for (uint32_t at = 0, end; at < seen->bytes; at = end) {
        end = after_text(seen->text, after_text(seen->text, at));
        if (is_same_text(&seen->text[at], key)) {
            while (end < seen->bytes)
                seen->text[at++] = seen->text[end++];
            seen->bytes = at;
            return;
        }
    }
}

void pmcsdk_labels_remember(const struct thread_labels *labels, uint32_t index,
                            struct label_text *seen)
{
    const uint32_t start = labels_end(labels, index), end = labels_end(labels, index + 1);

    if (after_text(labels->text, start) + 1 == end) /* it only hid another */
        return;
    forget_key(seen, &labels->text[start]);
    if (seen->bytes + end - start <= LABEL_BYTES)
        for (uint32_t at = start; at < end; at++)
            seen->text[seen->bytes++] = labels->text[at];
}

void pmcsdk_labels_swap(struct thread_labels *labels, struct thread_labels *other)
{
    const uint32_t count = labels->count, bytes = labels_end(labels, count);
    const uint32_t other_bytes = labels_end(other, other->count);

    STORE(labels->count, 0, RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    for (uint32_t i = 0; i < max_u64(bytes, other_bytes); i++) {
        const char own = labels->text[i];

        STORE(labels->text[i], i < other_bytes ? other->text[i] : '\0', RELAXED);
        other->text[i] = own;
    }
    for (uint32_t i = 0; i < max_u64(count, other->count); i++) {
        const struct pmcsdk_inline_place place = labels->places[i];
        const uint32_t end = labels->ends[i];

        if (i < other->count) {
            STORE(labels->ends[i], other->ends[i], RELAXED);
            store_place(&labels->places[i], &other->places[i]);
        }
        other->ends[i] = end;
        other->places[i] = place;
    }
    STORE(labels->count, other->count, RELEASE);
    other->count = count;
}
