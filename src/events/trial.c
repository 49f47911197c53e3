#include "src/events/trial.h"

#include "src/events/pmu_terms.h"
#include "src/kern_iface/perf_access.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Samples that came faster would leave the host no time to run. */
enum { MAX_HZ = 10000, LEAST_BUSY_PERIOD = 100000 };

#define SET_IN_EACH(code, field, value)                                                            \
    for (unsigned pmu = 0; pmu < (code)->pmus; pmu++)                                              \
    (code)->attrs[pmu].field = (value)

static bool is_of_kernel(const struct event *event)
{
    return event->code.attrs[0].type == PERF_TYPE_SOFTWARE ||
           event->code.attrs[0].type == PERF_TYPE_BREAKPOINT;
}

static bool wants_address(const struct event *event)
{
    return event->keeps_address || event->data_range.end != 0;
}

/* ---- What cannot be asked ---- */

static int check_rate(const struct event *event, struct error *why)
{
    const bool is_busy = event->unit[0] != '\0' || strstr(event->generic, "cycles") != NULL ||
                         strcmp(event->generic, "instructions") == 0 ||
                         strcmp(event->generic, "branches") == 0;
    long most_hz = MAX_HZ;

    if (event->hz > MAX_HZ)
        return pmcsdk_fail(why, EINVAL, "its freq is over %d", MAX_HZ);
    if (is_busy && event->period != 0 && event->period < LEAST_BUSY_PERIOD)
        return pmcsdk_fail(why, EINVAL,
                           "so short a period would leave the program no time to run; give at "
                           "least %d",
                           LEAST_BUSY_PERIOD);
    if (event->hz != 0 && pmcsdk_perf_setting("max_sample_rate", &most_hz) &&
        event->hz > (uint64_t)most_hz)
        return pmcsdk_fail(why, ERANGE,
                           "the kernel allows %ld samples a second; ask for fewer, or run 'sysctl "
                           "kernel.perf_event_max_sample_rate=%" PRIu64 "'",
                           most_hz, event->hz);
    return 0;
}

static int prepare_sampling(struct event *event, unsigned default_hz, struct error *why)
{
    struct event_code *code = &event->code;
    const bool is_breakpoint = code->attrs[0].type == PERF_TYPE_BREAKPOINT;
    const bool needs_address = wants_address(event);

    if (event->branch_type != 0 && (event->kind != EVENT_PERF || is_of_kernel(event)))
        return pmcsdk_fail(
            why, EOPNOTSUPP,
            "only a CPU's own events have a branch stack; try 'cycles/branch_type=any/'");
    if (event->kind == EVENT_RUSAGE)
        return pmcsdk_fail(why, EOPNOTSUPP,
                           "getrusage() lacks the 'interrupt' capability; count it in scopes, or "
                           "sample 'context-switches:k'");
    if (code->tally == TALLY_ALLOCATIONS)
        return pmcsdk_fail(why, EINVAL, "samples go by bytes; 'heap' also estimates the calls");
    if (event->kind == EVENT_HEAP)
        return 0;
    if (event->topdown == TOPDOWN_METRIC)
        return pmcsdk_fail(why, EOPNOTSUPP,
                           "a TopDown metric lacks the 'interrupt' capability; count it instead");
    if (event->period == 0 && event->hz == 0)
        *(is_breakpoint ? &event->period : &event->hz) = is_breakpoint ? 1 : default_hz;
    if (event->kind != EVENT_PERF)
        return 0;
    if (strcmp(event->generic, "context-switches") == 0 && event->period == 1)
        return pmcsdk_fail(why, EINVAL,
                           "with a signal at every switch, no thread could ever wait; give a "
                           "longer period");
    if (is_breakpoint && ARCH_WATCH_REPEATS)
        return pmcsdk_fail(why, EOPNOTSUPP,
                           "on ARM a breakpoint lacks the 'interrupt' capability: its signal would "
                           "make it fire for ever; count it instead");
    if (needs_address && code->attrs[0].type == PERF_TYPE_SOFTWARE &&
        strstr(event->generic, "-faults") == NULL)
        return pmcsdk_fail(why, EOPNOTSUPP,
                           "it has no data address; page faults, breakpoints and a CPU's precise "
                           "memory events do");

    /* Most CPUs give an address only with a precise sample. */
    event->most_precise |= needs_address && !is_of_kernel(event) && code->attrs[0].precise_ip == 0;
    SET_IN_EACH(code, freq, event->hz != 0);
    SET_IN_EACH(code, sample_period, event->hz != 0 ? event->hz : event->period);
    SET_IN_EACH(code, sample_type, needs_address ? PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT : 0);
    SET_IN_EACH(code, sample_type,
                code->attrs[pmu].sample_type |
                    (event->branch_type != 0 ? PERF_SAMPLE_BRANCH_STACK : 0));
    SET_IN_EACH(code, branch_sample_type, event->branch_type);
    return check_rate(event, why);
}

