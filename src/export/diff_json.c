/* A comparison as JSON. The page has the same, so that it agrees with the tool's status. */
#include "src/export/diff_formats.h"
#include "src/export/html/data.h"

static void write_change(struct json *json, const char *key, const struct change *change)
{
    static const char *const verdicts[] = {
        [WITHIN_NOISE] = "within noise", [GREW] = "grew",     [SHRANK] = "shrank",
        [TOO_FEW] = "too few",           [UNSURE] = "unsure", [MOVED] = "moved"};

    pmcsdk_json_begin(json, key, "{");
    pmcsdk_json_number(json, "before", change->values[OLD]);
    pmcsdk_json_number(json, "after", change->values[NEW]);
    pmcsdk_json_real(json, "percent", change->percent);
    if (change->is_unbounded || change->values[OLD] == 0)
        pmcsdk_json_text(json, "noise", NULL);
    else
        pmcsdk_json_real(json, "noise", change->noise);
    pmcsdk_json_text(json, "verdict", verdicts[change->verdict]);
    pmcsdk_json_end(json, "}");
}

static void write_indices(struct json *json, const char *key, const uint32_t *indices, size_t count)
{
    pmcsdk_json_begin(json, key, "[");
    for (size_t i = 0; i < count; i++)
        json_index(json, NULL, indices[i]);
    pmcsdk_json_end(json, "]");
}

static void write_functions(struct json *json, const struct diff *diff)
{
    pmcsdk_json_begin(json, "functions", "[");
    for (uint32_t i = 0; i < diff->function_count; i++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", diff->functions[i].name);
        write_change(json, "self", &diff->functions[i].self);
        write_change(json, "total", &diff->functions[i].total);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

/* What the page needs to judge its frames. */
static void write_workings(struct json *json, const struct diff *diff)
{
    write_indices(json, "events", diff->events, COUNT_OF(diff->events));
    pmcsdk_json_real(json, "errors", diff->errors);
    pmcsdk_json_real(json, "drift", diff->drift);
    pmcsdk_json_real(json, "drift_variance", diff->drift_variance);
    pmcsdk_json_real(json, "least_growth", diff->least_growth);
    pmcsdk_json_real(json, "run_variance", diff->run_variance);
    pmcsdk_json_real(json, "machine_variance", diff->machine_variance);
    pmcsdk_json_begin(json, "quanta", "[");
    pmcsdk_json_real(json, NULL, diff->quanta[OLD]);
    pmcsdk_json_real(json, NULL, diff->quanta[NEW]);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "rows", "[");
    for (size_t side = OLD; side <= NEW; side++)
        write_indices(json, NULL, diff->rows[side],
                      diff->function_count != 0 ? diff->profiles[side]->function_count : 0);
    pmcsdk_json_end(json, "]");
}

static void write_event(struct json *json, const struct diff *diff, bool is_for_page)
{
    static const char *const bases[] = {[SCALE_SAME_WORK] = "same work",
                                        [SCALE_BY_CALLS] = "calls",
                                        [SCALE_BY_FUNCTIONS] = "functions"};

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "name", diff->event);
    pmcsdk_json_text(json, "unit", unit_name(diff->profiles[NEW]->events[diff->events[NEW]].unit));
    pmcsdk_json_real(json, "scale", diff->scale);
    pmcsdk_json_text(json, "basis", bases[diff->basis]);
    pmcsdk_json_text(json, "scale_scope", diff->scale_scope);
    write_change(json, "whole", &diff->whole);
    write_functions(json, diff);
    if (is_for_page)
        write_workings(json, diff);
    pmcsdk_json_end(json, "}");
}

static void write_scopes(struct json *json, const struct diff *diff, bool is_for_page)
{
    pmcsdk_json_begin(json, "scopes", "[");
    for (const struct scope_difference *scope = diff->scopes;
         scope < diff->scopes + diff->scope_count; scope++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "path", scope->path);
        if (is_for_page)
            write_indices(json, "scopes", scope->scopes, COUNT_OF(scope->scopes));
        write_change(json, "mean", &scope->mean);
        write_change(json, "cpu", &scope->cpu);
        write_change(json, "p99", &scope->p99);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

static void write_outcome(struct json *json, const struct comparison *comparison)
{
    if (comparison->limit_percent >= 0) {
        pmcsdk_json_real(json, "limit_percent", comparison->limit_percent);
        pmcsdk_json_flag(json, "passed", comparison->regression_count == 0);
    } else {
        pmcsdk_json_text(json, "limit_percent", NULL);
        pmcsdk_json_text(json, "passed", NULL);
    }
    pmcsdk_json_begin(json, "failures", "[");
    for (uint32_t i = 0; i < comparison->regression_count; i++) {
        const struct regression *regression = &comparison->regressions[i];

        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "kind", regression->kind);
        pmcsdk_json_text(json, "name", regression->name);
        pmcsdk_json_text(json, "measure", regression->measure);
        pmcsdk_json_text(json, "event", regression->event);
        pmcsdk_json_text(json, "unit", unit_name(regression->unit));
        write_change(json, "change", regression->change);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

static void write_comparison(struct json *json, const struct comparison *comparison,
                             bool is_for_page)
{
    const struct diff *diffs = comparison->diffs;

    write_outcome(json, comparison);
    write_indices(json, "runs",
                  (uint32_t[]){diffs->sides[OLD].run_count, diffs->sides[NEW].run_count}, 2);
    pmcsdk_json_begin(json, "events", "[");
    for (uint32_t i = 0; i < comparison->diff_count; i++)
        if (diffs[i].event != NULL)
            write_event(json, &diffs[i], is_for_page);
    pmcsdk_json_end(json, "]");
    write_scopes(json, diffs, is_for_page);
}

void pmcsdk_render_diff_json(const struct comparison *comparison, struct arena *scratch,
                             struct buffer *out)
{
    struct json json = {.out = out, .lined_depth = 2};

    (void)scratch;
    pmcsdk_json_begin(&json, NULL, "{");
    pmcsdk_json_number(&json, "version", 1);
    write_comparison(&json, comparison, false);
    pmcsdk_json_end(&json, "}");
    pmcsdk_buffer_text(out, "\n");
}

void pmcsdk_render_diff_html(const struct comparison *comparison, struct arena *scratch,
                             struct buffer *out)
{
    struct json json = pmcsdk_html_begin(comparison->diffs->profiles, 2, scratch, out);

    pmcsdk_json_begin(&json, "diff", "{");
    write_comparison(&json, comparison, true);
    pmcsdk_json_end(&json, "}");
    pmcsdk_html_end(&json);
}
