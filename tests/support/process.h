// Running programs under a watchdog, each test in a folder of its own.
#pragma once

#include "src/base/which_libc.h"
#include "tests/hosts/libc_gaps.h"
#include "tests/support/ports.h"

#include <functional>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <map>
#include <string>
#include <sys/types.h>
#include <vector>

using Environment = std::map<std::string, std::string>;
using Command = std::vector<std::string>;

struct Outcome {
    int status = -1; // as a shell gives it
    std::string out, err;
};

// A new folder that any user may write in; removed with the object.
class Folder
{
public:
    Folder();
    ~Folder();
    Folder(const Folder &) = delete;
    Folder &operator=(const Folder &) = delete;

    std::string operator/(const std::string &name) const { return path_ + "/" + name; }
    const std::string &path() const { return path_; }

    // The paths of the files whose names match `pattern` whole, sorted.
    std::vector<std::string> Find(const std::string &pattern) const;

private:
    std::string path_;
};

// Runs in `folder`, with no PMCSDK_ variable but those given. What still runs is killed with it.
class Process
{
public:
    Process(const Folder &folder, const Command &command, const Environment &environment = {});
    ~Process();
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;

    pid_t pid() const { return pid_; }
    std::string Output() const;

    // Fails the test if the process hangs.
    Outcome Wait(int patience_s = 90);

private:
    Folder logs_;
    pid_t pid_;
};

Outcome RunIn(const Folder &folder, const Command &command, const Environment &environment = {});

// Fails the test unless the command succeeds.
Outcome MustRun(const Folder &folder, const Command &command, const Environment &environment = {});

// False if `condition` has not come true in half a minute.
bool Eventually(const std::function<bool()> &condition);

// The absolute path of one of the test's data files.
std::string Built(const std::string &path);

std::string ReadFile(const std::string &path);
void WriteFile(const std::string &path, const std::string &text);
bool Exists(const std::string &path);
std::vector<std::string> Split(const std::string &text, char separator);
bool Matches(const std::string &text, const std::string &pattern); // whole, as an extended regex

// Whether this machine lets us open the perf counter that the library uses.
bool HasPerf();

// Whether the C code was built with a sanitizer. The tests' own objects are the same either way.
extern "C" [[gnu::weak]] void __asan_init();
extern "C" [[gnu::weak]] void __tsan_init();
inline const bool kSanitized = __asan_init != nullptr || __tsan_init != nullptr;

#define SKIP_UNLESS(condition, reason)                                                             \
    if (!(condition))                                                                              \
    GTEST_SKIP() << (reason)
#define NEED_PERF() SKIP_UNLESS(HasPerf(), "this machine refuses perf counters")
#define NEED_NATIVE_BUILD()                                                                        \
    SKIP_UNLESS(!IsCrossBuilt(), "this machine's own programs are for another CPU")
#define NEED_GLIBC(reason) SKIP_UNLESS(!LIBC_IS_MUSL, reason)
#define NEED_ROOT() SKIP_UNLESS(geteuid() == 0, "only root can change its ids")

// Runs `body` in a forked child, which may do to itself what cannot be undone. Returns the child's
// status as wait() gives it; a failed expectation there makes that nonzero.
int StatusOfChild(const std::function<void()> &body);
