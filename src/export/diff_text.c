#include "src/export/diff_formats.h"
#include "src/export/text_page.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHANGED_ROWS = 15, CALLER_ROWS = 6, NOISE_ROWS = 3, FAILURE_ROWS = 5 };

struct row {
    const char *name;
    const struct change *change;
    uint64_t size; /* of the change, over the whole run */
};

struct sheet {
    const struct diff *diff;
    struct buffer *out;
    struct row *rows;
};

static struct word signed_word(double percent, const char *plus)
{
    const double size = percent < 0 ? -percent : percent;
    const uint64_t tenths = min_u64(u64_of(size * 10), 9999999);
    const char *sign = percent < 0 && tenths != 0 ? "-" : plus;
    struct word word;

    if (tenths < 1000)
        (void)snprintf(word.text, sizeof word.text, "%s%u.%u%%", sign, (unsigned)tenths / 10,
                       (unsigned)tenths % 10);
    else
        (void)snprintf(word.text, sizeof word.text, "%s%u%%", sign, (unsigned)(tenths + 5) / 10);
    return word;
}

static const char *verdict_word(enum verdict verdict, enum value_unit unit)
{
    if (verdict == GREW || verdict == SHRANK)
        return unit == UNIT_NS ? (verdict == GREW ? "slower" : "faster")
                               : (verdict == GREW ? "more" : "fewer");
    return verdict == WITHIN_NOISE ? "noise"
           : verdict == UNSURE     ? "unsure"
           : verdict == MOVED      ? "moved"
                                   : "too few";
}

/* Real changes come first. */
static unsigned rank_of(const struct change *change)
{
    return has_changed(change) ? 0 : change->verdict == UNSURE || change->verdict == MOVED ? 1 : 2;
}

static uint64_t size_of(const struct change *change)
{
    return excess(change->values[OLD], change->values[NEW]) +
           excess(change->values[NEW], change->values[OLD]);
}

static int changed_and_largest_first(const void *a, const void *b)
{
    const struct row *x = a, *y = b;

    if (rank_of(x->change) != rank_of(y->change))
        return compare_u64(rank_of(x->change), rank_of(y->change));
    return x->size != y->size ? compare_u64(y->size, x->size) : strcmp(x->name, y->name);
}

static void write_row(struct buffer *out, const struct row *row, enum value_unit unit)
{
    const struct change *change = row->change;
    const bool is_in_both = change->values[OLD] != 0 && change->values[NEW] != 0;

    pmcsdk_buffer_printf(out, "%8s %9s %9s %8s  %-9s",
                         change->values[OLD] != 0 ? AMOUNT(unit, change->values[OLD]) : "-",
                         change->values[NEW] != 0 ? AMOUNT(unit, change->values[NEW]) : "-",
                         is_in_both                 ? signed_word(change->percent, "+").text
                         : change->values[OLD] == 0 ? "new"
                                                    : "gone",
                         is_in_both && change->verdict != TOO_FEW && change->noise < 1e4 &&
                                 !change->is_unbounded
                             ? signed_word(change->noise, "").text
                             : "-",
                         verdict_word(change->verdict, unit));
    pmcsdk_add_function(out, row->name, COLUMNS - 48);
    pmcsdk_buffer_text(out, "\n");
}

/* The real changes, and then the largest of the rest. */
static void write_table(const struct sheet *sheet, const char *title, size_t count, size_t most,
                        size_t most_noise, enum value_unit unit)
{
    size_t changed = 0;

    if (count == 0)
        return;
    qsort(sheet->rows, count, sizeof *sheet->rows, changed_and_largest_first);
    while (changed < count && has_changed(sheet->rows[changed].change))
        changed++;
    const size_t noise = min_u64(count - changed, most_noise);
    pmcsdk_buffer_printf(sheet->out, "\n     OLD       NEW    CHANGE    NOISE  VERDICT  %s\n",
                         title);
    for (size_t i = 0; i < min_u64(changed, most); i++)
        write_row(sheet->out, &sheet->rows[i], unit);
    if (changed > most)
        pmcsdk_buffer_printf(sheet->out, "and %s smaller changes, which -o NAME.html lists\n",
                             COUNT(changed - most));
    for (size_t i = changed; i < changed + noise; i++)
        write_row(sheet->out, &sheet->rows[i], unit);
    if (count > changed + noise)
        pmcsdk_buffer_printf(sheet->out, "and %s more that show no real change\n",
                             COUNT(count - changed - noise));
}

