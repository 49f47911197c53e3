#include "src/modules/address_map.h"

#include "src/kern_iface/chunks.h"
#include "src/kern_iface/clock.h"
#include "src/kern_iface/libc.h"
#include "src/modules/identify.h"
#include "src/modules/loaded_memory.h"
#include "src/modules/loader_list.h"
#include "src/modules/module_table.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LOADED = 4096, MAX_DEPARTED = 2048, INVENTORY_TRIES = 3 };

struct loaded {
    struct placement placement;
    struct module_identity identity;
    uint64_t name_hash;
    uintptr_t node; /* in the loader's list */
    bool is_last;   /* likewise */
    bool present, is_new;
};

static struct {
    void (*on_change)(uintptr_t start, uintptr_t end);
    uint64_t executable_id;
    struct chunks loaded; /* by address, apart from those found in this look */
    size_t loaded_count;
    struct chunks departed; /* a ring of the latest placements */
    uint64_t departed_count;

    uint64_t look_ticks, looks;
    uint64_t namespaces;   /* as of the last inventory, or 0 if that was not whole */
    bool hears_of_unloads; /* the host's dlclose() is ours */
    unsigned unloading;    /* calls of it that have not returned */
} map;

static const struct chunk_shape loaded_shape = {sizeof(struct loaded), 32};
static const struct chunk_shape departed_shape = {sizeof(struct placement), 32};

static pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL bool holds_lock_for_fork;

static struct loaded *loaded_item(size_t index)
{
    return chunks_find(&map.loaded, loaded_shape, index);
}

/* ---- Modules ---- */

/* Returns the id of a module that has just arrived at `start`, or 0. */
static uint64_t remember(const struct listed_object *object, uintptr_t start)
{
    const struct module module = pmcsdk_identify_module(object, start);
    const uint64_t id = pmcsdk_module_table_load(&module);

    if (module.is_executable)
        map.executable_id = id;
    return id;
}

static struct build_id build_id_of(const struct module *module)
{
    return pmcsdk_build_id_of(module->identity.build_id, (size_t)module->identity.build_id_bytes);
}

static bool is_described_by(uint64_t id, const struct module_info *info)
{
    const struct module *module = pmcsdk_module_table_find(id);

    return module != NULL && pmcsdk_module_info(module, "").fingerprint == info->fingerprint &&
           strcmp(module->path, info->path) == 0 &&
           strcmp(build_id_of(module).text, info->build_id) == 0;
}

/* ---- Placements ---- */

static inline __attribute__((always_inline)) bool holds(const struct placement *placement,
                                                        uintptr_t address)
{
    return address >= placement->start && address < placement->end &&
           address - placement->gap_start >= placement->gap_bytes;
}

static struct loaded *loaded_at(uintptr_t address, size_t count)
{
    size_t low = 0, high = count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (loaded_item(middle)->placement.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* The last to start may lie in a gap of the one before. */
    for (size_t back = 1; back <= min_u64(low, 2); back++)
        if (holds(&loaded_item(low - back)->placement, address))
            return loaded_item(low - back);
    return NULL;
}

static struct placement place(const struct dl_phdr_info *info)
{
    struct placement placement = {
        .start = UINTPTR_MAX, .bias = info->dlpi_addr, .until_ticks = UINT64_MAX};

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        const uintptr_t address = info->dlpi_addr + header->p_vaddr;

        if (header->p_type == PT_GNU_EH_FRAME)
            placement.eh_frame_header = address;
        if (ARCH_TABLE_SEGMENT != PT_NULL && header->p_type == ARCH_TABLE_SEGMENT) {
            placement.table = address;
            placement.table_bytes = header->p_memsz;
        }
        if (header->p_type == PT_LOAD) {
            const uintptr_t gap_start = round_up(placement.end, MIN_PAGE_BYTES);
            const uintptr_t gap_bytes = excess(round_down(address, MIN_PAGE_BYTES), gap_start);

            if (placement.end != 0 && gap_bytes > placement.gap_bytes) {
                placement.gap_start = gap_start;
                placement.gap_bytes = gap_bytes;
            }
            placement.start = min_u64(placement.start, address);
            placement.end = max_u64(placement.end, address + header->p_memsz);
        }
    }
    return placement;
}

/* ---- Looking ---- */

static uint64_t name_hash_of(const struct listed_object *object)
{
    return hash_bytes(object->info.dlpi_name, strlen(object->info.dlpi_name));
}

static bool is_same(const struct loaded *known, const struct listed_object *object)
{
    return known->placement.bias == object->info.dlpi_addr &&
           known->name_hash == name_hash_of(object) &&
           memcmp(&known->identity, &object->identity, sizeof known->identity) == 0;
}

