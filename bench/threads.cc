// Creating a thread that does nothing; and two threads on one CPU that do nothing but switch.
#include "bench/profiling.h"

#include <benchmark/benchmark.h>
#include <semaphore.h>
#include <thread>

namespace
{

void ThreadWhileStopped(benchmark::State &state)
{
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
    cpu_set_t all, one;
    sem_t asked, answered;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    Require(sched_getaffinity(0, sizeof all, &all) == 0 &&
                sched_setaffinity(0, sizeof one, &one) == 0,
            "cannot keep to one CPU");
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    std::thread other([&] {
        for (benchmark::IterationCount i = 0; i < state.max_iterations; i++) {
            sem_wait(&asked);
            sem_post(&answered);
        }
    });
    for ([[maybe_unused]] auto turn : state) {
        sem_post(&asked);
        sem_wait(&answered);
    }
    other.join();
    sched_setaffinity(0, sizeof all, &all);
}
BENCHMARK(RoundTripWhileStopped)->UseRealTime();

void RoundTripWhileRunning(benchmark::State &state)
{
    const Profiling profiling;
    RoundTripWhileStopped(state);
}
BENCHMARK(RoundTripWhileRunning)->UseRealTime();

} // namespace
