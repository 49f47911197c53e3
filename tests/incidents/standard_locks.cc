// The locks of C++, which are libc's underneath.
#include "tests/incidents/parking.h"

#include <mutex>
#include <shared_mutex>
#include <thread>

namespace
{

std::mutex mutex;
std::shared_mutex shared;
std::timed_mutex timed;

DISTINCT void Hold(void * /*unused*/)
{
    const std::scoped_lock all(mutex, shared, timed);

    stay();
}

} // namespace

SCENARIO(waits_for_standard_locks)
{
    start_profiler();
    park("holder", Hold, nullptr);
    park(
        "mutex", [](void *) { const std::lock_guard held(mutex); }, nullptr);
    park(
        "shared", [](void *) { const std::shared_lock held(shared); }, nullptr);
    park(
        "timed", [](void *) { REQUIRE(timed.try_lock_for(std::chrono::hours(1))); }, nullptr);
    park(
        "joiner", [](void *) { std::thread(stay).join(); }, nullptr);
    usleep(100000);
    dump_and_leave();
}
