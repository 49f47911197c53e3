/* Writing JSON. Texts come out as valid UTF-8 that is also safe inside an HTML script element. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/arena.h"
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

/* An object with a member for each. */
void pmcsdk_json_labels(struct json *json, const char *key, struct label_set labels);

/* An array of their names and times, the outermost first. */
void pmcsdk_json_open_calls(struct json *json, const char *key,
                            const struct profile_activity *activity);

/* Members for its times, its thread and what it lacks. */
void pmcsdk_json_call_facts(struct json *json, const struct slow_call *call);

/* Begins a member, whose value the caller then appends to `out`. */
void pmcsdk_json_member(struct json *json, const char *key);

/* Something that is JSON already, such as "true". */
void pmcsdk_json_raw(struct json *json, const char *key, const char *value);

/* Members of a whole report. */
void pmcsdk_json_lacks(struct json *json, const struct profile *profile, struct arena *scratch);
void pmcsdk_json_processes(struct json *json, const struct profile *profile);