static void write_functions(const struct sheet *sheet, enum value_unit unit)
{
    const struct diff *diff = sheet->diff;
    const struct function_change *function, *end = diff->functions + diff->function_count;
    size_t count = 0;

    for (function = diff->functions; function < end; function++)
        if (function->self.values[OLD] + function->self.values[NEW] != 0)
            sheet->rows[count++] =
                (struct row){function->name, &function->self, size_of(&function->self)};
    write_table(sheet, "FUNCTION, BY ITSELF", count, CHANGED_ROWS, NOISE_ROWS, unit);

    count = 0;
    for (function = diff->functions; function < end; function++)
        if (rank_of(&function->total) < rank_of(&function->self) &&
            !pmcsdk_is_start_up_code(function->name))
            sheet->rows[count++] =
                (struct row){function->name, &function->total, size_of(&function->total)};
    write_table(sheet, "FUNCTION, WITH WHAT IT CALLS", count, CALLER_ROWS, CALLER_ROWS, unit);
}

/* The table of means has every scope, and the others only what it does not show. */
static void write_scopes(const struct sheet *sheet, size_t member, const char *title)
{
    const struct diff *diff = sheet->diff;
    const bool is_mean = member == offsetof(struct scope_difference, mean);
    size_t count = 0;

    for (const struct scope_difference *scope = diff->scopes;
         scope < diff->scopes + diff->scope_count; scope++) {
        const struct change *change = (const struct change *)((const char *)scope + member);
        const int side = scope->scopes[NEW] != NO_INDEX ? NEW : OLD;
        const uint64_t calls = diff->profiles[side]->scopes[scope->scopes[side]].times.calls;

        if (is_mean ? change->values[OLD] + change->values[NEW] != 0
                    : has_changed(change) && (change == &scope->p99 || !has_changed(&scope->mean)))
            sheet->rows[count++] =
                (struct row){scope->path, change, u64_of((double)size_of(change) * (double)calls)};
    }
    write_table(sheet, title, count, CHANGED_ROWS, 2 * NOISE_ROWS, UNIT_NS);
}

static void write_side(const struct sheet *sheet, int side)
{
    const struct profile *profile = sheet->diff->profiles[side];

    pmcsdk_buffer_text(sheet->out, side == OLD ? "old      " : "new      ");
    pmcsdk_add_fitted(sheet->out, base_name(profile->program), 20);
    pmcsdk_buffer_printf(sheet->out, ", %s UTC",
                         pmcsdk_utc_word(profile->start_unix_ns, false).text);
    if (sheet->diff->sides[side].run_count > 1)
        pmcsdk_buffer_printf(sheet->out, ", %u runs", sheet->diff->sides[side].run_count);
    if (sheet->diff->events[side] != NO_INDEX) {
        const struct profile_event *event = &profile->events[sheet->diff->events[side]];

        pmcsdk_buffer_printf(sheet->out, ": %s samples, %s of ", COUNT(samples_in(&event->counts)),
                             AMOUNT(event->unit, event->counts.sampled));
        pmcsdk_add_fitted(sheet->out, event->name, 16);
    }
    pmcsdk_buffer_text(sheet->out, "\n");
    for (uint32_t i = 0; i < profile->warning_count; i++)
        pmcsdk_add_wrapped(sheet->out, "warning  ", profile->warnings[i], COLUMNS);
}

static void write_scale(const struct sheet *sheet)
{
    const struct diff *diff = sheet->diff;
    const double scale = diff->scale * diff->sides[OLD].run_count / diff->sides[NEW].run_count;
    struct buffer text = {0};

    if (diff->basis == SCALE_BY_CALLS)
        pmcsdk_buffer_printf(&text,
                             "the old functions are scaled by %s, to as many calls of '%s'%s",
                             pmcsdk_real_word(scale).text, diff->scale_scope,
                             diff->unfiltered != NULL ? " with any label" : "");
    else if (scale < 0.999 || scale > 1.001)
        pmcsdk_buffer_printf(
            &text,
            "the old functions are scaled by %s, since even the steadiest changed so "
            "much; if the runs did the same work, say --same-work",
            pmcsdk_real_word(scale).text);
    if (text.size != 0)
        pmcsdk_add_wrapped(sheet->out, "scale    ", pmcsdk_buffer_string(&text), COLUMNS);
    sheet->out->failed |= text.failed;
    pmcsdk_buffer_free(&text);
}

static void write_whole(const struct sheet *sheet, enum value_unit unit)
{
    const struct change *whole = &sheet->diff->whole;

    if (whole->verdict == TOO_FEW) {
        pmcsdk_buffer_text(sheet->out,
                           "whole    one run has no samples, so no function can be judged\n");
        return;
    }
    pmcsdk_buffer_printf(sheet->out, "whole    %s to %s: %s", AMOUNT(unit, whole->values[OLD]),
                         AMOUNT(unit, whole->values[NEW]), signed_word(whole->percent, "+").text);
    if (!whole->is_unbounded && sheet->diff->basis != SCALE_BY_FUNCTIONS)
        pmcsdk_buffer_printf(sheet->out, ", where equal runs may differ by %s",
                             signed_word(whole->noise, "").text);
    pmcsdk_buffer_text(sheet->out, "\n");
    if (whole->is_unbounded)
        pmcsdk_add_wrapped(sheet->out, "timers   ",
                           TICK_CAVEAT ". The verdicts on functions assume that none does",
                           COLUMNS);
}

