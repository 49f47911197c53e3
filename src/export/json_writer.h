/* Writing JSON. Texts come out as valid UTF-8 that is also safe inside an HTML script element. */
#pragma once

#include "src/base/buffer.h"

/* Begin with `out`, and zeros. A key is NULL inside an array, and for the outermost value. */
struct json {
    struct buffer *out;
    unsigned lined_depth; /* so many outer levels get a line for each member; 0 is compact */
    unsigned depth;
    bool has_member; /* in the open object or array */
};

/* `bracket` is one of "{", "[", "}" and "]". */
void pmcsdk_json_begin(struct json *json, const char *key, const char *bracket);
void pmcsdk_json_end(struct json *json, const char *bracket);

void pmcsdk_json_number(struct json *json, const char *key, uint64_t value);
void pmcsdk_json_number_if(struct json *json, const char *key, bool measured, uint64_t value);

void pmcsdk_json_flag(struct json *json, const char *key, bool value);

/* To six decimals, whatever the locale. What is not finite is null. */
void pmcsdk_json_real(struct json *json, const char *key, double value);

/* NULL is null. */
void pmcsdk_json_text(struct json *json, const char *key, const char *value);

/* Something that is JSON already, such as "true". */
void pmcsdk_json_raw(struct json *json, const char *key, const char *value);
