#include "src/symbols/demangle.h"

#include "src/symbols/suffixes.h"

#include <string.h>

typedef void piece_taker(const char *piece, size_t bytes, void *output);

/* The C++ runtime's demangler and libiberty's for Rust, of which the build makes private copies. So
 * a C host loads no libstdc++, and a dump loads nothing. They call malloc() only for a Rust name
 * that is not ASCII. */
__attribute__((visibility("hidden"))) int pmcsdk_runtime_demangle(const char *name,
                                                                  piece_taker *add, void *output);
__attribute__((visibility("hidden"))) int pmcsdk_rust_demangle(const char *name, int options,
                                                               piece_taker *add, void *output);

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

/* Rust's older names are also valid in C++, so they are tried first. */
static bool demangle(const char *symbol, const char *note, struct output *output)
{
    if (!pmcsdk_rust_demangle(symbol, 0, add_piece, output)) {
        output->length = 0;
        if (symbol[1] != 'Z' || pmcsdk_runtime_demangle(symbol, add_piece, output) != 0)
            return false;
    }
    add_piece(note, strlen(note), output);
    return true;
}

const char *pmcsdk_demangle(const char *name, struct arena *arena)
{
    char usual[2 * KIB];
    struct output first = {usual, sizeof usual, 0};
    const char *note = name + strcspn(name, " @");
    const char *symbol = is_mangled(name) && note[0] != '\0'
                             ? pmcsdk_arena_text(arena, name, (size_t)(note - name))
                             : name;

    if (symbol == NULL || !is_mangled(name) || !demangle(symbol, note, &first))
        return name;
    struct output kept = {pmcsdk_arena_alloc(arena, first.length + 1), first.length, 0};

    if (kept.text == NULL)
        return name;
    if (first.length <= first.room)
        return memcpy(kept.text, usual, first.length);
    demangle(symbol, note, &kept);
    return kept.text;
}
