#include "src/cli/source.h"

#include "src/analysis/summary.h"
#include "src/cli/debuginfod.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    HOT_FUNCTIONS = 40,
    MOST_LISTINGS = 1024,
    MOST_LINES_AROUND = 60,
    MOST_FILE_BYTES = 64 << 20
};

/* ---- Finding the file ---- */

/* A log may come from anyone, and must not get a key or a password into a page. */
static bool looks_like_source(const char *path)
{
    static const char *const endings[] = {"c",   "h",   "cc",  "hh",  "cpp", "hpp", "cxx",
                                          "hxx", "c++", "h++", "inc", "inl", "ipp", "tcc",
                                          "def", "cu",  "s",   "asm", "y",   "l",   "rl",
                                          "rs",  "go",  "zig", "d",   "f90", "pyx"};
    const char *dot = strrchr(base_name(path), '.');

    for (size_t i = 0; i < COUNT_OF(endings) && dot != NULL; i++)
        if (strcasecmp(dot + 1, endings[i]) == 0)
            return true;
    return dot == NULL && strncmp(path, "/usr/include/", 13) == 0 && strstr(path, "/../") == NULL;
}

static FILE *open_source(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_size <= MOST_FILE_BYTES
               ? fopen(path, "re")
               : NULL;
}

/* Under a folder, the longest end of the path that is there. Bazel compiles in /proc/self/cwd. */
static FILE *find_source(const char *name, const char *build_id, struct paths folders,
                         struct stat *status)
{
    char path[PATH_MAX];
    FILE *file = NULL;

    for (const char *end = name; file == NULL && *end != '\0'; end = strchrnul(end + 1, '/')) {
        for (size_t i = 0; i < folders.count && file == NULL; i++) {
            (void)snprintf(path, sizeof path, "%s/%s", folders.paths[i], end);
            file = open_source(path, status);
        }
    }
    if (file == NULL)
        file = open_source(name, status);
    if (file == NULL && build_id[0] != '\0' && fetch_source_file(build_id, name, path) &&
        (file = open_source(path, status)) != NULL)
        status->st_mtime = 0;
    return file;
}

/* ---- Choosing its lines ---- */

struct lines {
    char **texts; /* by their numbers, from 1 */
    uint32_t count;
};

static struct lines read_lines(FILE *file, uint32_t most, struct arena *arena)
{
    struct buffer texts = {0};
    char *line = NULL, *none = NULL;
    size_t room = 0;
    uint32_t count = 0;

    pmcsdk_buffer_add(&texts, (const void *)&none, sizeof none);
    for (; count < most && getline(&line, &room, file) >= 0; count++) {
        const char *start = count == 0 && strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
        const char *text = pmcsdk_arena_text(arena, start, strcspn(start, "\r\n"));

        pmcsdk_buffer_add(&texts, (const void *)&text, sizeof text);
    }
    const struct lines lines = {
        (void *)pmcsdk_arena_text(arena, texts.data, texts.failed ? 0 : texts.size), count};

    arena->failed |= texts.failed;
    pmcsdk_buffer_free(&texts);
    free(line);
    return arena->failed ? (struct lines){NULL, 0} : lines;
}

static size_t indent_of(const char *line)
{
    return strspn(line, " \t");
}

static bool is_blank(const char *line)
{
    return line[indent_of(line)] == '\0';
}

/* Debug information has no bounds for a function's text. It is taken to begin at the nearest line
 * with its name, and to end at the first brace that is no further in. */
static void widen(struct listing *listing, const char *name, struct lines lines)
{
    uint32_t head = listing->first_line, last = listing->last_line;
    char stem[256];

    pmcsdk_function_stem(name, stem, sizeof stem);
    while (head > 1 && listing->first_line - head < MOST_LINES_AROUND &&
           (strstr(lines.texts[head], stem) == NULL || strchr(lines.texts[head], '(') == NULL))
        head--;
    if (strstr(lines.texts[head], stem) == NULL)
        head = (uint32_t)max_u64(excess(listing->first_line, 2), 1);
    const size_t indent = indent_of(lines.texts[head]);

    for (; last < lines.count && last - listing->last_line < MOST_LINES_AROUND; last++) {
        const char *line = lines.texts[last];

        if (indent_of(line) <= indent && !is_blank(line) && strchr(line, '}') != NULL)
            break;
    }
    listing->first_line = head;
    listing->last_line = last;
}

static void fill(struct listing *listing, const struct profile *profile, struct paths folders,
                 struct arena *arena)
{
    const struct profile_function *function = &profile->functions[listing->function];
    struct stat status;
    FILE *file = looks_like_source(listing->file)
                     ? find_source(listing->file, profile->modules[function->module].file.build_id,
                                   folders, &status)
                     : NULL;

    if (file == NULL)
        return;
    const struct lines lines = read_lines(
        file, (uint32_t)min_u64((uint64_t)listing->last_line + MOST_LINES_AROUND, UINT32_MAX),
        arena);

    (void)fclose(file);
    if (lines.texts == NULL || lines.count < listing->last_line)
        return;
    widen(listing, function->name, lines);
    listing->lines = (const char *const *)lines.texts + listing->first_line;
    listing->is_newer = (uint64_t)status.st_mtime > profile->start_unix_ns / NS_PER_S;
}

/* ---- The calls ---- */

static void include_frame(struct profile *profile, uint32_t first,
                          const struct profile_frame *frame)
{
    struct listing *listing = profile->listings + first,
                   *end = profile->listings + profile->listing_count;

    while (listing < end && strcmp(listing->file, frame->file) != 0)
        listing++;
    if (listing == profile->listings + MOST_LISTINGS)
        return;
    if (listing == end)
        profile->listings[profile->listing_count++] =
            (struct listing){frame->function, frame->line, frame->line, false, frame->file, NULL};
    listing->first_line = (uint32_t)min_u64(listing->first_line, frame->line);
    listing->last_line = (uint32_t)max_u64(listing->last_line, frame->line);
}

void add_listings_of(struct profile *profile, uint32_t function, struct paths folders,
                     struct arena *arena)
{
    const uint32_t first = profile->listing_count;

    if (profile->listings == NULL &&
        (profile->listings = ARENA_NEW(arena, struct listing, MOST_LISTINGS)) == NULL)
        return;
    for (uint32_t i = 0; i < profile->location_count; i++) {
        const struct profile_location *location = &profile->locations[i];

        for (const struct profile_frame *frame = location->frames;
             frame < location->frames + location->frame_count; frame++)
            if (frame->function == function && has_line(frame))
                include_frame(profile, first, frame);
    }
    for (uint32_t i = first; i < profile->listing_count; i++)
        fill(&profile->listings[i], profile, folders, arena);
}

/* Callers count too, if they have a hundredth. */
void add_hot_listings(struct profile *profile, struct paths folders, struct arena *arena)
{
    bool *is_listed = ARENA_NEW(arena, bool, profile->function_count);
    struct summary summary;

    for (uint32_t event = 0;
         event < profile->event_count && pmcsdk_summarize(profile, event, arena, &summary);
         event++) {
        for (uint32_t i = 0; i < summary.function_count; i++) {
            const struct hot_function *hot = &summary.functions[i];

            if (!is_listed[hot->function] &&
                ((i < HOT_FUNCTIONS && hot->self != 0) || hot->total > summary.total / 100)) {
                is_listed[hot->function] = true;
                add_listings_of(profile, hot->function, folders, arena);
            }
        }
    }
}
