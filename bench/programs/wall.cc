// usage: wall THREADS WAKES_HZ SECONDS
//
// Prints the share of a core that the profiler's own threads take from a process whose threads
// wait, and then that of the triggers' thread alone. The environment has the settings.
#include "bench/profiling.h"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <pthread.h>
#include <string>
#include <thread>
#include <vector>

namespace
{

using namespace std::chrono_literals;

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

// The file that has its nanoseconds on a CPU; "" if there is no such thread.
std::string TriggersFile()
{
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;

        std::ifstream(task.path() / "comm") >> name;
        if (name == "pmcsdk-trigger")
            return task.path() / "schedstat";
    }
    return "";
}

double SecondsIn(const std::string &file)
{
    double ns = 0;

    std::ifstream(file) >> ns;
    return ns / 1e9;
}

} // namespace

int main(int count, char **arguments)
{
    Require(count == 4, "usage: wall THREADS WAKES_HZ SECONDS");
    std::vector<clockid_t> hosts(std::stoul(arguments[1]));

    RequireSuccess(pmcsdk_start(nullptr));
    for (clockid_t &clock : hosts) {
        std::thread thread(Wait, std::stoi(arguments[2]));

        Require(pthread_getcpuclockid(thread.native_handle(), &clock) == 0,
                "a thread has no clock");
        thread.detach();
    }
    std::this_thread::sleep_for(16s); // past the first seal, which reads every name

    const std::string triggers = TriggersFile();
    const double start = Seconds(), used = OwnThreadsSeconds(hosts), checked = SecondsIn(triggers);

    std::this_thread::sleep_for(std::chrono::seconds(std::stoi(arguments[3])));
    printf("%f %f\n", (OwnThreadsSeconds(hosts) - used) / (Seconds() - start),
           (SecondsIn(triggers) - checked) / (Seconds() - start));
}
