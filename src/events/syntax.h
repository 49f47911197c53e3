/* Taking the text of an event apart, with no knowledge of what its names mean. */
#pragma once

#include "src/base/ascii.h"
#include "src/events/event.h"

#define MODIFIER_LETTERS "ukhpPGHID"

/* NAME[:PART...][/TERM,.../][MODIFIERS][?] */
struct spelling {
    char name[EVENT_NAME_BYTES];  /* with a prefix such as "skl::", or a breakpoint's "mem:A/LEN" */
    char parts[EVENT_NAME_BYTES]; /* between colons: unit masks, qualifiers and modifiers */
    char terms[2 * EVENT_NAME_BYTES];
    char modifiers[24]; /* those that follow the terms or the group */
    bool has_terms;
    bool optional;
};

/* Reads one event at `*text`, and moves that past it and any space. */
int pmcsdk_spelling_read(const char **text, struct spelling *spelling, struct error *error);

/* Reads what may follow a group's '}' into `modifiers` and `optional`. */
int pmcsdk_spelling_read_suffix(const char **text, struct spelling *spelling, struct error *error);

/* Adds to a string, after `separator` unless it is empty. False if there is no room. */
bool pmcsdk_append(char *text, size_t size, const char *separator, const char *more);

/* KEY or KEY=VALUE, without the spaces around either. */
struct term {
    char key[EVENT_NAME_BYTES];
    char value[EVENT_NAME_BYTES];
    bool has_value;
};

/* Reads the next term that is not empty, up to `separator`; false at the end. A term that is too
 * long gets a key that nothing has. */
bool pmcsdk_next_term(const char **text, char separator, struct term *term);

/* Adds it to a list of them. */
bool pmcsdk_append_term(char *text, size_t size, const char *separator, const struct term *term);

/* A whole text as a number: decimal, or hexadecimal after "0x". */
bool pmcsdk_parse_number(const char *text, uint64_t *number);
bool pmcsdk_parse_hex(const char *text, uint64_t *number);

/* "r1a8" or "r0x1a8". */
bool pmcsdk_parse_raw_code(const char *text, uint64_t *code);

bool pmcsdk_is_made_of(const char *text, const char *letters);
