// The launcher of tools/ports/toolchain.bzl sets PORT_EMULATOR, to nothing if none is needed.
#include "tests/support/ports.h"

#include "tests/support/process.h"

#include <elf.h>
#include <fstream>
#include <unistd.h>

namespace
{

// Patterns for SUITE.TEST, without the prefix that parameters add.
const struct {
    bool (*applies)();
    const char *tests, *reason;
} kSkipped[] = {
    {IsCrossBuilt, "Perf\\.Agrees.*", "this machine's perf is for another CPU"},
    {IsEmulated, "Faults\\..*", "qemu-user has no ptrace"},
    {IsEmulated, "(Tool|Counters)\\..*OrdinaryUser.*",
     "qemu-user has no perf_event_open to refuse"},
    {IsEmulated, "Refusals\\..*", "qemu-user has no seccomp"},
    {IsEmulated, "ApiOfAFreshProcess\\..*", "qemu-user has a thread and descriptors of its own"},
    {IsEmulated, ".*/timer", "qemu-user fails at fork() with threads, and delays signals"},
    {IsEmulated, "Names\\.CommonOnesLeave.*", "under qemu-user, a test cannot execute itself"},
    {IsEmulated, "Sampling\\.SeesKernelTime.*",
     "qemu-user has no kernel of its own to spend time in"},
};

int MachineOf(const std::string &path)
{
    Elf32_Ehdr header = {}; // both classes begin alike

    std::ifstream(path).read(reinterpret_cast<char *>(&header), sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 ? header.e_machine : EM_NONE;
}

void Skip(const char *reason)
{
    GTEST_SKIP() << reason;
}

class Skipper : public testing::EmptyTestEventListener
{
    void OnTestStart(const testing::TestInfo &test) override
    {
        const std::string name = std::string(test.test_suite_name()) + "." + test.name();

        for (const auto &row : kSkipped)
            if (row.applies() && Matches(name, std::string("(.*/)?(") + row.tests + ")"))
                return Skip(row.reason);
    }
};

const bool kListening = (testing::UnitTest::GetInstance()->listeners().Append(new Skipper), true);

} // namespace

bool IsCrossBuilt()
{
    return getenv("PORT_EMULATOR") != nullptr;
}

bool IsEmulated()
{
    return IsCrossBuilt() && getenv("PORT_EMULATOR")[0] != '\0';
}

std::vector<std::string> Launched(std::vector<std::string> command)
{
    if (IsEmulated() && MachineOf(command.at(0)) == MachineOf("/proc/self/exe"))
        command.insert(command.begin(), getenv("PORT_EMULATOR"));
    return command;
}

void SkipIfItCouldNotRun(const std::string &errors)
{
    const auto says = [&](const char *text) { return errors.find(text) != std::string::npos; };

    if (IsEmulated() && says("Exec format error"))
        Skip("under qemu-user, only the test itself can start a foreign program");
    else if (IsEmulated() && says("qemu_plugin_vcpu_init_hook: assertion failed"))
        Skip("qemu-user fails at fork() with threads");
    else if (IsCrossBuilt() && geteuid() == 0 && says("libraries: libdw.so.1: cannot open"))
        Skip("an ordinary user cannot reach the port's libraries in root's cache");
    else
        return;
    throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
}
