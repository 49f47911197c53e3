#include "src/modules/mappings.h"

#include "src/base/buffer.h"
#include "src/kern_iface/files.h"
#include "src/kern_iface/sys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAUSE = 20 }; /* so many times as long as the last reading took */

#define OLD_NS (100 * NS_PER_MS)

struct kept_mapping {
    uint64_t start, end;
    size_t name; /* where it is in `text` */
};

static struct buffer mappings, text;
static uint64_t read_ns, next_read_ns;

struct visitor {
    void (*visit)(const struct mapping *mapping, void *argument);
    void *argument;
};

/* "START-END MODES OFFSET DEVICE INODE NAME" */
static void read_mapping(char *line, void *argument)
{
    const struct visitor *visitor = argument;
    char *rest = line;
    struct mapping mapping = {.start = strtoull(line, &rest, 16)};

    mapping.end = strtoull(rest + (*rest == '-'), &rest, 16);
    mapping.modes = rest + strspn(rest, " ");
    mapping.offset = strtoull(mapping.modes + strcspn(mapping.modes, " "), &rest, 16);
    for (int field = 0; field < 2; field++) {
        rest += strspn(rest, " ");
        rest += strcspn(rest, " ");
    }
    mapping.name = rest + strspn(rest, " ");
    visitor->visit(&mapping, visitor->argument);
}

int pmcsdk_each_mapping(void (*visit)(const struct mapping *mapping, void *argument),
                        void *argument)
{
    return pmcsdk_each_line("/proc/thread-self/maps", read_mapping,
                            &(struct visitor){visit, argument});
}

static void keep_mapping(const struct mapping *mapping, void *unused)
{
    const struct kept_mapping kept = {mapping->start, mapping->end, text.size};

    (void)unused;
    pmcsdk_buffer_add(&text, mapping->name, strlen(mapping->name) + 1);
    if (!text.failed)
        pmcsdk_buffer_add(&mappings, &kept, sizeof kept);
}

static int compare_to_mapping(const void *address, const void *element)
{
    const struct kept_mapping *mapping = element;
    return *(const uint64_t *)address < mapping->start ? -1
                                                       : *(const uint64_t *)address >= mapping->end;
}

static const struct kept_mapping *find(uint64_t address)
{
    return mappings.size == 0
               ? NULL
               : bsearch(&address, mappings.data, mappings.size / sizeof(struct kept_mapping),
                         sizeof(struct kept_mapping), compare_to_mapping);
}

static const char *name_of(const struct kept_mapping *mapping)
{
    static char anonymous[48];
    const char *name = text.data + mapping->name;

    if (name[0] != '\0')
        return name;
    (void)snprintf(anonymous, sizeof anonymous, "[anonymous at 0x%llx]",
                   (unsigned long long)mapping->start);
    return anonymous;
}

const char *pmcsdk_mapping_at(uint64_t address)
{
    const struct kept_mapping *mapping = find(address);
    const uint64_t now_ns = sys_now_ns();

    if ((mapping == NULL || now_ns > read_ns + OLD_NS) && now_ns >= next_read_ns) {
        const uint64_t before_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);

        pmcsdk_buffer_free(&mappings);
        pmcsdk_buffer_free(&text);
        pmcsdk_each_mapping(keep_mapping, NULL);
        mapping = find(address);
        read_ns = now_ns;
        /* A new mapping is worth a look at once, unless the last look was in vain. */
        const uint64_t cost_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
        next_read_ns = mapping != NULL && cost_ns < NS_PER_MS ? 0 : now_ns + PAUSE * cost_ns;
    }
    return mapping != NULL ? name_of(mapping) : "[unmapped]";
}
