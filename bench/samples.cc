// What one sample takes from a thread that is 32 calls deep: the median hole in a loop that reads
// the clock. The floor is the same counter, with a handler that does nothing but set its next
// period.
#include "bench/profiling.h"

#include <algorithm>
#include <benchmark/benchmark.h>
#include <chrono>

extern "C" {
#include "src/kern_iface/source.h"
}

namespace
{

constexpr int kHz = 4000;

using Clock = std::chrono::steady_clock;

__attribute__((noinline)) Clock::duration MedianHole(int depth)
{
    if (depth > 0)
        return MedianHole(depth - 1);
    std::vector<Clock::duration> holes(400);
    auto before = Clock::now();

    for (auto hole = holes.begin(); hole != holes.end();) {
        const auto now = Clock::now();
        if (now - before > std::chrono::microseconds(1))
            *hole++ = now - before;
        before = now;
    }
    std::sort(holes.begin(), holes.end());
    return holes[holes.size() / 2];
}

void Measure(benchmark::State &state)
{
    for ([[maybe_unused]] auto turn : state)
        state.SetIterationTime(std::chrono::duration<double>(MedianHole(32)).count());
}

source bare_counter;

bool OpenBareCounter(benchmark::State &state)
{
    if (pmcsdk_perf_clock_source.open(&bare_counter, sys_gettid(), SIGPWR, NS_PER_S / kHz) != 0)
        state.SkipWithError("this machine refuses perf counters");
    return bare_counter.open;
}

void BareOverflow(benchmark::State &state)
{
    struct sigaction action = {};

    action.sa_handler = [](int) { pmcsdk_perf_clock_set_period(&bare_counter, NS_PER_S / kHz); };
    if (sigaction(SIGPWR, &action, nullptr) != 0 || !OpenBareCounter(state))
        return;
    pmcsdk_perf_clock_source.start(&bare_counter, NS_PER_S / kHz, NS_PER_S / kHz);
    Measure(state);
    pmcsdk_perf_clock_source.close(&bare_counter);
}
BENCHMARK(BareOverflow)->UseManualTime()->Iterations(1);

void Sample(benchmark::State &state)
{
    if (!OpenBareCounter(state))
        return;
    pmcsdk_perf_clock_source.close(&bare_counter);
    const Profiling profiling(PMCSDK_BACKEND_PERF, kHz);
    Measure(state);
}
BENCHMARK(Sample)->UseManualTime()->Iterations(1);

} // namespace
