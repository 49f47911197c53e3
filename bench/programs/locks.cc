// usage: locks now THREADS | locks uncontended | locks holders SECONDS
//
// The environment has the settings.
#include "bench/profiling.h"

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <pmcsdk/render.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace
{

using namespace std::chrono_literals;

std::mutex lock;

// Prints the seconds that a warm look takes. Half of the threads wait for a lock, in a scope.
void Now(int threads)
{
    const auto look = [] {
        const double start = Seconds();

        RequireSuccess(pmcsdk_render(
            "threads", [](void *, const void *, size_t) { return 0; }, nullptr));
        return Seconds() - start;
    };

    lock.lock();
    for (int i = 0; i < threads; i++) {
        std::thread([i] {
            PMC_SCOPE("request");

            if (i % 2 == 0)
                lock.lock();
            std::this_thread::sleep_for(24h);
        }).detach();
    }
    std::this_thread::sleep_for(1s);
    look();
    for (int i = 0; i < 7; i++)
        printf("%f\n", look());
}

// Prints the nanoseconds of a lock and an unlock.
void Uncontended()
{
    constexpr int kPairs = 5'000'000;

    std::thread([] {}).join(); // or libc leaves out its atomic instructions
    const double start = Seconds(CLOCK_THREAD_CPUTIME_ID);

    for (int i = 0; i < kPairs; i++)
        const std::lock_guard held(lock);
    printf("%f\n", (Seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9 / kPairs);
}

void Compute(double seconds)
{
    for (const double end = Seconds() + seconds; Seconds() < end;) {
    }
}

} // namespace

// These three hold the lock. Their names are looked for in the profile.
extern "C" {

[[gnu::noinline]] void hold_asleep()
{
    usleep(4000);
    asm volatile("");
}

[[gnu::noinline]] void hold_long()
{
    Compute(0.002);
    asm volatile("");
}

[[gnu::noinline]] void hold_briefly()
{
    Compute(0.0005);
    asm volatile("");
}
}

namespace
{

// Prints how long others waited during each of the three, in seconds.
void Holders(double seconds)
{
    constexpr std::array kHolds = {hold_asleep, hold_long, hold_briefly};
    std::array<double, kHolds.size()> waited = {};
    std::array<std::atomic<double>, kHolds.size()> waiting_since = {};
    std::vector<std::thread> threads;
    const double end = Seconds() + seconds;

    for (size_t i = 0; i < kHolds.size(); i++) {
        threads.emplace_back([&, i] {
            while (Seconds() < end) {
                usleep(1000 + random() % 6000);
                waiting_since[i] = Seconds();
                const std::lock_guard held(lock);
                const double start = Seconds();

                waiting_since[i] = 0;
                kHolds[i]();
                for (const double since : waiting_since)
                    waited[i] += since != 0 ? Seconds() - std::max(since, start) : 0;
            }
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    printf("%f %f %f\n", waited[0], waited[1], waited[2]);
}

} // namespace

int main(int count, char **arguments)
{
    const std::string task = count > 1 ? arguments[1] : "";

    Require(task == "uncontended" || count == 3,
            "usage: locks now THREADS | locks uncontended | locks holders SECONDS");
    RequireSuccess(pmcsdk_start(nullptr));
    if (task == "now")
        Now(std::stoi(arguments[2]));
    else if (task == "holders")
        Holders(std::stod(arguments[2]));
    else
        Uncontended();
}
