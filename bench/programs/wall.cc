// usage: wall THREADS WAKES_HZ SECONDS
//
// A process whose threads only wait. The environment has the settings.
#include "bench/profiling.h"

#include <chrono>
#include <string>
#include <thread>

namespace
{

using namespace std::chrono_literals;

[[noreturn]] void Wait(int wakes_hz)
{
    PMC_SCOPE("wait");
    for (;;)
        std::this_thread::sleep_for(wakes_hz != 0 ? 1'000'000us / wakes_hz : 24h);
}

} // namespace

int main(int count, char **arguments)
{
    Require(count == 4, "usage: wall THREADS WAKES_HZ SECONDS");
    RequireSuccess(pmcsdk_start(nullptr));
    for (int left = std::stoi(arguments[1]); left > 0; left--)
        std::thread(Wait, std::stoi(arguments[2])).detach();
    std::this_thread::sleep_for(std::chrono::seconds(std::stoi(arguments[3])));
}
