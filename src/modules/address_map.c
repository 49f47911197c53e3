#include "src/modules/address_map.h"

#include "src/base/table.h"
#include "src/kern_iface/sys.h"
#include "src/modules/loader_lock.h"

#include <limits.h>
#include <pmcsdk/ticks.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MAX_LOADED = 4096, MAX_DEPARTED = 2048 };

struct loaded {
    struct placement placement;
    struct module_identity identity;
    uint64_t name_hash;
    bool present, is_new;
};

static struct budget budget = {.limit_bytes = 8 * MIB};
static struct arena arena = {.budget = &budget, .eighths = 8};

static struct {
    void (*on_change)(uintptr_t start, uintptr_t end);
    struct table modules;             /* identity and path -> struct module */
    struct loaded loaded[MAX_LOADED]; /* by address, apart from those found in this look */
    size_t loaded_count;
    struct placement departed[MAX_DEPARTED]; /* a ring of the latest */
    uint64_t departed_count;
    uint64_t loads, unloads; /* the loader's own counts, at the last look */
    uint64_t look_ticks;
} map;

static pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;

/* Read-locked while we are inside the loader; write-locked across a fork. */
static pthread_rwlock_t loader_gate = PTHREAD_RWLOCK_INITIALIZER;
static bool gate_is_shut;
static bool is_frozen;

/* The host may have changed directory since it loaded "./plugin.so", so the kernel is asked
 * first. */
static void find_path(const struct dl_phdr_info *info, const struct module *module, char *file)
{
    char mapping[MAPPING_LINK_BYTES];
    const char *name = module->is_vdso ? "[vdso]" : info->dlpi_name;

    if (!module->is_vdso && name[0] != '/') {
        pmcsdk_module_mapping_link(module, info->dlpi_addr, mapping);
        ssize_t length = readlink(mapping, file, PATH_MAX - 1);
        /* The first is the only one that an emulator imitates, but goes with the main thread. */
        if (length <= 0 && module->is_executable)
            length = readlink("/proc/self/exe", file, PATH_MAX - 1);
        if (length <= 0 && module->is_executable)
            length = readlink("/proc/thread-self/exe", file, PATH_MAX - 1);
        if (length > 0) {
            file[length] = '\0';
            return;
        }
    }
    if (module->is_executable && getauxval(AT_EXECFN) != 0)
        name = (const char *)getauxval(AT_EXECFN);
    (void)snprintf(file, PATH_MAX, "%s", name);
}

static struct module describe(const struct dl_phdr_info *info, const struct loaded *loaded)
{
    struct module module = {
        .is_executable = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR),
        .is_vdso = loaded->placement.start == getauxval(AT_SYSINFO_EHDR),
        .first_bias = info->dlpi_addr,
        .code_start = UINTPTR_MAX,
    };

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];

        if (header->p_type != PT_LOAD || (header->p_flags & PF_X) == 0)
            continue;
        if (header->p_vaddr < module.code_start) {
            module.code_start = header->p_vaddr;
            module.code_file_offset = header->p_offset;
        }
        module.code_end = max_u64(module.code_end, header->p_vaddr + header->p_memsz);
    }
    return module;
}

static const struct module *remember(const struct dl_phdr_info *info, const struct loaded *loaded)
{
    static struct {
        struct module_identity identity;
        char path[PATH_MAX];
    } key; /* static, because the caller's stack may be small */
    struct module module = describe(info, loaded);
    struct stat file;

    key.identity = loaded->identity;
    find_path(info, &module, key.path);
    if (key.identity.build_id_bytes == 0 && stat(key.path, &file) == 0)
        key.identity.file_hash = pmcsdk_module_file_hash(&file);

    if (map.modules.arena == NULL)
        map.modules = table_in(&arena, sizeof module);
    struct table_entry *entry =
        pmcsdk_table_intern(&map.modules, &key, sizeof key.identity + strlen(key.path));
    if (entry == NULL)
        return NULL;
    struct module *kept = entry_value(entry);
    if (kept->id == 0) {
        module.id = entry->index + 1;
        module.identity = key.identity;
        module.path = (const char *)entry_key(entry) + sizeof key.identity;
        *kept = module;
    }
    return kept;
}

static bool holds(const struct placement *placement, uintptr_t address)
{
    return address >= placement->start && address < placement->end &&
           address - placement->gap_start >= placement->gap_bytes;
}