static int prepare_counting(const struct event *event, bool in_scopes, struct error *why)
{
    if (event->code.tally == TALLY_NONE)
        return pmcsdk_fail(why, EINVAL, "it is only for sampling, as in PMCSDK_EVENTS=%s%s",
                           event->name, event->kind == EVENT_HEAP ? "; scopes count 'allocs'" : "");
    if (event->kind == EVENT_HEAP && !in_scopes)
        return pmcsdk_fail(why, EINVAL,
                           "it is counted only in scopes, as in PMCSDK_SCOPE_COUNTERS=allocs");
    if (event->branch_type != 0)
        return pmcsdk_fail(why, EINVAL, "a branch stack comes with samples; sample it instead");
    if (event->code_range.end == 0 && event->data_range.end == 0)
        return 0;
    return pmcsdk_fail(why, EINVAL, "a range applies to samples, not to counts; sample it instead");
}

/* ---- Trying it ---- */

static int try_code(const struct event_code *code, bool sampling, struct trial *trial)
{
    const struct event_code *const codes[] = {code, trial->leader};

    /* The sampler is never started, so its signal is never sent. */
    return sampling ? pmcsdk_sampler_open(&trial->sampler, code, sys_gettid(), SIGURG)
                    : pmcsdk_group_open(&trial->group, codes, 2, sys_gettid(), REACH_THREAD);
}

static bool is_rejected(int result)
{
    return result == -EINVAL || result == -EOPNOTSUPP;
}

/* AMD's cores hand precise events to IBS, and config2 with them. */
static uint64_t software_filter_for(const struct event_code *code)
{
    const struct perf_event_attr *attr = &code->attrs[0];
    struct pmu pmu;
    const bool found = code->cores[0] != 0
                           ? attr->precise_ip != 0 && pmcsdk_pmu_find("ibs_op", &pmu)
                           : pmcsdk_pmu_of_type(attr->type, &pmu);

    return found ? pmcsdk_pmu_software_filter_config2(&pmu) : 0;
}

/* Tries it as asked; then without leaving out hypervisors and guests, which some PMUs cannot; then
 * with the driver's help in leaving out a mode; and if `with_kernel`, in all modes. `code` changes
 * only if that helps. */
static int try_relaxing(const struct event *event, struct event_code *code, bool sampling,
                        bool with_kernel, struct trial *trial)
{
    struct event_code relaxed = *code;
    int result = try_code(&relaxed, sampling, trial);

    if (is_rejected(result) && !is_of_kernel(event)) {
        const uint64_t filter = sampling ? software_filter_for(code) : 0;

        SET_IN_EACH(&relaxed, exclude_hv, 0);
        SET_IN_EACH(&relaxed, exclude_guest, event->guest_given && code->attrs[0].exclude_guest);
        result = try_code(&relaxed, sampling, trial);
        if (is_rejected(result) && filter != 0) {
            SET_IN_EACH(&relaxed, config2, code->attrs[pmu].config2 | filter);
            result = try_code(&relaxed, sampling, trial);
        }
        if (is_rejected(result) && with_kernel) {
            SET_IN_EACH(&relaxed, exclude_kernel, 0);
            SET_IN_EACH(&relaxed, exclude_user, 0);
            result = try_code(&relaxed, sampling, trial);
        }
    }
    if (result == 0)
        *code = relaxed;
    return result;
}

/* Whether the PMU takes `code` in place of the event's own. */
static bool works_as(const struct event *event, struct event_code code, bool sampling,
                     bool with_kernel)
{
    struct trial trial = {0};
    const int result = try_relaxing(event, &code, sampling, with_kernel, &trial);

    end_trial(&trial);
    return result == 0;
}

static bool works_imprecisely(const struct event *event, bool sampling, bool with_kernel)
{
    struct event_code code = event->code;

    SET_IN_EACH(&code, precise_ip, 0);
    return works_as(event, code, sampling, with_kernel);
}

/* Some PMUs, such as those of the Cortex-A8 and A9, refuse to leave anything out. They give the
 * same error as for a wrong code, so ask a core for cycles, and sysfs about any other PMU. */
static bool may_need_kernel(const struct event *event)
{
    struct event_code cycles = event->code;
    struct pmu pmu;

    if (event->code.cores[0] == 0)
        return !pmcsdk_pmu_of_type(cycles.attrs[0].type, &pmu) ||
               !pmcsdk_pmu_lists_only_others(&pmu, &cycles.attrs[0]);
    cycles.pmus = 1;
    cycles.attrs[0] = (struct perf_event_attr){.size = sizeof cycles.attrs[0], .exclude_kernel = 1};
    return !works_as(event, cycles, false, false);
}

