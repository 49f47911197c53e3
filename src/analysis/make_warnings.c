/* The warnings of a profile: those of its epoch, and those that its numbers call for. */
#include "src/analysis/make_parts.h"
#include "src/analysis/site_summary.h"
#include "src/base/sort.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static PRINTF_LIKE(2) void warn(struct table *warnings, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pmcsdk_table_intern(warnings, text, strlen(text));
}

static void warn_of_losses(struct table *warnings, const struct profile *profile,
                           const struct process_sums *sums)
{
    unsigned long long folded = 0;

    for (const struct profile_stack *stack = profile->stacks;
         stack < profile->stacks + profile->stack_count; stack++)
        if (ends_in_pseudo_frame(profile, stack, FRAME_OTHER))
            folded += stack->totals.samples;
    if (folded != 0)
        warn(warnings, "%llu samples have lost their frames, and show as [other]", folded);
    if (sums->lost_calls != 0)
        warn(warnings,
             "%llu calls of scopes are not counted: they found the memory cap full, or came from a "
             "signal handler that had interrupted the profiler",
             (unsigned long long)sums->lost_calls);
    if (sums->folded_calls != 0)
        warn(warnings,
             "%llu calls of scopes are counted as [other], past the limit on names, on depth or on "
             "memory; use fewer scopes, or raise PMCSDK_MEMORY",
             (unsigned long long)sums->folded_calls);
    if (sums->lost_marks != 0)
        warn(warnings, "%llu marks came too fast for the log, and are missing",
             (unsigned long long)sums->lost_marks);
    if (profile->epoch->lacks_data)
        warn(warnings, "%s", LACKS_DATA_WARNING);
}

static void warn_of_missed_samples(struct table *warnings, const struct profile *profile,
                                   uint32_t index)
{
    const struct profile_event *event = &profile->events[index];

    if (event->counts.dropped != 0)
        warn(warnings,
             "%llu samples of %s were dropped, because the profiler fell behind; lower PMCSDK_HZ, "
             "or raise the period",
             (unsigned long long)event->counts.dropped, event->name);
    for (uint32_t i = 0; i < profile->thread_count && is_cpu_time(event); i++) {
        const struct profile_thread *thread = &profile->threads[i];
        const uint64_t period_ns = event->period != 0 ? event->period : NS_PER_S;
        const struct sample_counts *counts = &thread->counts[index];

        if (counts->total > (2 * period_ns + 50 * NS_PER_MS) * thread->count &&
            counts->sampled < counts->total / 4) {
            warn(
                warnings,
                "thread '%s' used %llu ms of CPU and was hardly sampled: it may block the sampling "
                "signal",
                thread->name, (unsigned long long)(counts->total / NS_PER_MS));
            break;
        }
    }
}

static int alphabetically(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void pmcsdk_make_warnings(const struct making *making, const struct process_sums *sums,
                          const char *extra)
{
    const struct epoch *epoch = making->epoch;
    struct profile *profile = making->profile;
    struct table warnings = table_in(making->arena, 0);

    for (uint32_t i = 0; i < epoch->warnings.count; i++)
        warn(&warnings, "%s", KEY_AT(epoch->warnings, char, i));
    if (extra != NULL && extra[0] != '\0')
        warn(&warnings, "%s", extra);
    warn_of_losses(&warnings, profile, sums);
    for (uint32_t i = 0; i < profile->event_count; i++)
        warn_of_missed_samples(&warnings, profile, i);
    /* A mistake in the name would otherwise look like a server that is never slow. */
    for (uint32_t i = 0; i < epoch->slow_names.count; i++)
        if (!slow_name_at(epoch, i)->was_seen)
            warn(&warnings, "PMCSDK_SLOW names '%s', but no scope of that name was seen",
                 slow_text_at(epoch, i));

    profile->warnings = ARENA_NEW(making->arena, const char *, warnings.count);
    if (profile->warnings == NULL)
        return;
    for (uint32_t i = 0; i < warnings.count; i++)
        profile->warnings[profile->warning_count++] = KEY_AT(warnings, char, i);
    pmcsdk_sort(profile->warnings, profile->warning_count, sizeof *profile->warnings,
                alphabetically);
}
