// What one sample takes from a thread that is 32 calls deep: the median hole that a signal leaves
// in a loop that reads the clock. The floor is the same counter, with a handler that does nothing
// but set its next period. gperftools samples on the kernel's tick, so its like is our timer.
#include "bench/gperftools.h"

#include <algorithm>
#include <atomic>
#include <benchmark/benchmark.h>
#include <chrono>

extern "C" {
#include "src/capture/cost.h"
#include "src/kern_iface/source.h"
}

namespace
{

constexpr int kHz = 4000;
constexpr size_t kCounterHoles = 400, kTickHoles = 40;

using Clock = std::chrono::steady_clock;
using Signals = uint64_t();

__attribute__((noinline)) Clock::duration MedianHole(int depth, size_t count, Signals *signals)
{
    if (depth > 0)
        return MedianHole(depth - 1, count, signals);
    std::vector<Clock::duration> holes;
    const auto give_up = Clock::now() + std::chrono::seconds(30);

    holes.reserve(count);
    while (holes.size() < count) {
        const uint64_t signals_before = signals();
        auto before = Clock::now(), now = before;

        while (now - before < std::chrono::microseconds(1)) {
            before = now;
            now = Clock::now();
        }
        if (signals() != signals_before)
            holes.push_back(now - before);
        Require(now < give_up, "no signals come");
    }
    std::sort(holes.begin(), holes.end());
    return holes[holes.size() / 2];
}

void Measure(benchmark::State &state, size_t count, Signals *signals)
{
    for ([[maybe_unused]] auto turn : state)
        state.SetIterationTime(
            std::chrono::duration<double>(MedianHole(32, count, signals)).count());
}

uint64_t OurSignals()
{
    return pmcsdk_host_cost().signals;
}

source bare_counter;
std::atomic<uint64_t> bare_signals;

bool OpenBareCounter(benchmark::State &state)
{
    if (pmcsdk_perf_clock_source.open(&bare_counter, sys_gettid(), SIGPWR, NS_PER_S / kHz) != 0)
        state.SkipWithError("this machine refuses perf counters");
    return bare_counter.open;
}

void BareOverflow(benchmark::State &state)
{
    struct sigaction action = {};

    action.sa_handler = [](int) {
        pmcsdk_perf_clock_set_period(&bare_counter, NS_PER_S / kHz);
        bare_signals++;
    };
    if (sigaction(SIGPWR, &action, nullptr) != 0 || !OpenBareCounter(state))
        return;
    pmcsdk_perf_clock_source.start(&bare_counter, NS_PER_S / kHz, NS_PER_S / kHz);
    Measure(state, kCounterHoles, [] { return bare_signals.load(); });
    pmcsdk_perf_clock_source.close(&bare_counter);
}
BENCHMARK(BareOverflow)->UseManualTime()->Iterations(1);

void SampleByCounter(benchmark::State &state)
{
    if (!OpenBareCounter(state))
        return;
    pmcsdk_perf_clock_source.close(&bare_counter);
    const Profiling profiling(Options(PMCSDK_BACKEND_PERF, kHz));
    Measure(state, kCounterHoles, OurSignals);
}
BENCHMARK(SampleByCounter)->UseManualTime()->Iterations(1);

void SampleByTimer(benchmark::State &state)
{
    const Profiling profiling(Options(PMCSDK_BACKEND_TIMER, kHz));
    Measure(state, kTickHoles, OurSignals);
}
BENCHMARK(SampleByTimer)->UseManualTime()->Iterations(1);

void SampleByGperftools(benchmark::State &state)
{
    const Gperftools profiling;
    Measure(state, kTickHoles, Gperftools::Samples);
}
BENCHMARK(SampleByGperftools)->UseManualTime()->Iterations(1);

} // namespace
