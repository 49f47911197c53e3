// usage: collector THREADS SECONDS
//
// Stands in for a large machine. One thread puts into the rings of so many idle ones the samples
// that they would take at 1 kHz. Prints the share of a core that the profiler's threads take, and
// the share of the samples that found no room.
#include "bench/profiling.h"

#include <array>
#include <chrono>
#include <future>
#include <random>
#include <thread>
#include <vector>

extern "C" {
#include "src/capture/sample_taking.h"
#include "src/kern_iface/own_thread.h"
}

namespace
{

constexpr int kHz = 1000, kDepth = 32, kStacks = 2000, kSamplesAtOnce = 4;

using Stack = std::array<uintptr_t, kDepth>;

// Each shares its outer frames with an earlier one, as in a real program.
std::vector<Stack> MakeStacks(std::minstd_rand &random)
{
    std::vector<Stack> stacks(kStacks);

    for (size_t i = 0; i < stacks.size(); i++) {
        stacks[i] = stacks[random() % std::max<size_t>(i, 1)];
        for (size_t at = i == 0 ? kDepth : 1 + random() % (kDepth / 2); at-- > 0;)
            stacks[i][at] = reinterpret_cast<uintptr_t>(pmcsdk_start) + random() % 20000;
    }
    return stacks;
}

thread_state *StartIdleThread()
{
    std::promise<thread_state *> state;
    auto started = state.get_future();

    std::thread([state = std::move(state)]() mutable {
        state.set_value(this_thread());
        std::this_thread::sleep_for(std::chrono::hours(1));
    }).detach();
    return started.get();
}

} // namespace

int main(int count, char **arguments)
{
    Require(count == 3, "usage: collector THREADS SECONDS");
    const pmcsdk_options options = Options(PMCSDK_BACKEND_TIMER, kHz);
    std::minstd_rand random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): each run is the same
    const std::vector<Stack> stacks = MakeStacks(random);
    std::vector<thread_state *> threads(std::stoul(arguments[1]));
    uint64_t fed = 0, dropped = 0;

    RequireSuccess(pmcsdk_start(&options));
    for (thread_state *&thread : threads)
        thread = StartIdleThread();
    const double start = Seconds();
    const uint64_t used_ns = pmcsdk_own_threads_cpu_ns(false);
    auto due = std::chrono::steady_clock::now();

    for (int turn = 0; turn < std::stoi(arguments[2]) * kHz / kSamplesAtOnce; turn++) {
        std::this_thread::sleep_until(due +=
                                      std::chrono::microseconds(kSamplesAtOnce * 1000000 / kHz));
        for (thread_state *thread : threads) {
            for (int i = 0; i < kSamplesAtOnce; i++, fed++) {
                const size_t stack = random() % (1 + random() % kStacks);
                sample taken = {};

                taken.ticks = pmcsdk_inline_ticks();
                taken.weight = NS_PER_S / kHz;
                taken.thread_name = {"worker"};
                taken.scope_path = NO_PATH;
                taken.depth = kDepth;
                dropped += !pmcsdk_queue_sample(thread, &taken, stacks[stack].data(), "");
            }
        }
    }
    printf("%f %f\n",
           double(pmcsdk_own_threads_cpu_ns(false) - used_ns) / 1e9 / (Seconds() - start),
           double(dropped) / double(fed));
    (void)fflush(stdout);
    _Exit(0);
}
