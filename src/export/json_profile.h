/* The pieces of a profile that the JSON report, the page and the trace write alike. */
#pragma once

#include "src/analysis/profile.h"
#include "src/export/json_writer.h"

/* An object with a member for each. */
void pmcsdk_json_labels(struct json *json, const char *key, struct label_set labels);

/* An array of their names and times, the outermost first. */
void pmcsdk_json_open_calls(struct json *json, const char *key,
                            const struct profile_activity *activity);

/* Members for its times, its thread and what it lacks. */
void pmcsdk_json_call_facts(struct json *json, const struct slow_call *call);

/* Members of a whole report. */
void pmcsdk_json_missing_symbols(struct json *json, const struct profile *profile,
                                 struct arena *scratch);
void pmcsdk_json_processes(struct json *json, const struct profile *profile);
void pmcsdk_json_warnings(struct json *json, const struct profile *profile);
