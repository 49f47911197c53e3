// What `wall` costs a process whose threads wait: the CPU time of the profiler's own threads, over
// the elapsed time. It is a program of its own because a figure takes half a minute: an idle
// thread's samples are written every ten seconds.
#include "bench/profiling.h"

#include <chrono>
#include <ctime>
#include <pthread.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace
{

using namespace std::chrono_literals;

struct Case {
    const char *what, *events, *slow;
    int threads;
    int wakes_hz;
    const char *target;
};

const Case kCases[] = {
    {"cpu alone, 1000 idle threads", "cpu", "", 1000, 0, "none"},
    {"10 idle threads", "wall", "", 10, 0, "none"},
    {"1000 idle threads", "wall", "", 1000, 0, "under 2%"},
    {"the same, with PMCSDK_SLOW set", "cpu,wall", "other>20ms", 1000, 0, "under 2%"},
    {"1000 threads idle inside such a scope", "cpu,wall", "wait>20ms", 1000, 0, "about 10%"},
    {"16 threads that each wake at 1 kHz", "wall", "", 16, 1000, "none"},
};

double Seconds(clockid_t clock)
{
    timespec time = {};

    Require(clock_gettime(clock, &time) == 0, "cannot read a clock");
    return double(time.tv_sec) + double(time.tv_nsec) / 1e9;
}

[[noreturn]] void Wait(int wakes_hz)
{
    PMC_SCOPE("wait");
    for (;;)
        std::this_thread::sleep_for(wakes_hz != 0 ? 1'000'000us / wakes_hz : 24h);
}

double OwnThreadsSeconds(const std::vector<clockid_t> &hosts)
{
    double seconds = Seconds(CLOCK_PROCESS_CPUTIME_ID) - Seconds(CLOCK_THREAD_CPUTIME_ID);

    for (const clockid_t clock : hosts)
        seconds -= Seconds(clock);
    return seconds;
}

void Measure(const Case &each)
{
    pmcsdk_options options = PMCSDK_OPTIONS_INIT;
    std::vector<clockid_t> hosts(static_cast<size_t>(each.threads));

    options.ignore_environment = 1;
    options.events = each.events;
    options.slow = each.slow;
    const int result = pmcsdk_start(&options);
    Require(result == 0, pmcsdk_last_error());
    for (clockid_t &clock : hosts) {
        std::thread thread(Wait, each.wakes_hz);

        Require(pthread_getcpuclockid(thread.native_handle(), &clock) == 0,
                "a thread has no clock");
        thread.detach();
    }
    std::this_thread::sleep_for(5s);

    const double start = Seconds(CLOCK_MONOTONIC), used = OwnThreadsSeconds(hosts);
    std::this_thread::sleep_for(20s);
    printf("%-42s %6.2f%%   (target: %s)\n", each.what,
           100 * (OwnThreadsSeconds(hosts) - used) / (Seconds(CLOCK_MONOTONIC) - start),
           each.target);
}

} // namespace

int main()
{
    printf("%-42s %7s\n", "the profiler's threads", "of a core");
    for (const Case &each : kCases) {
        int status = -1;

        (void)fflush(stdout);
        const pid_t child = fork();
        if (child == 0) {
            Measure(each);
            _exit(fflush(stdout));
        }
        Require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a case failed");
    }
}
