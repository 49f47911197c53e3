/* Names come from users, files and the kernel, and may hold any bytes. */
#pragma once

#include "src/base/util.h"

enum escape_mode {
    ESCAPE_INVALID,  /* only bytes that are not UTF-8 */
    ESCAPE_CONTROLS, /* also whatever moves a terminal's cursor or reorders its text */
};

/* Decodes the character at `text` and returns its length in bytes, or 0 if it is invalid. */
size_t pmcsdk_utf8_decode(const char *text, uint32_t *code_point);

/* Copies `text` to `out`, writing each offending byte as \xNN. Stops at the last whole character
 * that fits; 4 * strlen(text) + 1 bytes are always enough. */
void pmcsdk_utf8_escape(char *out, size_t size, const char *text, enum escape_mode mode);

/* How many columns of a terminal the character takes, whatever the host's locale. */
unsigned pmcsdk_utf8_columns(uint32_t code_point);