/* The dynamic loader is listed in every namespace, and a second try sees most objects again. */
static struct loaded *find_known(const struct listed_object *object, uintptr_t start,
                                 size_t sorted_count)
{
    struct loaded *known = loaded_at(start, sorted_count);

    for (size_t i = sorted_count; known == NULL || !is_same(known, object); i++) {
        if (i == map.loaded_count)
            return NULL;
        known = loaded_item(i);
    }
    return known;
}

struct inventory {
    size_t sorted_count;
    bool has_passed_us;
};

static void see_object(const struct listed_object *object, void *argument)
{
    struct inventory *inventory = argument;
    const struct placement placement = place(&object->info);
    struct loaded *loaded = find_known(object, placement.start, inventory->sorted_count);

    inventory->has_passed_us |= holds(&placement, (uintptr_t)&map);
    map.hears_of_unloads |= inventory->has_passed_us && holds(&placement, (uintptr_t)NEXT(dlclose));
    if (loaded == NULL) {
        if (map.loaded_count == MAX_LOADED || placement.start >= placement.end ||
            (loaded = chunks_reach(&map.loaded, loaded_shape, map.loaded_count)) == NULL)
            return;
        map.loaded_count++;
        *loaded = (struct loaded){.placement = placement,
                                  .identity = object->identity,
                                  .name_hash = name_hash_of(object),
                                  .is_new = true};
        loaded->placement.module = remember(object, placement.start);
    }
    if (!loaded->present || object->is_last) {
        loaded->node = object->node;
        loaded->is_last = object->is_last;
    }
    loaded->present = true;
}

static void announce(const struct placement *placement)
{
    if (map.on_change != NULL)
        map.on_change(placement->start, placement->end);
}

static void insert_by_address(const struct loaded *loaded, size_t count)
{
    const struct loaded moving = *loaded;

    for (; count > 0 && loaded_item(count - 1)->placement.start > moving.placement.start; count--)
        *loaded_item(count) = *loaded_item(count - 1);
    *loaded_item(count) = moving;
}

static void retire(const struct placement *placement)
{
    struct placement *kept =
        chunks_reach(&map.departed, departed_shape, map.departed_count % MAX_DEPARTED);

    announce(placement);
    pmcsdk_module_table_unload(placement->module);
    if (kept == NULL)
        return;
    *kept = *placement;
    kept->until_ticks = map.look_ticks;
    map.departed_count++;
}

static bool is_still_listed(const struct loaded *loaded)
{
    const struct listed_object *object = pmcsdk_loader_list_read(loaded->node);
    return object != NULL && is_same(loaded, object) && object->is_last == loaded->is_last;
}

static void take_inventory(uint64_t now)
{
    struct inventory inventory = {.sorted_count = map.loaded_count};
    const uint64_t namespaces = pmcsdk_loader_list_namespaces();
    bool is_whole = false, any_left = !map.hears_of_unloads && map.look_ticks != 0;
    size_t kept = 0;

    for (int i = 0; i < INVENTORY_TRIES && !is_whole; i++) {
        pmcsdk_loaded_memory_forget();
        inventory.has_passed_us = false;
        is_whole = pmcsdk_loader_list_each(see_object, &inventory);
    }
    map.namespaces = is_whole ? namespaces : 0;
    for (size_t i = 0; i < inventory.sorted_count; i++) {
        struct loaded *loaded = loaded_item(i);

        loaded->present |= !is_whole && is_still_listed(loaded);
        any_left |= !loaded->present;
    }
    for (size_t i = 0; i < map.loaded_count; i++) {
        struct loaded *loaded = loaded_item(i);

        if (!loaded->present) {
            retire(&loaded->placement);
            continue;
        }
        if (loaded->is_new) {
            /* Unless something has left, nothing else was there since the last look. */
            loaded->placement.from_ticks = any_left ? now : map.look_ticks;
            announce(&loaded->placement);
        }
        loaded->present = loaded->is_new = false;
        insert_by_address(loaded, kept++);
    }
    map.loaded_count = kept;
}

/* A load shows at the end of a list, and our dlclose() names what it may have unloaded. For unloads
 * that we do not hear of, each look checks one more module in turn. */
static bool seems_unchanged(uintptr_t closed)
{
    bool has_end = false;

    map.looks++;
    if (map.namespaces != pmcsdk_loader_list_namespaces())
        return false;
    for (size_t i = 0; i < map.loaded_count; i++) {
        const struct loaded *loaded = loaded_item(i);

        has_end |= loaded->is_last;
        if ((loaded->is_last || loaded->node == closed || i == map.looks % map.loaded_count) &&
            !is_still_listed(loaded))
            return false;
    }
    return has_end;
}

