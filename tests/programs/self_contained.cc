// A program that is linked with -static, and does what such a one could get wrong.
#include <pmcsdk/pmcsdk.h>

#include <cstdio>
#include <ctime>
#include <grp.h>
#include <mutex>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace
{

std::mutex lock;

[[gnu::noinline]] void throw_for(long ms)
{
    timespec now = {};

    while (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0 &&
           now.tv_sec * 1000 + now.tv_nsec / 1000000 < ms) {
        try {
            throw std::runtime_error("again");
        } catch (const std::runtime_error &) {
            continue;
        }
    }
}

[[gnu::noinline]] void serve()
{
    PMC_SCOPE("request");
    const std::lock_guard<std::mutex> held(lock);

    throw_for(200);
    usleep(1000);
}

} // namespace

int main()
{
    if (pmcsdk_start(nullptr) != 0)
        return puts(pmcsdk_last_error()), 1;
    std::thread first(serve), second(serve);
    int status = 1;

    first.join();
    second.join();
    if (fork() == 0)
        _exit(geteuid() == 0 ? setgroups(0, nullptr) | setuid(65534) : 0);
    wait(&status);
    return status != 0;
}
