// Preloaded into a server, to turn profilers on and off inside one process. It reads a line from
// the socket that SWITCHBOARD names, "off", "gperftools", "floor", our rate, "heap", "environment"
// or "count", and answers with the samples that the last profiler has taken.
#include "bench/gperftools.h"
#include "bench/programs/idle_handler.h"

#include <csignal>
#include <cstring>
#include <optional>
#include <pmcsdk/render.h>
#include <string>
#include <thread>
#include <unistd.h>

namespace
{

int Append(void *text, const void *data, size_t size)
{
    static_cast<std::string *>(text)->append(static_cast<const char *>(data), size);
    return 0;
}

// From the metrics, which read no debug information.
uint64_t OurSamples()
{
    const char *const series = "\npmcsdk_samples_total{event=\"cpu\"} ";
    std::string metrics;

    RequireSuccess(pmcsdk_render("metrics", Append, &metrics));
    return std::stoull(metrics.substr(metrics.find(series) + strlen(series)));
}

pmcsdk_options WithHeap(pmcsdk_options options)
{
    options.events = "cpu,heap";
    return options;
}

void Serve(int fd)
{
    std::optional<Profiling> ours;
    std::optional<Gperftools> theirs;
    std::optional<IdleHandler> floor;

    for (char line[32] = ""; read(fd, line, sizeof line - 1) > 0; memset(line, 0, sizeof line)) {
        const uint64_t samples = ours     ? OurSamples()
                                 : theirs ? Gperftools::Samples()
                                          : IdleHandler::Samples();

        if (strcmp(line, "off\n") == 0) {
            ours.reset();
            theirs.reset();
            floor.reset();
            pmcsdk_stop(); // the sample server starts it by itself
        } else if (strcmp(line, "gperftools\n") == 0)
            theirs.emplace();
        else if (strcmp(line, "floor\n") == 0)
            floor.emplace(1000);
        else if (strcmp(line, "environment\n") == 0)
            RequireSuccess(pmcsdk_start(nullptr));
        else if (strcmp(line, "heap\n") == 0)
            ours.emplace(WithHeap(Options(PMCSDK_BACKEND_AUTO, 99)));
        else if (strcmp(line, "count\n") != 0)
            ours.emplace(Options(PMCSDK_BACKEND_AUTO, std::stoi(line)));
        dprintf(fd, "%ju\n", static_cast<uintmax_t>(samples));
    }
}

__attribute__((constructor)) void Open()
{
    const char *fd = getenv("SWITCHBOARD");
    sigset_t endings, before;

    Require(fd != nullptr, "SWITCHBOARD is not set");
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    std::thread(Serve, std::stoi(fd)).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

} // namespace
