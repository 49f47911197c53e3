#include "src/kern_iface/memory_limit.h"

#include "src/kern_iface/files.h"
#include "src/kern_iface/proc.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct search {
    const char *root;
    uint64_t bytes;
};

/* In a container, the mount begins at the container's own group, and the path may still be the
 * machine's. Then only the last, empty one exists. */
static void read_upwards(struct search *search, const char *mount, char *group, const char *file)
{
    char path[PATH_MAX], text[32];

    for (char *end = group + strlen(group); end != NULL; end = strrchr(group, '/')) {
        *end = '\0';
        (void)snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", search->root, mount, group,
                       file);
        if (pmcsdk_read_file(path, text, sizeof text) && text[0] >= '1' && text[0] <= '9')
            search->bytes = min_u64(search->bytes, strtoull(text, NULL, 10));
    }
}

/* A line is NUMBER:CONTROLLERS:PATH, with no controllers in version 2. */
static void read_group(char *line, void *search)
{
    char *controllers = strchr(line, ':');
    char *group = controllers != NULL ? strchr(++controllers, ':') : NULL;

    if (group == NULL)
        return;
    *group++ = '\0';
    if (controllers[0] == '\0')
        read_upwards(search, "", group, "memory.max");
    else if (strstr(controllers, "memory") != NULL)
        read_upwards(search, "/memory", group, "memory.limit_in_bytes");
}

uint64_t pmcsdk_memory_limit(const char *root)
{
    struct search search = {root,
                            (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE)};
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/proc/thread-self/cgroup", root);
    pmcsdk_each_line(path, read_group, &search);
    return search.bytes;
}