/* The lock is held. `closed` is 0, or a handle that dlclose() has had. */
static void look(uintptr_t closed, void (*work)(void *argument), void *argument)
{
    const uint64_t now = pmcsdk_steady_ticks();

    pmcsdk_loaded_memory_open(map.unloading != 0 || !map.hears_of_unloads);
    if (!seems_unchanged(closed))
        take_inventory(now);
    map.look_ticks = now;
    if (work != NULL)
        work(argument);
    pmcsdk_loaded_memory_close();
}

/* A fork handler of the host's may call dlclose(). */
static void lock_map(void)
{
    if (!holds_lock_for_fork)
        pthread_mutex_lock(&map_lock);
}

static void unlock_map(void)
{
    if (!holds_lock_for_fork)
        pthread_mutex_unlock(&map_lock);
}

void pmcsdk_address_map_pinned(void (*work)(void *argument), void *argument)
{
    lock_map();
    look(0, work, argument);
    unlock_map();
}

void pmcsdk_address_map_before_unload(void)
{
    lock_map();
    look(0, NULL, NULL);
    map.unloading++;
    unlock_map();
}

void pmcsdk_address_map_after_unload(const void *handle)
{
    lock_map();
    map.unloading = (unsigned)excess(map.unloading, 1);
    look((uintptr_t)handle, NULL, NULL);
    unlock_map();
}

void pmcsdk_address_map_refresh(void)
{
    pmcsdk_address_map_pinned(NULL, NULL);
}

void pmcsdk_address_map_watch(void (*on_change)(uintptr_t start, uintptr_t end))
{
    pthread_mutex_lock(&map_lock);
    map.on_change = on_change;
    pthread_mutex_unlock(&map_lock);
}

/* ---- Asking ---- */

const struct placement *pmcsdk_address_map_at(uintptr_t address)
{
    const struct loaded *loaded = loaded_at(address, map.loaded_count);
    return loaded != NULL ? &loaded->placement : NULL;
}

const struct placement *pmcsdk_address_map_of(const struct module_info *module)
{
    for (size_t i = 0; i < map.loaded_count; i++)
        if (is_described_by(loaded_item(i)->placement.module, module))
            return &loaded_item(i)->placement;
    return NULL;
}

static inline __attribute__((always_inline)) bool covers(const struct placement *placement,
                                                         uintptr_t address, uint64_t ticks)
{
    return placement != NULL && holds(placement, address) && ticks >= placement->from_ticks &&
           ticks <= placement->until_ticks;
}

static const struct placement *placement_then(uintptr_t address, uint64_t ticks)
{
    const struct placement *placement = pmcsdk_address_map_at(address);

    if (covers(placement, address, ticks))
        return placement;
    for (uint64_t age = 1; age <= min_u64(map.departed_count, MAX_DEPARTED); age++) {
        placement =
            chunks_find(&map.departed, departed_shape, (map.departed_count - age) % MAX_DEPARTED);
        if (placement->until_ticks < ticks)
            break; /* and so did all the earlier ones */
        if (covers(placement, address, ticks))
            return placement;
    }
    return NULL;
}

void pmcsdk_address_map_locate(const uintptr_t *addresses, size_t count, uint64_t ticks,
                               struct location *locations)
{
    const struct placement *placement = NULL;

    pthread_mutex_lock(&map_lock);
    for (size_t i = 0; i < count; i++) {
        if (!covers(placement, addresses[i], ticks))
            placement = placement_then(addresses[i], ticks);
        if (placement != NULL && placement->module != 0)
            locations[i] = (struct location){addresses[i] - placement->bias, placement->module};
        else
            locations[i] = (struct location){0, 0};
    }
    pthread_mutex_unlock(&map_lock);
}

bool pmcsdk_module_describe(uint64_t id, struct module_description *out)
{
    pthread_mutex_lock(&map_lock);
    const struct module *module = pmcsdk_module_table_find(id);
    if (module != NULL) {
        (void)snprintf(out->path, sizeof out->path, "%s", module->path);
        memcpy(out->build_id, build_id_of(module).text, sizeof out->build_id);
        out->info = pmcsdk_module_info(module, out->build_id);
        out->info.path = out->path;
    }
    pthread_mutex_unlock(&map_lock);
    return module != NULL;
}

uint64_t pmcsdk_executable_id(void)
{
    pthread_mutex_lock(&map_lock);
    const uint64_t id = map.executable_id;
    pthread_mutex_unlock(&map_lock);
    return id;
}

void pmcsdk_address_map_before_fork(void)
{
    pthread_mutex_lock(&map_lock);
    holds_lock_for_fork = true;
}

void pmcsdk_address_map_after_fork(void)
{
    holds_lock_for_fork = false;
    pthread_mutex_unlock(&map_lock);
}

void pmcsdk_address_map_forget(void)
{
    map.unloading = 0;
    (void)pthread_mutex_trylock(&map_lock); /* a child that skipped the fork handlers lacks it */
    pmcsdk_address_map_after_fork();
}
