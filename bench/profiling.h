#pragma once

#include <cstdio>
#include <cstdlib>
#include <pmcsdk/pmcsdk.h>

// A benchmark that cannot measure what it claims must not print a figure.
inline void Require(bool holds, const char *failure)
{
    if (!holds) {
        (void)fprintf(stderr, "%s\n", failure);
        exit(1);
    }
}

// The profiler runs for as long as this lives.
struct Profiling {
    explicit Profiling(int backend = PMCSDK_BACKEND_AUTO, int hz = 0)
    {
        pmcsdk_options options = PMCSDK_OPTIONS_INIT;

        options.ignore_environment = 1;
        options.backend = backend;
        options.hz = hz;
        const int result = pmcsdk_start(&options);
        Require(result == 0, pmcsdk_last_error());
    }
    ~Profiling() { pmcsdk_stop(); }
};
