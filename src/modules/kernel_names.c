#include "src/modules/kernel_names.h"

#include "src/kern_iface/files.h"
#include "src/kern_iface/proc.h"

#include <stdlib.h>
#include <string.h>

enum {
    NAME_BYTES = 128,
    LONGEST_FUNCTION_BYTES = 1 << 17, /* the list has no sizes */
};

/* The nearest symbol so far that is at or below a query, and above the query before. */
struct nearest {
    uint64_t start;
    char name[NAME_BYTES];
};

struct search {
    const struct symbol_query *queries;
    size_t count;
    struct nearest *nearest;
};

/* "ADDRESS TYPE NAME", and for a module's a tab and its name. They are not all in order. */
static void offer_symbol(char *line, void *argument)
{
    const struct search *search = argument;
    char *rest = line;
    const uint64_t start = strtoull(line, &rest, 16);

    if (start == 0 || strlen(rest) < 4 || strchr("tTwW", rest[1]) == NULL)
        return;
    const size_t query = first_query_from(search->queries, search->count, start);
    if (query < search->count && start > search->nearest[query].start) {
        const size_t length = min_u64(strcspn(rest + 3, ".\t"), NAME_BYTES - 1);

        search->nearest[query].start = start;
        *(char *)mempcpy(search->nearest[query].name, rest + 3, length) = '\0';
    }
}

void pmcsdk_symbolize_kernel(struct symbol_query *queries, size_t count, struct arena *arena)
{
    struct search search = {queries, count, ARENA_NEW(arena, struct nearest, count)};
    const struct nearest *best = search.nearest;

    if (search.nearest != NULL)
        pmcsdk_each_line("/proc/kallsyms", offer_symbol, &search);
    for (size_t i = 0; i < count; i++) {
        queries[i].innermost = &queries[i].function;
        if (best == NULL)
            continue;
        best = search.nearest[i].start != 0 ? &search.nearest[i] : best;
        if (best->name[0] != '\0' && queries[i].address - best->start < LONGEST_FUNCTION_BYTES) {
            queries[i].function.name = best->name;
            queries[i].function_start = best->start;
        }
    }
}

uint64_t pmcsdk_kernel_fingerprint(void)
{
    char id[64] = "";

    pmcsdk_read_file("/proc/sys/kernel/random/boot_id", id, sizeof id);
    return hash_bytes(id, strlen(id));
}