static struct loaded *loaded_at(uintptr_t address, size_t count)
{
    size_t low = 0, high = count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (map.loaded[middle].placement.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* The last to start may lie in a gap of the one before. */
    for (size_t back = 1; back <= min_u64(low, 2); back++)
        if (holds(&map.loaded[low - back].placement, address))
            return &map.loaded[low - back];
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

READS_HOST_MEMORY static int see_module(struct dl_phdr_info *info, size_t size, void *known_count)
{
    struct loaded seen = {
        .placement = place(info),
        .identity = pmcsdk_module_identify(info),
        .name_hash = hash_bytes(info->dlpi_name, strlen(info->dlpi_name)),
        .present = true,
        .is_new = true,
    };
    struct loaded *known = loaded_at(seen.placement.start, *(const size_t *)known_count);

    (void)size;
    if (known != NULL && known->placement.bias == seen.placement.bias &&
        known->name_hash == seen.name_hash &&
        memcmp(&known->identity, &seen.identity, sizeof seen.identity) == 0) {
        known->present = true;
    } else if (map.loaded_count < MAX_LOADED && seen.placement.start < seen.placement.end) {
        seen.placement.module = remember(info, &seen);
        map.loaded[map.loaded_count++] = seen;
    }
    return 0;
}

static void announce(const struct placement *placement)
{
    if (map.on_change != NULL)
        map.on_change(placement->start, placement->end);
}

static void insert_by_address(const struct loaded *loaded, size_t count)
{
    const struct loaded moving = *loaded;

    for (; count > 0 && map.loaded[count - 1].placement.start > moving.placement.start; count--)
        map.loaded[count] = map.loaded[count - 1];
    map.loaded[count] = moving;
}

static void take_inventory(bool any_unloaded, uint64_t now)
{
    size_t known_count = map.loaded_count, kept = 0;

    dl_iterate_phdr(see_module, &known_count); /* the loader's lock is recursive */
    for (size_t i = 0; i < map.loaded_count; i++) {
        struct loaded *loaded = &map.loaded[i];

        if (!loaded->present) {
            loaded->placement.until_ticks = map.look_ticks;
            map.departed[map.departed_count++ % MAX_DEPARTED] = loaded->placement;
        } else if (loaded->is_new) {
            /* Unless something was unloaded, nothing else was there since the last look. */
            loaded->placement.from_ticks = any_unloaded ? now : map.look_ticks;
        }
        if (!loaded->present || loaded->is_new)
            announce(&loaded->placement);
        if (loaded->present) {
            loaded->present = loaded->is_new = false;
            insert_by_address(loaded, kept++);
        }
    }
    map.loaded_count = kept;
}

struct visit {
    void (*work)(void *argument);
    void *argument;
};

static int with_loader_locked(struct dl_phdr_info *info, size_t size, void *argument)
{
    const struct visit *visit = argument;

    (void)size;
    pthread_mutex_lock(&map_lock);
    pmcsdk_loader_lock_find();
    const uint64_t now = pmcsdk_inline_ticks();
    if (info->dlpi_adds != map.loads || info->dlpi_subs != map.unloads)
        take_inventory(map.loads != 0 && info->dlpi_subs != map.unloads, now);
    map.loads = info->dlpi_adds;
    map.unloads = info->dlpi_subs;
    map.look_ticks = now;
    if (visit->work != NULL)
        visit->work(visit->argument);
    pthread_mutex_unlock(&map_lock);
    return 1;
}

void pmcsdk_address_map_pinned(void (*work)(void *argument), void *argument)
{
    struct visit visit = {work, argument};

    if (is_frozen) {
        pthread_mutex_lock(&map_lock);
        if (work != NULL)
            work(argument);
        pthread_mutex_unlock(&map_lock);
        return;
    }
    if (pthread_rwlock_rdlock(&loader_gate) != 0)
        return; /* from a fork handler, on the thread that has shut the gate */
    dl_iterate_phdr(with_loader_locked, &visit);
    pthread_rwlock_unlock(&loader_gate);
}

bool pmcsdk_address_map_is_frozen(void)
{
    return is_frozen;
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

const struct placement *pmcsdk_address_map_at(uintptr_t address)
{
    const struct loaded *loaded = loaded_at(address, map.loaded_count);
    return loaded != NULL ? &loaded->placement : NULL;
}

const struct placement *pmcsdk_address_map_of(const struct module *module)
{
    for (size_t i = 0; i < map.loaded_count; i++)
        if (map.loaded[i].placement.module == module)
            return &map.loaded[i].placement;
    return NULL;
}

static bool covers(const struct placement *placement, uintptr_t address, uint64_t ticks)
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
        placement = &map.departed[(map.departed_count - age) % MAX_DEPARTED];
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
        if (placement != NULL && placement->module != NULL)
            locations[i] = (struct location){addresses[i] - placement->bias, placement->module->id};
        else
            locations[i] = (struct location){0, 0};
    }
    pthread_mutex_unlock(&map_lock);
}

const struct module *pmcsdk_module_by_id(uint64_t id)
{
    pthread_mutex_lock(&map_lock);
    const struct module *module =
        id >= 1 && id <= map.modules.count ? entry_value(map.modules.entries[id - 1]) : NULL;
    pthread_mutex_unlock(&map_lock);
    return module;
}

void pmcsdk_address_map_before_fork(void)
{
    /* The wait has an end, for a host that forks inside dl_iterate_phdr(): a thread of ours is then
     * waiting for the loader's lock, and does not hold it. */
    const struct timespec deadline = timespec_of(sys_clock_ns(CLOCK_REALTIME) + NS_PER_S);
    const bool shut = pthread_rwlock_timedwrlock(&loader_gate, &deadline) == 0;

    pthread_mutex_lock(&map_lock);
    gate_is_shut = shut;
}

void pmcsdk_address_map_after_fork(bool in_child)
{
    const bool shut = gate_is_shut;

    if (in_child) /* one that skipped the fork handlers does not hold it */
        (void)pthread_mutex_trylock(&map_lock);
    pthread_mutex_unlock(&map_lock);
    if (in_child) {
        /* The gate knows its writer by an id that the child no longer has. */
        loader_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
        is_frozen = pmcsdk_loader_lock_may_be_held();
    } else if (shut) {
        pthread_rwlock_unlock(&loader_gate);
    }
}
