// Creating a thread that does nothing; and two threads on one CPU that do nothing but switch.
#include "bench/calls/round_trips.h"
#include "bench/profiling.h"

#include <benchmark/benchmark.h>
#include <thread>

namespace
{

void ThreadWhileStopped(benchmark::State &state)
{
    // The first threads after a start map the memory that later ones reuse.
    for (int i = 0; i < 200; i++)
        std::thread([] {}).join();
    for ([[maybe_unused]] auto turn : state)
        std::thread([] {}).join();
}
BENCHMARK(ThreadWhileStopped)->UseRealTime();

void ThreadWhileRunning(benchmark::State &state)
{
    const Profiling profiling;
    ThreadWhileStopped(state);
}
BENCHMARK(ThreadWhileRunning)->UseRealTime();

void RoundTripWhileStopped(benchmark::State &state)
{
    RoundTrips(state, [] {});
}
BENCHMARK(RoundTripWhileStopped)->UseRealTime();

void RoundTripWhileRunning(benchmark::State &state)
{
    const Profiling profiling;
    RoundTripWhileStopped(state);
}
BENCHMARK(RoundTripWhileRunning)->UseRealTime();

} // namespace