static void add_failure(struct buffer *words, const struct regression *failure)
{
    const struct change *change = failure->change;

    if (failure->event == NULL)
        pmcsdk_buffer_printf(words, "the %s of a call of ",
                             strcmp(failure->measure, "cpu") == 0 ? "CPU time" : failure->measure);
    else if (strcmp(failure->kind, "whole") == 0)
        pmcsdk_buffer_text(words, "all of ");
    pmcsdk_add_function(words, failure->name, COLUMNS - 20);
    if (strcmp(failure->kind, "function") == 0 && strcmp(failure->measure, "total") == 0)
        pmcsdk_buffer_text(words, ", with what it calls,");
    if (change->values[OLD] == 0)
        pmcsdk_buffer_printf(words, " is new, and adds %s", signed_word(change->percent, "").text);
    else
        pmcsdk_buffer_printf(words, " grew by %s", signed_word(change->percent, "").text);
    pmcsdk_buffer_printf(words, ", from %s to %s", AMOUNT(failure->unit, change->values[OLD]),
                         AMOUNT(failure->unit, change->values[NEW]));
    if (strcmp(failure->kind, "function") == 0)
        pmcsdk_buffer_printf(words, " of %s", failure->event);
    if (change->values[OLD] != 0)
        pmcsdk_buffer_printf(words, "; chance explains up to %s",
                             signed_word(change->noise, "").text);
}

static void write_outcome(const struct comparison *comparison, struct buffer *out)
{
    const struct diff_side *sides = comparison->diffs->sides;
    const struct page page = {.out = out};
    struct buffer words = {0};
    uint32_t shown = 0;

    pmcsdk_buffer_text(out, "\n");
    for (uint32_t i = 0; i < comparison->regression_count && shown < FAILURE_ROWS; i++) {
        if (shown != 0 && pmcsdk_is_start_up_code(comparison->regressions[i].name))
            continue;
        add_failure(&words, &comparison->regressions[i]);
        pmcsdk_write_sentence(&page, &words, "failed   ");
        shown++;
    }
    if (shown == 0)
        pmcsdk_buffer_printf(&words, "nothing grew by more than %s, as far as these runs can tell",
                             signed_word(comparison->limit_percent, "").text);
    else
        pmcsdk_buffer_printf(
            &words, "%s over the limit of %s; equal runs fail about once in 100 times",
            COUNT(comparison->regression_count), signed_word(comparison->limit_percent, "").text);
    if (sides[OLD].run_count < 3 || sides[NEW].run_count < 3)
        pmcsdk_buffer_text(&words, ". Five runs on each side would show smaller changes");
    pmcsdk_write_sentence(&page, &words, shown == 0 ? "passed   " : INDENT);
    pmcsdk_buffer_free(&words);
}

void pmcsdk_render_diff_text(const struct comparison *comparison, struct arena *scratch,
                             struct buffer *out)
{
    for (uint32_t i = 0; i < comparison->diff_count; i++) {
        const struct diff *diff = &comparison->diffs[i];
        const struct sheet sheet = {
            diff, out,
            ARENA_NEW(scratch, struct row, (size_t)diff->function_count + diff->scope_count)};

        if (sheet.rows == NULL)
            return;
        if (i == 0) {
            write_side(&sheet, OLD);
            write_side(&sheet, NEW);
        } else {
            pmcsdk_buffer_text(out, "\n");
            pmcsdk_add_wrapped(out, "event    ", diff->event, COLUMNS);
        }
        if (i == 0 && diff->profiles[NEW]->filter != NULL)
            pmcsdk_add_wrapped(out, "only     ", diff->profiles[NEW]->filter, COLUMNS);
        if (diff->event != NULL) {
            const enum value_unit unit = diff->profiles[NEW]->events[diff->events[NEW]].unit;

            write_scale(&sheet);
            write_whole(&sheet, unit);
            write_functions(&sheet, unit);
        }
        if (i == 0) {
            write_scopes(&sheet, offsetof(struct scope_difference, mean), "SCOPE, MEAN OF A CALL");
            write_scopes(&sheet, offsetof(struct scope_difference, cpu),
                         "SCOPE, CPU TIME OF A CALL");
            write_scopes(&sheet, offsetof(struct scope_difference, p99), "SCOPE, P99");
        }
    }
    if (comparison->limit_percent >= 0)
        write_outcome(comparison, out);
}
