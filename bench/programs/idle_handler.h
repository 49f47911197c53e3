// The floor for any profiler that samples by signals: a counter on each thread, and a handler that
// only counts.
#pragma once

#include "bench/profiling.h"

#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vector>

class IdleHandler
{
public:
    explicit IdleHandler(int hz)
    {
        struct sigaction action = {};
        perf_event_attr attributes = {};

        attributes.type = PERF_TYPE_SOFTWARE;
        attributes.size = sizeof attributes;
        attributes.config = PERF_COUNT_SW_TASK_CLOCK;
        attributes.sample_period = 1000000000 / hz;
        attributes.exclude_kernel = 1;
        action.sa_handler = [](int) { signals_++; };
        action.sa_flags = SA_RESTART;
        Require(sigaction(SIGPWR, &action, nullptr) == 0, "cannot set a handler");
        for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
            const f_owner_ex owner = {F_OWNER_TID, std::stoi(task.path().filename())};
            const int fd =
                static_cast<int>(syscall(SYS_perf_event_open, &attributes, owner.pid, -1, -1, 0));

            Require(fd >= 0 && fcntl(fd, F_SETOWN_EX, &owner) == 0 &&
                        fcntl(fd, F_SETSIG, SIGPWR) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0,
                    "this machine refuses perf counters");
            counters_.push_back(fd);
        }
    }

    ~IdleHandler()
    {
        for (const int fd : counters_)
            close(fd);
    }

    static uint64_t Samples() { return signals_; }

private:
    static inline std::atomic<uint64_t> signals_;
    std::vector<int> counters_;
};