static int try_precisions(struct event *event, bool sampling, bool with_kernel, struct trial *trial)
{
    struct event_code code = event->code;
    const bool descends = sampling && event->most_precise;

    for (unsigned precision = descends ? 3 : code.attrs[0].precise_ip;; precision--) {
        SET_IN_EACH(&code, precise_ip, precision & 3);
        const int result = try_relaxing(event, &code, sampling, with_kernel, trial);

        if (result == 0)
            event->code = code;
        if (result == 0 || !descends || precision == 0)
            return result;
    }
}

/* Less precision is better than sampling a mode that was not asked for. */
static int try_event(struct event *event, bool sampling, struct trial *trial)
{
    const int result = try_precisions(event, sampling, false, trial);

    if (!is_rejected(result) || event->modes_given || is_of_kernel(event) ||
        works_imprecisely(event, sampling, false))
        return result;
    const int in_all_modes = try_precisions(event, sampling, true, trial);
    return in_all_modes != -EACCES || may_need_kernel(event) ? in_all_modes : result;
}

/* An AMD core's samples have an address only through IBS. */
static bool has_lost_its_address(const struct event *event)
{
    struct pmu ibs;

    return wants_address(event) && event->code.cores[0] != 0 &&
           event->code.attrs[0].precise_ip == 0 && pmcsdk_pmu_find("ibs_op", &ibs);
}

static bool works_without_branches(const struct event *event)
{
    struct event_code code = event->code;

    SET_IN_EACH(&code, sample_type,
                code.attrs[pmu].sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_STACK);
    SET_IN_EACH(&code, branch_sample_type, 0);
    return works_as(event, code, true, false);
}

/* The kernel says little more than EINVAL, so find the capability whose absence explains that. */
static int diagnose(const struct event *event, bool sampling, int result, struct error *why)
{
    const bool with_kernel = !event->modes_given;
    struct pmu ibs;

    if (event->branch_type != 0 && works_without_branches(event))
        return pmcsdk_fail(why, EOPNOTSUPP,
                           "this CPU or hypervisor gives no branch stack of that type for it; "
                           "AMD's BRS also needs 'branch-brs' and a period");
    if (result == -EACCES && event->code.attrs[0].exclude_kernel && with_kernel &&
        !is_of_kernel(event))
        return pmcsdk_fail(why, EACCES,
                           "the PMU lacks the 'user' capability, and must count the kernel too; "
                           "for that, run 'sysctl kernel.perf_event_paranoid=1', or grant "
                           "CAP_PERFMON");
    if (sampling && event->code.attrs[0].precise_ip != 0 &&
        works_imprecisely(event, true, with_kernel))
        return pmcsdk_fail(why, -result,
                           "the PMU lacks the 'precise' capability for it; use fewer ':p', or ':P' "
                           "for the most that there is%s",
                           event->code.attrs[0].exclude_kernel && pmcsdk_pmu_find("ibs_op", &ibs)
                               ? "; before Linux 6.14, IBS also needs ':uk'"
                               : "");
    if (sampling && is_rejected(result) && works_imprecisely(event, false, with_kernel))
        return pmcsdk_fail(why, -result,
                           "the PMU lacks the 'interrupt' capability for it; count it instead");
    if (is_rejected(result) && !with_kernel && works_imprecisely(event, false, true))
        return pmcsdk_fail(why, -result,
                           "the PMU lacks the 'user' and 'system' capabilities, and cannot tell "
                           "those modes apart; leave out the modifier");
    return pmcsdk_event_explain(event, result, why);
}

int pmcsdk_event_try(struct checking *checking, struct event *event, struct trial *trial,
                     struct error *why)
{
    int result = checking->sampling ? prepare_sampling(event, checking->default_hz, why)
                                    : prepare_counting(event, checking->in_scopes, why);

    if (result != 0 || event->kind != EVENT_PERF)
        return result;
    if (!checking->asked_access)
        checking->access = pmcsdk_perf_check(true, &checking->no_access);
    checking->asked_access = true;
    if (checking->access != 0) {
        *why = checking->no_access;
        return checking->access;
    }

    if (event->topdown == TOPDOWN_METRIC && trial->leader == NULL)
        return pmcsdk_fail(why, EOPNOTSUPP,
                           "a TopDown metric is counted only in a group with 'slots', as in "
                           "'{slots,%s}'",
                           event->name);

    const bool left_kernel_out = event->code.attrs[0].exclude_kernel;
    result = try_event(event, checking->sampling, trial);
    if (result != 0)
        return diagnose(event, checking->sampling, result, why);
    if (checking->sampling && has_lost_its_address(event))
        return pmcsdk_fail(why, EOPNOTSUPP,
                           "on this CPU only IBS gives a data address, for cycles and ibs_op//, "
                           "and before Linux 6.14 only with ':uk'");
    if (left_kernel_out && !event->code.attrs[0].exclude_kernel)
        set_note(event, checking->sampling
                            ? "its PMU cannot leave the kernel out, so that is sampled too"
                            : "its PMU cannot leave the kernel out, so that is counted too");
    return 0;
}
