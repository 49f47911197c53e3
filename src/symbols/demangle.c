#include "src/symbols/demangle.h"

#include <string.h>

/* The C++ runtime's demangler, of which the build makes a private copy. So a C host loads no
 * libstdc++, and a dump loads nothing. Unlike __cxa_demangle(), it does not call malloc(). */
__attribute__((visibility("hidden"))) int
pmcsdk_runtime_demangle(const char *name,
                        void (*add)(const char *piece, size_t bytes, void *output), void *output);

struct output {
    char *text;
    size_t room, length; /* the length may pass the room */
};

static void add_piece(const char *piece, size_t bytes, void *argument)
{
    struct output *output = argument;

    if (output->length + bytes <= output->room)
        memcpy(output->text + output->length, piece, bytes);
    output->length += bytes;
}

bool pmcsdk_is_mangled(const char *name)
{
    return strncmp(name, "_Z", 2) == 0;
}

const char *pmcsdk_demangle(const char *name, struct arena *arena)
{
    char usual[2 * KIB];
    struct output first = {usual, sizeof usual, 0};

    if (!pmcsdk_is_mangled(name) || pmcsdk_runtime_demangle(name, add_piece, &first) != 0)
        return name;
    struct output kept = {pmcsdk_arena_alloc(arena, first.length + 1), first.length, 0};

    if (kept.text == NULL)
        return name;
    if (first.length <= first.room)
        return memcpy(kept.text, usual, first.length);
    pmcsdk_runtime_demangle(name, add_piece, &kept);
    return kept.text;
}
