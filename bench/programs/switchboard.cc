// Preloaded into a server, to turn profilers on and off inside one process. It reads a line from
// the socket that SWITCHBOARD names, and answers with the samples that the last profiler has taken.
//
//     pmcsdk [NAME=VALUE...]   each sets the variable PMCSDK_NAME
//     floor HZ
//     gperftools
//     count                    changes nothing
//     off
#include "bench/gperftools.h"
#include "bench/programs/idle_handler.h"

#include <csignal>
#include <cstring>
#include <optional>
#include <pmcsdk/render.h>
#include <sstream>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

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

void Start(std::istream &settings)
{
    std::vector<std::string> names;

    for (std::string setting; settings >> setting;) {
        const size_t equals = setting.find('=');

        names.push_back("PMCSDK_" + setting.substr(0, equals));
        setenv(names.back().c_str(), setting.c_str() + equals + 1, 1);
    }
    RequireSuccess(pmcsdk_start(nullptr));
    for (const std::string &name : names)
        unsetenv(name.c_str());
}

void Serve(int fd)
{
    bool is_ours = false;
    std::optional<Gperftools> theirs;
    std::optional<IdleHandler> floor;

    for (char line[512] = ""; read(fd, line, sizeof line - 1) > 0; memset(line, 0, sizeof line)) {
        const uint64_t samples = is_ours  ? OurSamples()
                                 : theirs ? Gperftools::Samples()
                                          : IdleHandler::Samples();
        std::istringstream words(line);
        std::string verb;
        int hz = 0;

        words >> verb;
        if (verb == "off") {
            is_ours = false;
            theirs.reset();
            floor.reset();
            pmcsdk_stop(); // the sample server starts it by itself
        } else if (verb == "pmcsdk") {
            Start(words);
            is_ours = true;
        } else if (verb == "floor" && words >> hz) {
            floor.emplace(hz);
        } else if (verb == "gperftools") {
            theirs.emplace();
        } else {
            Require(verb == "count", line);
        }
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
