#include "tests/support/process.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <linux/perf_event.h>
#include <regex.h>
#include <spawn.h>
#include <sstream>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace
{

bool Within(std::chrono::seconds patience, const std::function<bool()> &condition)
{
    const auto deadline = std::chrono::steady_clock::now() + patience;

    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            return false;
        usleep(3000);
    }
    return true;
}

std::vector<char *> Pointers(const std::vector<std::string> &texts)
{
    std::vector<char *> pointers(texts.size() + 1);

    std::transform(texts.begin(), texts.end(), pointers.begin(),
                   [](const std::string &text) { return const_cast<char *>(text.c_str()); });
    return pointers;
}

std::vector<std::string> Variables(const Environment &environment)
{
    std::vector<std::string> variables;

    for (const auto &[name, value] : environment)
        variables.push_back(std::string(name).append("=").append(value));
    for (char **entry = environ; *entry != nullptr; entry++) {
        const std::string name = Split(*entry, '=').at(0);
        if (name.rfind("PMCSDK_", 0) != 0 && environment.count(name) == 0)
            variables.emplace_back(*entry);
    }
    return variables;
}

} // namespace

// Not in Bazel's own temporary folder, which a host that drops its uid could not reach.
Folder::Folder() : path_("/tmp/pmcsdk-test-XXXXXX")
{
    EXPECT_NE(mkdtemp(path_.data()), nullptr);
    chmod(path_.c_str(), 01777);
}

Folder::~Folder()
{
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> Folder::Find(const std::string &pattern) const
{
    std::vector<std::string> paths;

    for (const auto &entry : std::filesystem::directory_iterator(path_))
        if (Matches(entry.path().filename(), pattern))
            paths.push_back(entry.path());
    std::sort(paths.begin(), paths.end());
    return paths;
}

Process::Process(const Folder &folder, const Command &command, const Environment &environment)
    : pid_(0)
{
    const std::vector<std::string> variables = Variables(environment);
    const Command launched = Launched(command);
    const int flags = O_WRONLY | O_CREAT | O_APPEND;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.path().c_str());
    posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, 1, (logs_ / "out").c_str(), flags, 0600);
    posix_spawn_file_actions_addopen(&actions, 2, (logs_ / "err").c_str(), flags, 0600);
#ifdef __GLIBC__
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
#else
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd"))
        if (std::stoi(entry.path().filename()) >= 3)
            posix_spawn_file_actions_addclose(&actions, std::stoi(entry.path().filename()));
#endif
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);

    const int result = posix_spawnp(&pid_, launched.at(0).c_str(), &actions, &attributes,
                                    Pointers(launched).data(), Pointers(variables).data());
    EXPECT_EQ(result, 0) << "cannot run " << command[0];
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

Process::~Process()
{
    if (pid_ > 0) {
        kill(-pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
}

std::string Process::Output() const
{
    return ReadFile(logs_ / "out");
}

Outcome Process::Wait(int patience_s)
{
    siginfo_t end = {};

    // Leaves it a zombie, so that its group's id is still ours when the destructor kills that.
    const bool ended =
        pid_ > 0 && Within(std::chrono::seconds(patience_s), [&] {
            return waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0;
        });
    EXPECT_TRUE(ended) << "the process hung";
    const int status = end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
    return {ended ? status : -1, Output(), ReadFile(logs_ / "err")};
}

Outcome RunIn(const Folder &folder, const Command &command, const Environment &environment)
{
    return Process(folder, command, environment).Wait();
}

Outcome MustRun(const Folder &folder, const Command &command, const Environment &environment)
{
    Outcome outcome = RunIn(folder, command, environment);

    EXPECT_EQ(outcome.status, 0) << testing::PrintToString(command) << "\n"
                                 << outcome.out << outcome.err;
    return outcome;
}

bool Eventually(const std::function<bool()> &condition)
{
    return Within(std::chrono::seconds(30), condition);
}

std::string Built(const std::string &path)
{
    return std::filesystem::canonical(path);
}

std::string ReadFile(const std::string &path)
{
    std::ostringstream text;

    text << std::ifstream(path).rdbuf();
    return text.str();
}

void WriteFile(const std::string &path, const std::string &text)
{
    std::ofstream(path) << text;
}

bool Exists(const std::string &path)
{
    return access(path.c_str(), F_OK) == 0;
}

std::vector<std::string> Split(const std::string &text, char separator)
{
    std::istringstream stream(text);
    std::vector<std::string> parts;

    for (std::string part; std::getline(stream, part, separator);)
        parts.push_back(part);
    return parts;
}

bool Matches(const std::string &text, const std::string &pattern)
{
    static std::map<std::string, regex_t> &compiled = *new std::map<std::string, regex_t>;
    const auto [entry, is_new] = compiled.try_emplace(pattern);

    if (is_new &&
        regcomp(&entry->second, ("^(" + pattern + ")$").c_str(), REG_EXTENDED | REG_NOSUB) != 0)
        throw std::invalid_argument(pattern);
    return regexec(&entry->second, text.c_str(), 0, nullptr, 0) == 0;
}

bool HasPerf()
{
    perf_event_attr attributes = {};

    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof attributes;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.exclude_kernel = 1;
    const long fd =
        prctl(PR_GET_SECCOMP) > 0 ? -1 : syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    return fd >= 0 && close(static_cast<int>(fd)) == 0;
}

int StatusOfChild(const std::function<void()> &body)
{
    int status = -1;

    (void)fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        body();
        (void)fflush(stdout);
        _exit(testing::Test::HasFailure());
    }
    waitpid(child, &status, 0);
    return status;
}
