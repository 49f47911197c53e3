/* Events and their failures, in words. */
#include "src/events/resolve.h"
#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/pmus.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

static int explain_breakpoint(const struct perf_event_attr *attr, int code, struct error *error)
{
    if (code == ENOSPC)
        return pmcsdk_fail(error, code,
                           "the CPU has no breakpoint left, and most have four or fewer; watch "
                           "fewer addresses, or detach the debugger");
    if (attr->bp_type != HW_BREAKPOINT_X && attr->bp_addr % attr->bp_len != 0)
        return pmcsdk_fail(error, code,
                           "the address is not a multiple of the length; watch fewer bytes");
    if (code == EINVAL && attr->bp_type == HW_BREAKPOINT_R)
        return pmcsdk_fail(error, code, "this CPU cannot watch for reads alone; use ':rw'");
    return pmcsdk_fail(error, code,
                       "this machine has no breakpoint for that address, length and access; run "
                       "'pmcsdk doctor'");
}

static int explain_unsupported(const struct event *event, int code, struct error *error)
{
    struct core_pmus cores;

    pmcsdk_core_pmus(&cores);
    if (event->code.cores[0] != 0 && cores.count == 0)
        return pmcsdk_fail(error, code, NO_HARDWARE_COUNTERS);
    if (code == EINVAL)
        return pmcsdk_fail(error, code,
                           "its PMU rejects that code, or one of its terms or modifiers; see "
                           "'pmcsdk list'");
    return pmcsdk_fail(error, code, "this %s does not count it; see 'pmcsdk list'",
                       event->code.cores[0] != 0 ? "CPU" : "kernel");
}

int pmcsdk_event_explain(const struct event *event, int result, struct error *error)
{
    const struct perf_event_attr *attr = &event->code.attrs[0];
    const int code = -result;
    const bool unsupported =
        code == ENOENT || code == ENODEV || code == EOPNOTSUPP || code == EINVAL;
    long paranoid = 0;

    if (attr->type == PERF_TYPE_BREAKPOINT && (unsupported || code == ENOSPC))
        return explain_breakpoint(attr, code, error);
    if (unsupported)
        return explain_unsupported(event, code, error);
    if (code == EACCES && !attr->exclude_kernel && pmcsdk_perf_setting("paranoid", &paranoid) &&
        paranoid > 1)
        return pmcsdk_fail(error, code,
                           "it needs the 'system' capability, to count in the kernel, and "
                           "kernel.perf_event_paranoid is %ld; run 'sysctl "
                           "kernel.perf_event_paranoid=1', or grant CAP_PERFMON",
                           paranoid);
    if (code == EBUSY)
        return pmcsdk_fail(error, code, "another program holds the counters; try after it ends");
    return pmcsdk_perf_explain(result, error);
}

static void describe_attr(const struct perf_event_attr *attr, char *text, size_t size)
{
    static const char *const accesses[] = {"", "r", "w", "rw", "x"};
    const unsigned long long words[] = {attr->config, attr->config1, attr->config2};
    char word[80];

    (void)snprintf(word, sizeof word, "type=%u", attr->type);
    pmcsdk_append(text, size, " + ", word);
    if (attr->type == PERF_TYPE_BREAKPOINT) {
        (void)snprintf(word, sizeof word, "addr=0x%llx len=%llu access=%s", words[1], words[2],
                       accesses[attr->bp_type % COUNT_OF(accesses)]);
        pmcsdk_append(text, size, " ", word);
        return;
    }
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        (void)snprintf(word, sizeof word, "config%.0u=0x%llx", i, words[i]);
        if (i == 0 || words[i] != 0)
            pmcsdk_append(text, size, " ", word);
    }
}

void pmcsdk_event_encoding(const struct event *event, char *text, size_t size)
{
    text[0] = '\0';
    if (event->kind != EVENT_PERF)
        pmcsdk_append(text, size, "",
                      event->kind == EVENT_CPU    ? "CPU clock"
                      : is_observed(event)        ? "CPU clock and /proc"
                      : event->kind == EVENT_HEAP ? "pmcsdk-heap"
                                                  : "getrusage");
    for (unsigned i = 0; i < event->code.pmus; i++)
        describe_attr(&event->code.attrs[i], text, size);
    if (event->code.pmus != 0 && !event->code.attrs[0].exclude_kernel)
        pmcsdk_append(text, size, " ",
                      event->code.attrs[0].exclude_user ? "kernel" : "user+kernel");
}
