/* The JSON that the page reads. page/types.js describes it. */
#pragma once

#include "src/analysis/diff.h"
#include "src/export/json_writer.h"

/* The steps of an incident's time axis. */
enum { TIME_COLUMNS = 120 };

/* Each writes members of the object that is open. */
void pmcsdk_html_profile_data(struct json *json, const struct profile *profile,
                              struct arena *scratch);
void pmcsdk_html_packed_data(struct json *json, const struct profile *profile,
                             struct arena *scratch);
void pmcsdk_html_now_data(struct json *json, const struct profile *profile, struct arena *scratch);
void pmcsdk_html_call_waits(struct json *json, const struct profile *profile,
                            const struct slow_call *call);
void pmcsdk_html_diff_data(struct json *json, const struct diff *diff);

static inline void json_index(struct json *json, const char *key, uint32_t index)
{
    pmcsdk_json_number_if(json, key, index != NO_INDEX, index);
}
