#include "src/export/json_profile.h"

#include "src/analysis/missing_symbols.h"

void pmcsdk_json_labels(struct json *json, const char *key, struct label_set labels)
{
    pmcsdk_json_begin(json, key, "{");
    for (uint32_t i = 0; i < labels.count; i++)
        pmcsdk_json_text(json, labels.labels[i].key, labels.labels[i].value);
    pmcsdk_json_end(json, "}");
}

void pmcsdk_json_open_calls(struct json *json, const char *key,
                            const struct profile_activity *activity)
{
    pmcsdk_json_begin(json, key, "[");
    for (const struct open_call *call = activity->calls;
         call < activity->calls + activity->call_count; call++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", call->name);
        pmcsdk_json_number_if(json, "open_ns", call->open_ns != OPEN_TIME_UNKNOWN, call->open_ns);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_call_facts(struct json *json, const struct slow_call *call)
{
    pmcsdk_json_number(json, "total_ns", call->total_ns);
    pmcsdk_json_number(json, "cpu_ns", call->cpu_ns);
    pmcsdk_json_text(json, "program", call->program);
    pmcsdk_json_text(json, "process", call->process);
    pmcsdk_json_number(json, "pid", call->pid);
    pmcsdk_json_text(json, "thread", call->thread);
    pmcsdk_json_number(json, "tid", call->tid);
    pmcsdk_json_flag(json, "suspended", call->was_suspended);
    pmcsdk_json_flag(json, "lacks_scopes", call->lacks_parts);
    pmcsdk_json_flag(json, "lacks_stacks", call->lacks_samples);
}

void pmcsdk_json_missing_symbols(struct json *json, const struct profile *profile,
                                 struct arena *scratch)
{
    struct lack lacks[MAX_LACKS];
    const size_t count = pmcsdk_find_missing_symbols(profile, scratch, lacks);

    pmcsdk_json_begin(json, "missing", "[");
    for (const struct lack *lack = lacks; lack < lacks + count; lack++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "module", profile->modules[lack->module].file.path);
        pmcsdk_json_text(json, "lacks", lack->is_of_names ? "names" : "lines");
        pmcsdk_json_number(json, "sampled", lack->weight);
        pmcsdk_json_text(json, "cause", lack->cause);
        pmcsdk_json_text(json, "remedy", lack->remedy);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_processes(struct json *json, const struct profile *profile)
{
    pmcsdk_json_begin(json, "by_process", "[");
    for (uint32_t i = 0; i < profile->process_name_count; i++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", profile->processes[i].name);
        pmcsdk_json_number(json, "threads", profile->processes[i].threads);
        pmcsdk_json_number(json, "cpu_ns", profile->processes[i].cpu_ns);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

void pmcsdk_json_warnings(struct json *json, const struct profile *profile)
{
    pmcsdk_json_begin(json, "warnings", "[");
    for (uint32_t i = 0; i < profile->warning_count; i++)
        pmcsdk_json_text(json, NULL, profile->warnings[i]);
    pmcsdk_json_end(json, "]");
}
