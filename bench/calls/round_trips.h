#pragma once

#include "bench/profiling.h"

#include <benchmark/benchmark.h>
#include <functional>
#include <semaphore.h>
#include <thread>

// Two threads on one CPU that do nothing but switch. The other one first calls `prepare`, untimed.
inline void RoundTrips(benchmark::State &state, const std::function<void()> &prepare)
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
        prepare();
        sem_post(&answered);
        for (benchmark::IterationCount i = 0; i < state.max_iterations; i++) {
            sem_wait(&asked);
            sem_post(&answered);
        }
    });
    sem_wait(&answered);
    for ([[maybe_unused]] auto turn : state) {
        sem_post(&asked);
        sem_wait(&answered);
    }
    other.join();
    sched_setaffinity(0, sizeof all, &all);
}
