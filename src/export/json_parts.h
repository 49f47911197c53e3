/* What the parts of the JSON report share. */
#pragma once

#include "src/analysis/site_summary.h"
#include "src/export/json_profile.h"

/* An array of the names of a scope and its ancestors; none for NO_INDEX. */
void pmcsdk_json_scope_path(struct json *json, const char *key, const struct profile *profile,
                            uint32_t scope);

/* Members for its function, its file and its line. */
void pmcsdk_json_frame(struct json *json, const struct profile *profile,
                       const struct profile_frame *frame);

/* Each writes its members of the report. */
void pmcsdk_json_now(struct json *json, const struct profile *profile, struct arena *scratch);
void pmcsdk_json_heap(struct json *json, const struct profile *profile, struct arena *scratch);
void pmcsdk_json_slow_calls(struct json *json, const struct profile *profile,
                            struct arena *scratch);
void pmcsdk_json_wall_lines(struct json *json, const struct profile *profile,
                            struct arena *scratch);
void pmcsdk_json_label_totals(struct json *json, const struct profile *profile,
                              struct arena *scratch);

/* A weight's key says when it is a time. */
static inline void json_weight(struct json *json, const struct profile_event *event,
                               const char *key, const char *key_for_time, uint64_t weight)
{
    pmcsdk_json_number(json, event->unit == UNIT_NS ? key_for_time : key, weight);
}
