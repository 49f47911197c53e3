#include "src/capture/scope_names.h"

enum { NAME_SLOTS = 2 * MAX_SCOPE_NAMES, PATH_SLOTS = 65535, TEXT_BYTES = 1 << 20 };

_Static_assert(2 * MAX_SCOPE_PATHS + 4096 < PATH_SLOTS, "each path may need an [other] below it");

static struct {
    uint32_t count, text_bytes;
    uint32_t slots[NAME_SLOTS];        /* ids, by hash */
    uint32_t offsets[MAX_SCOPE_NAMES]; /* into `text`, by id */
    char text[TEXT_BYTES];
} names;

/* A path's id is one more than its slot, which holds its parent and its name in 16 bits each. */
static struct {
    uint32_t count;
    uint32_t slots[PATH_SLOTS];
} paths;

static bool is_named(uint32_t id, const char *name, size_t length)
{
    const char *kept = pmcsdk_scope_name(id);

    for (size_t i = 0; i < length; i++)
        if (kept[i] != name[i])
            return false;
    return kept[length] == '\0';
}

static bool take(uint32_t *used, uint32_t amount, uint32_t limit, uint32_t *first)
{
    *first = LOAD(*used, RELAXED);
    while (*first + amount <= limit)
        if (COMPARE_AND_SWAP(*used, first, *first + amount))
            return true;
    return false;
}

static uint32_t add_name(const char *name, size_t length)
{
    uint32_t offset, number;

    if (!take(&names.count, 1, MAX_SCOPE_NAMES - OTHER_NAME - 1, &number) ||
        !take(&names.text_bytes, (uint32_t)length + 1, TEXT_BYTES, &offset))
        return OTHER_NAME;
    for (size_t i = 0; i < length; i++)
        names.text[offset + i] = name[i];
    names.offsets[OTHER_NAME + 1 + number] = offset;
    return OTHER_NAME + 1 + number;
}

uint32_t pmcsdk_scope_name_id(const char *name)
{
    const size_t length = whole_characters(name, MAX_SCOPE_NAME_BYTES);
    uint32_t added = 0;

    if (is_named(OTHER_NAME, name, length))
        return OTHER_NAME;
    for (uint64_t probe = hash_bytes(name, length);; probe++) {
        uint32_t *slot = &names.slots[probe % NAME_SLOTS];
        uint32_t id = LOAD(*slot, ACQUIRE); /* pairs with the swap below */

        if (id == 0) {
            added = added != 0 ? added : add_name(name, length);
            if (added == OTHER_NAME || COMPARE_AND_SWAP(*slot, &id, added))
                return added;
        }
        if (is_named(id, name, length))
            return id;
    }
}

const char *pmcsdk_scope_name(uint32_t id)
{
    return id > OTHER_NAME && id < MAX_SCOPE_NAMES ? &names.text[names.offsets[id]] : "[other]";
}

uint32_t pmcsdk_scope_path_id(uint32_t parent, uint32_t name)
{
    const uint32_t key = parent << 16 | name;

    for (uint32_t slot = (uint32_t)(mix_bits(key) % PATH_SLOTS);; slot = (slot + 1) % PATH_SLOTS) {
        uint32_t found = LOAD(paths.slots[slot], ACQUIRE), number;

        if (found == 0) {
            if (name != OTHER_NAME && !take(&paths.count, 1, MAX_SCOPE_PATHS, &number))
                return NO_PATH;
            if (COMPARE_AND_SWAP(paths.slots[slot], &found, key))
                return slot + 1;
        }
        if (found == key)
            return slot + 1;
    }
}

uint32_t pmcsdk_scope_path_parent(uint32_t path)
{
    return LOAD(paths.slots[path - 1], ACQUIRE) >> 16;
}

uint32_t pmcsdk_scope_path_name(uint32_t path)
{
    return LOAD(paths.slots[path - 1], ACQUIRE) & 0xffff;
}
