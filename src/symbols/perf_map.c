#include "src/symbols/perf_map.h"

#include "src/kern_iface/files.h"
#include "src/kern_iface/sys.h"
#include "src/modules/generated.h"
#include "src/modules/mappings.h"
#include "src/symbols/symbol_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct reading {
    struct lookup *lookup;
    struct open_queries open;
};

/* "START SIZE NAME". A later line overrides an earlier one. */
static void read_line(char *line, void *argument)
{
    const struct reading *reading = argument;
    const struct open_queries *open = &reading->open;
    char *size_text, *name;
    const uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);

    if (name == size_text || (*name != ' ' && *name != '\t'))
        return;
    name += strspn(name, " \t");
    name[strcspn(name, "\r")] = '\0';
    for (size_t i = first_address_from(open->addresses, open->count, start);
         i < open->count && open->addresses[i] - start < size && name[0] != '\0'; i++)
        pmcsdk_lookup_set_function(reading->lookup, open->indices[i], name);
}

/* Anyone may have put it there. One that is older than this process was left by another. */
static bool is_own(int fd)
{
    struct stat file;

    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 1 &&
           file.st_uid == geteuid() &&
           ns_of(file.st_mtim) + NS_PER_S >= pmcsdk_generated_since_unix_ns();
}

static void read_map(struct reading *reading)
{
    char path[32];

    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", sys_getpid());
    const int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return;
    if (is_own(fd))
        pmcsdk_each_line_of(fd, read_line, reading);
    close(fd);
}

/* V8 maps its built-in routines a second time, near the code that it generates, and lists only the
 * first. */
static void read_second_mapping(const struct mapping *mapping, void *argument)
{
    const struct reading *reading = argument;
    const struct open_queries *open = &reading->open;
    const size_t first = first_address_from(open->addresses, open->count, mapping->start);
    struct symbol_job job = {
        .module = reading->lookup->job->module,
        .count = first_address_from(open->addresses, open->count, mapping->end) - first};
    struct arena *scratch = &reading->lookup->scratch;
    struct module_files *files =
        job.count != 0 && mapping->name[0] == '/' && mapping->modes[2] == 'x'
            ? ARENA_NEW(scratch, struct module_files, 1)
            : NULL;
    struct lookup inner;

    if (files == NULL ||
        (job.queries = ARENA_NEW(scratch, struct symbol_query, job.count)) == NULL ||
        !pmcsdk_elf_open(&files->binary, mapping->name))
        return;
    const uint64_t start = pmcsdk_elf_address_at(&files->binary, mapping->offset);

    for (size_t i = 0; i < job.count; i++)
        job.queries[i].address = start + (open->addresses[first + i] - mapping->start);
    if (pmcsdk_lookup_begin(&inner, &job, reading->lookup->texts) && start != 0)
        pmcsdk_read_symbol_tables(&inner, files);
    for (size_t i = 0; i < job.count; i++)
        if (job.queries[i].function.name != NULL)
            pmcsdk_lookup_set_function(reading->lookup, open->indices[first + i],
                                       job.queries[i].function.name);
    pmcsdk_lookup_end(&inner);
    pmcsdk_module_files_close(files);
}

void pmcsdk_read_perf_map(struct lookup *lookup)
{
    struct reading reading = {lookup, pmcsdk_lookup_open_queries(lookup, SYMBOLS_READ)};

    read_map(&reading);
    reading.open = pmcsdk_lookup_open_queries(lookup, SYMBOLS_READ);
    if (reading.open.count != 0)
        pmcsdk_each_mapping(read_second_mapping, &reading);
}
