#pragma once

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <pmcsdk/pmcsdk.h>

// A benchmark that cannot measure what it claims must not print a figure.
inline void Require(bool holds, const char *failure)
{
    if (!holds) {
        (void)fprintf(stderr, "%s\n", failure);
        _Exit(1);
    }
}

inline void RequireSuccess(int result)
{
    Require(result == 0, pmcsdk_last_error());
}

inline double Seconds(clockid_t clock = CLOCK_MONOTONIC)
{
    timespec time = {};

    Require(clock_gettime(clock, &time) == 0, "cannot read a clock");
    return double(time.tv_sec) + double(time.tv_nsec) / 1e9;
}

inline pmcsdk_options Options(int backend = PMCSDK_BACKEND_AUTO, int hz = 0)
{
    pmcsdk_options options = PMCSDK_OPTIONS_INIT;

    options.ignore_environment = 1;
    options.backend = backend;
    options.hz = hz;
    return options;
}

// The profiler runs for as long as this lives.
struct Profiling {
    explicit Profiling(const pmcsdk_options &options = Options())
    {
        RequireSuccess(pmcsdk_start(&options));
    }
    ~Profiling() { pmcsdk_stop(); }
};
