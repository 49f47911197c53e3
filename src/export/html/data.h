/* The JSON that the page reads. page/types.js describes it. */
#pragma once

#include "src/base/arena.h"
#include "src/export/json_profile.h"

/* The steps of the time axis. */
enum { TIME_COLUMNS = 120 };

/* The end of the profile's time, from its first moment on; all of an incident's. */
struct time_axis {
    uint64_t start_unix_ns, duration_ns; /* zeros if the profile has no times */
};

struct time_axis pmcsdk_time_axis_of(const struct profile *profile);

static inline uint32_t column_of(struct time_axis axis, const struct moment *moment)
{
    return step_of(moment, axis.start_unix_ns, axis.duration_ns, TIME_COLUMNS);
}

/* Each writes members of the object that is open. */
void pmcsdk_html_profile_data(struct json *json, const struct profile *profile,
                              struct arena *scratch);
void pmcsdk_html_packed_data(struct json *json, const struct profile *profile,
                             struct arena *scratch);
void pmcsdk_html_now_data(struct json *json, const struct profile *profile, struct arena *scratch);
void pmcsdk_html_call_waits(struct json *json, const struct profile *profile,
                            const struct slow_call *call);
/* The page and its profiles. More members may follow. */
struct json pmcsdk_html_begin(const struct profile *const *profiles, size_t count,
                              struct arena *scratch, struct buffer *out);
void pmcsdk_html_end(struct json *json);

static inline void json_index(struct json *json, const char *key, uint32_t index)
{
    pmcsdk_json_number_if(json, key, index != NO_INDEX, index);
}
