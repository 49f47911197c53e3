// A Tracy zone at its best. A viewer is connected, so its queue uses the same memory again; the
// zones come in batches that fit the cache; and its own thread's work between them is not counted.
// Tracy listens and broadcasts, so run this only in a network namespace of its own.
#define TRACY_ENABLE
#include "bench/profiling.h"

#include <arpa/inet.h>
#include <atomic>
#include <benchmark/benchmark.h>
#include <thread>
#include <tracy/Tracy.hpp>

namespace
{

constexpr uint16_t kTracyPort = 8086;
constexpr int kBatch = 10000;

std::atomic<int> viewer = -1;

// Says what a viewer would, and discards all that comes.
void View()
{
    const uint32_t version = tracy::ProtocolVersion;
    sockaddr_in address = {};
    static char ignored[1 << 16];

    address.sin_family = AF_INET;
    address.sin_port = htons(kTracyPort);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    while (connect(viewer, reinterpret_cast<sockaddr *>(&address), sizeof address) != 0) {
        close(viewer);
        usleep(10000);
        viewer = socket(AF_INET, SOCK_STREAM, 0);
    }
    Require(write(viewer, tracy::HandshakeShibboleth, tracy::HandshakeShibbolethSize) > 0 &&
                write(viewer, &version, sizeof version) > 0,
            "Tracy hung up");
    while (read(viewer, ignored, sizeof ignored) > 0)
        continue;
}

void AwaitViewer()
{
    static const double give_up = (std::thread(View).detach(), Seconds() + 30);

    while (!TracyIsConnected) {
        Require(Seconds() < give_up, "cannot connect to Tracy");
        usleep(10000);
    }
    // Tracy would wait at the exit for the viewer to say goodbye.
    static const int registered = atexit([] { shutdown(viewer, SHUT_RDWR); });
    Require(registered == 0, "atexit fails");
}

void TracyZone(benchmark::State &state)
{
    AwaitViewer();
    while (state.KeepRunningBatch(kBatch)) {
        for (int i = 0; i < kBatch; i++) {
            ZoneScopedN("inner");
            benchmark::ClobberMemory();
        }
        state.PauseTiming();
        while (tracy::GetToken()->size_approx() != 0)
            std::this_thread::yield();
        state.ResumeTiming();
    }
}
BENCHMARK(TracyZone)->Iterations(20L * kBatch);

} // namespace
