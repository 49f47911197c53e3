#include "src/modules/loader_list.h"

#include "src/base/which_libc.h"
#include "src/modules/loaded_memory.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    MAX_NOTE_BYTES = 1024,
    MAX_NAMESPACES = 16, /* glibc's own limit */
    MAX_LISTED = 65536,  /* against a list that we see as a ring */
    SEARCHED_PAGES = 65536,
};

/* Static, because the caller's stack may be small. */
static struct listed_object object;
static ElfW(Phdr) headers[MAX_PROGRAM_HEADERS];
static char name[PATH_MAX], notes[MAX_NOTE_BYTES];

/* ---- Namespaces ---- */

/* From version 2 on, a pointer to the next namespace's follows each struct r_debug. */
struct chained_debug {
    struct r_debug base;
    const struct chained_debug *next;
};

#if LIBC_IS_MUSL
extern const struct r_debug *_dl_debug_addr;
#define _r_debug (*_dl_debug_addr)
#endif

/* A program that names _r_debug has a stale copy of it, so its DT_DEBUG comes first. */
static const struct chained_debug *find_first_namespace(void)
{
    const ElfW(Dyn) *entry = _r_debug.r_map != NULL ? _r_debug.r_map->l_ld : NULL;

    for (; entry != NULL && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr != 0)
            return (const struct chained_debug *)entry->d_un.d_ptr;
    return (const struct chained_debug *)(uintptr_t)&_r_debug;
}

/* These are in the loader's own data, which stay. Returns how many there are. */
READS_HOST_MEMORY static size_t first_nodes(uintptr_t nodes[MAX_NAMESPACES])
{
    static const struct chained_debug *first;
    size_t count = 0;

    if (first == NULL)
        first = find_first_namespace();
    for (const struct chained_debug *space = first; space != NULL && count < MAX_NAMESPACES;
         space = LOAD(space->base.r_version, ACQUIRE) >= 2 ? LOAD(space->next, ACQUIRE) : NULL)
        nodes[count++] = (uintptr_t)LOAD(space->base.r_map, RELAXED);
    return count;
}

uint64_t pmcsdk_loader_list_namespaces(void)
{
    uintptr_t nodes[MAX_NAMESPACES];
    return hash_bytes(nodes, first_nodes(nodes) * sizeof *nodes);
}

/* ---- One object ---- */

/* They are this object's if they put its dynamic section where the loader has it. */
static bool take_headers(const struct link_map *entry, uintptr_t address, size_t count)
{
    object.info.dlpi_phnum = (ElfW(Half))min_u64(count, MAX_PROGRAM_HEADERS);
    if (!pmcsdk_loaded_memory_read(address, headers, object.info.dlpi_phnum * sizeof *headers))
        return false;
    for (size_t i = 0; i < object.info.dlpi_phnum; i++)
        if (headers[i].p_type == PT_DYNAMIC)
            return entry->l_addr + headers[i].p_vaddr == (uintptr_t)entry->l_ld;
    return entry->l_ld == NULL; /* a static program has none */
}

static bool begins_at(const struct link_map *entry, uintptr_t start)
{
    ElfW(Ehdr) header;

    return pmcsdk_loaded_memory_read(start, &header, sizeof header) &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           take_headers(entry, start + header.e_phoff, header.e_phnum);
}

/* Nearly every library is linked to begin at 0. Any other begins on some page below its dynamic
 * section, which is worth a search only while that is there. */
static bool find_headers(const struct link_map *entry)
{
    uintptr_t page = round_down((uintptr_t)entry->l_ld, MIN_PAGE_BYTES);
    char byte;

    object.is_executable =
        entry->l_prev == NULL && take_headers(entry, getauxval(AT_PHDR), getauxval(AT_PHNUM));
    if (object.is_executable || begins_at(entry, entry->l_addr))
        return true;
    if (!pmcsdk_loaded_memory_read(page, &byte, 1))
        return false;
    for (int i = 0; i < SEARCHED_PAGES && page != entry->l_addr; i++, page -= MIN_PAGE_BYTES)
        if (begins_at(entry, page))
            return true;
    return false;
}

static bool read_name(uintptr_t address)
{
    name[0] = name[sizeof name - 1] = '\0';
    for (size_t i = 0; address != 0 && i < sizeof name - 1; i++) {
        if (!pmcsdk_loaded_memory_read(address + i, &name[i], 1))
            return false;
        if (name[i] == '\0')
            break;
    }
    return true;
}

static void identify(void)
{
    struct module_identity *identity = &object.identity;

    *identity = (struct module_identity){
        .headers_hash = hash_bytes(headers, object.info.dlpi_phnum * sizeof *headers)};
    for (size_t i = 0; i < object.info.dlpi_phnum && identity->build_id_bytes == 0; i++) {
        ElfW(Phdr) segment = headers[i];
        size_t bytes = 0;

        segment.p_filesz = min_u64(segment.p_filesz, sizeof notes);
        if (segment.p_type != PT_NOTE ||
            !pmcsdk_loaded_memory_read(object.info.dlpi_addr + segment.p_vaddr, notes,
                                       segment.p_filesz))
            continue;
        const void *id = pmcsdk_find_note_in(notes, &segment, "GNU", NT_GNU_BUILD_ID, &bytes);
        identity->build_id_bytes = min_u64(bytes, MAX_BUILD_ID_BYTES);
        if (id != NULL)
            memcpy(identity->build_id, id, identity->build_id_bytes);
    }
}

static bool describe(uintptr_t node, const struct link_map *entry)
{
    object = (struct listed_object){
        .node = node,
        .is_last = entry->l_next == NULL,
        .info = {.dlpi_addr = entry->l_addr, .dlpi_name = name, .dlpi_phdr = headers}};
    if ((entry->l_ld == NULL && entry->l_prev != NULL) || !find_headers(entry) ||
        !read_name((uintptr_t)entry->l_name))
        return false;
    identify();
    return true;
}

/* A node that was freed is no longer its predecessor's next. */
const struct listed_object *pmcsdk_loader_list_read(uintptr_t node)
{
    struct link_map entry, previous = {.l_next = (struct link_map *)node};

    return pmcsdk_loaded_memory_read(node, &entry, sizeof entry) &&
                   (entry.l_prev == NULL ||
                    pmcsdk_loaded_memory_read((uintptr_t)entry.l_prev, &previous,
                                              sizeof previous)) &&
                   (uintptr_t)previous.l_next == node && describe(node, &entry)
               ? &object
               : NULL;
}

/* ---- All of them ---- */

bool pmcsdk_loader_list_each(void (*visit)(const struct listed_object *object, void *argument),
                             void *argument)
{
    uintptr_t nodes[MAX_NAMESPACES];
    struct link_map entry;
    size_t listed = 0;

    for (size_t i = 0, count = first_nodes(nodes); i < count; i++) {
        for (uintptr_t node = nodes[i], previous = 0; node != 0;
             previous = node, node = (uintptr_t)entry.l_next) {
            if (++listed > MAX_LISTED || !pmcsdk_loaded_memory_read(node, &entry, sizeof entry) ||
                (uintptr_t)entry.l_prev != previous)
                return false;
            if (describe(node, &entry))
                visit(&object, argument);
        }
    }
    return true;
}
