// Reading counters; and two threads that do nothing but switch, with a counter on each.
#include "bench/calls/round_trips.h"
#include "bench/profiling.h"

#include <benchmark/benchmark.h>
#include <pmcsdk/counters.h>

extern "C" {
#include "src/events/event.h"
}

namespace
{

// Counts for as long as this lives, unless the machine cannot: then the benchmark is skipped.
struct Counting {
    Counting(benchmark::State &state, const char *events, int whose)
    {
        if (pmcsdk_counters_open(&set, events, whose) != 0 || pmcsdk_counters_start(set) != 0)
            state.SkipWithError(pmcsdk_last_error());
    }
    ~Counting() { pmcsdk_counters_close(set); }

    pmcsdk_counters *set = nullptr;
};

void Read(benchmark::State &state, const char *event)
{
    const Counting counting(state, event, PMCSDK_COUNTERS_THREAD);
    pmcsdk_count count{};

    for ([[maybe_unused]] auto turn : state)
        Require(pmcsdk_counters_read(counting.set, &count, 1) == 0, "a counter cannot be read");
}
BENCHMARK_CAPTURE(Read, software, "page-faults");
BENCHMARK_CAPTURE(Read, hardware, "instructions");

// What a scope does at each boundary; and with `bare`, the one read() that it cannot do without.
void GroupRead(benchmark::State &state, const char *events, bool bare)
{
    static event_list list;
    group opened{};
    group_reading reading{};
    uint64_t data[3 + 2 * MAX_GROUP_EVENTS];
    error why{};

    if (pmcsdk_events_parse(events, &list, &why) != 0 ||
        pmcsdk_events_check_as_group(&list, &why) != 0)
        return state.SkipWithError(why.text);
    Require(events_open_group(&opened, list.events, list.count, sys_gettid(), REACH_THREAD) == 0 &&
                pmcsdk_group_run(&opened, true) == 0,
            "a group cannot be started");
    for ([[maybe_unused]] auto turn : state)
        Require(bare ? SYS(read, opened.chains[0].handles[0].fd, data, sizeof data) > 0
                     : pmcsdk_group_read(&opened, &reading) == 0,
                "a group cannot be read");
    pmcsdk_group_close(&opened);
}
BENCHMARK_CAPTURE(GroupRead, software, "page-faults,minor-faults,task-clock", false);
BENCHMARK_CAPTURE(GroupRead, bare, "page-faults,minor-faults,task-clock", true);
BENCHMARK_CAPTURE(GroupRead, hardware, "cycles,instructions,cache-misses", false);

// A round trip is two switches. Each thread opens its own counter, as the profiler's threads do:
// between threads that have inherited theirs, the kernel takes a short cut.
void RoundTripCounting(benchmark::State &state, const char *event)
{
    pmcsdk_counters *others = nullptr;
    const Counting counting(state, event, PMCSDK_COUNTERS_THREAD);

    if (state.error_occurred())
        return;
    RoundTrips(state, [&] {
        Require(pmcsdk_counters_open(&others, event, PMCSDK_COUNTERS_THREAD) == 0 &&
                    pmcsdk_counters_start(others) == 0,
                "the other thread cannot count");
    });
    pmcsdk_counters_close(others);
}
BENCHMARK_CAPTURE(RoundTripCounting, software, "page-faults")->UseRealTime();
BENCHMARK_CAPTURE(RoundTripCounting, hardware, "instructions")->UseRealTime();

} // namespace
