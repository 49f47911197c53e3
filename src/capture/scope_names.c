#include "src/capture/scope_names.h"

#include "src/kern_iface/chunks.h"

enum { NAME_SLOTS = 2 * MAX_SCOPE_NAMES, PATH_SLOTS = 65535, TEXT_BYTES = 1 << 20 };

/* What a path takes during a seal: a node, and a row in the open epoch, the total and its fold. */
enum { PATH_BYTES = 2048 };

_Static_assert(2 * MAX_SCOPE_PATHS + 4096 < PATH_SLOTS, "each path may need an [other] below it");
_Static_assert(PATH_SLOTS <= UINT16_MAX, "a path's id is kept in 16 bits");

struct name_table {
    uint32_t slots[NAME_SLOTS];         /* ids, by hash */
    const char *texts[MAX_SCOPE_NAMES]; /* by id */
};

/* A table that is searched without a lock cannot grow, so each is mapped whole at its first use. */
static struct {
    uint32_t count, text_bytes;
    void *table; /* struct name_table */
    struct chunks text;
} names;

static const struct chunk_shape text_shape = {1, 4096};

/* A path's id is one more than its slot, which holds its parent and its name in 16 bits each. */
static struct {
    uint32_t count, most;
    void *slots; /* uint32_t[PATH_SLOTS] */
} paths = {.most = MAX_SCOPE_PATHS};

bool pmcsdk_scope_names_exist(void)
{
    return LOAD(names.count, RELAXED) != 0;
}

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

/* Zeroed room in one chunk, or NULL. */
static char *take_text(uint32_t bytes)
{
    for (uint32_t offset; take(&names.text_bytes, bytes, TEXT_BYTES, &offset);)
        if (chunk_number(text_shape, offset) == chunk_number(text_shape, offset + bytes - 1))
            return chunks_reach(&names.text, text_shape, offset);
    return NULL;
}

static uint32_t add_name(struct name_table *table, const char *name, size_t length)
{
    uint32_t number;
    char *text = take(&names.count, 1, MAX_SCOPE_NAMES - OTHER_NAME - 1, &number)
                     ? take_text((uint32_t)length + 1)
                     : NULL;

    if (text == NULL)
        return OTHER_NAME;
    for (size_t i = 0; i < length; i++)
        text[i] = name[i];
    table->texts[OTHER_NAME + 1 + number] = text;
    return OTHER_NAME + 1 + number;
}

uint32_t pmcsdk_scope_name_id(const char *name)
{
    const size_t length = whole_characters(name, MAX_SCOPE_NAME_BYTES);
    struct name_table *table = map_once(&names.table, sizeof *table);
    uint32_t added = 0;

    if (table == NULL || is_named(OTHER_NAME, name, length))
        return OTHER_NAME;
    for (uint64_t probe = hash_bytes(name, length);; probe++) {
        uint32_t *slot = &table->slots[probe % NAME_SLOTS];
        uint32_t id = LOAD(*slot, ACQUIRE); /* pairs with the swap below */

        if (id == 0) {
            added = added != 0 ? added : add_name(table, name, length);
            if (added == OTHER_NAME || COMPARE_AND_SWAP(*slot, &id, added))
                return added;
        }
        if (is_named(id, name, length))
            return id;
    }
}

const char *pmcsdk_scope_name(uint32_t id)
{
    const struct name_table *table = LOAD(names.table, ACQUIRE); /* pairs with map_once() */

    return id > OTHER_NAME && id < MAX_SCOPE_NAMES ? table->texts[id] : "[other]";
}

void pmcsdk_scope_paths_limit(size_t memory_bytes)
{
    STORE(paths.most, (uint32_t)min_u64(memory_bytes / PATH_BYTES, MAX_SCOPE_PATHS), RELAXED);
}

uint32_t pmcsdk_scope_path_id(uint32_t parent, uint32_t name)
{
    const uint32_t key = parent << 16 | name;
    uint32_t *slots = map_once(&paths.slots, PATH_SLOTS * sizeof *slots);

    if (slots == NULL)
        return NO_PATH;
    for (uint32_t slot = (uint32_t)(mix_bits(key) % PATH_SLOTS);; slot = (slot + 1) % PATH_SLOTS) {
        uint32_t found = LOAD(slots[slot], ACQUIRE), number;

        if (found == 0) {
            if (name != OTHER_NAME && !take(&paths.count, 1, LOAD(paths.most, RELAXED), &number))
                return NO_PATH;
            if (COMPARE_AND_SWAP(slots[slot], &found, key))
                return slot + 1;
        }
        if (found == key)
            return slot + 1;
    }
}

static uint32_t key_of(uint32_t path)
{
    const uint32_t *slots = LOAD(paths.slots, ACQUIRE); /* pairs with map_once() */

    return LOAD(slots[path - 1], ACQUIRE);
}

uint32_t pmcsdk_scope_path_parent(uint32_t path)
{
    return key_of(path) >> 16;
}

uint32_t pmcsdk_scope_path_name(uint32_t path)
{
    return key_of(path) & 0xffff;
}
