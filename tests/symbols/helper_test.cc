// The helper as a process: what it gets, how it ends, where it cannot start, and what it may say.
#include "tests/support/ports.h"
#include "tests/symbols/naming.h"

#include <dirent.h>
#include <fcntl.h>
#include <future>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <random>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" {
#include "src/kern_iface/seccomp.h"
#include "src/symbols/helper_answers.h"
}

using testing::HasSubstr;

namespace
{

std::string ProcFile(pid_t pid, const std::string &name)
{
    return ReadFile("/proc/" + std::to_string(pid) + "/" + name);
}

std::vector<int> NumbersIn(const std::string &path)
{
    std::vector<int> numbers;
    DIR *folder = opendir(path.c_str());

    for (const dirent *entry; folder != nullptr && (entry = readdir(folder)) != nullptr;)
        if (isdigit(entry->d_name[0]) != 0)
            numbers.push_back(std::stoi(entry->d_name));
    if (folder != nullptr)
        closedir(folder);
    return numbers;
}

struct Status {
    char state = 'X';
    pid_t parent = 0;
};

Status StatusOf(pid_t pid)
{
    const std::string text = ProcFile(pid, "stat");
    const size_t end = text.rfind(") ");

    return end == std::string::npos ? Status{}
                                    : Status{text[end + 2], std::stoi(text.substr(end + 4))};
}

bool HasEnded(pid_t pid)
{
    return strchr("XZ", StatusOf(pid).state) != nullptr;
}

void AddFilter(const std::vector<long> &fatal_calls)
{
    std::vector<sock_filter> code = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};

    for (const long call : fatal_calls) {
        code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(call), 0, 1));
        code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
    }
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog program = {static_cast<unsigned short>(code.size()), code.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

// ---- Starting ----

using Helper = Naming;

TEST_F(Helper, SendsTheHostNoSignalAndLeavesItNoChild)
{
    sigset_t child_signal, pending;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    EXPECT_EQ(StatusOfNamingChild([&] {
                  sigprocmask(SIG_BLOCK, &child_signal, nullptr);
                  prctl(PR_SET_CHILD_SUBREAPER, 1);
                  ExpectLines(AskForLines());
                  sigpending(&pending);
                  EXPECT_FALSE(sigismember(&pending, SIGCHLD));
                  EXPECT_EQ(waitpid(-1, nullptr, __WALL | WNOHANG), -1);
              }),
              0);
}

TEST_F(Helper, RunsForADaemonWithoutRootOrStandardDescriptors)
{
    NEED_ROOT();
    if (IsCrossBuilt())
        GTEST_SKIP() << "a port's libdw is in a cache that only its owner can read";
    EXPECT_EQ(StatusOfNamingChild([&] {
                  (void)signal(SIGCHLD, SIG_IGN);
                  ASSERT_EQ(setuid(65534), 0);
                  prctl(PR_SET_DUMPABLE, 0);
                  close(STDIN_FILENO);
                  close(STDERR_FILENO);
                  ExpectLines(AskForLines());
              }),
              0);
}

TEST_F(Helper, IsNotTriedUnderAFilterThatTheHostAdded)
{
    EXPECT_EQ(StatusOfNamingChild([&] {
                  AddFilter({SYS_clone, SYS_execve, SYS_execveat, SYS_memfd_create, SYS_wait4});
                  ExpectFunctionAlone(AskForLines(), "seccomp");
              }),
              0);
}

TEST_F(Helper, RunsUnderAFilterThatTheHostInherited)
{
    SKIP_UNLESS(ProcFile(getpid(), "status").find("Seccomp_filters") != std::string::npos,
                "this kernel does not count its filters");
    EXPECT_EQ(StatusOfNamingChild([] {
                  AddFilter({SYS_execveat});
                  for (const char *name : {"XML_OUTPUT_FILE", "TEST_PREMATURE_EXIT_FILE"})
                      unsetenv(name);
                  execl("/proc/self/exe", "symbols_test", "--gtest_filter=Naming.GivesLinesAnd*",
                        nullptr);
                  ADD_FAILURE() << "cannot run this program again";
              }),
              0);
}

TEST_F(Helper, DoesNotUseUpTheHostsNewPidNamespace)
{
    SKIP_UNLESS(StatusOfChild([] { _exit(unshare(CLONE_NEWPID) != 0); }) == 0,
                "this user may not make namespaces");
    EXPECT_EQ(StatusOfNamingChild([&] {
                  ASSERT_EQ(unshare(CLONE_NEWPID), 0);
                  ExpectFunctionAlone(AskForLines(), "can start no helper");
                  EXPECT_EQ(StatusOfNamingChild([] { EXPECT_EQ(getpid(), 1); }), 0);
              }),
              0);
}

TEST_F(Helper, IsMissedAloudInAChroot)
{
    SKIP_UNLESS(StatusOfChild([] { _exit(chroot("/") != 0); }) == 0,
                "this user may not call chroot()");
    EXPECT_EQ(StatusOfNamingChild([&] {
                  ASSERT_EQ(chroot(folder_.path().c_str()), 0);
                  module_.info.path = "/subject.so";
                  ExpectFunctionAlone(AskForLines(), "the helper");
              }),
              0);
}

// ---- While it runs ----

class StoppedHelper : public Naming
{
protected:
    void SetUp() override
    {
        Naming::SetUp();
        ASSERT_EQ(mkfifo(gate_.c_str(), 0666), 0);
    }

    // Returns once the helper of `host` waits at the gate.
    static pid_t AwaitHelper(pid_t host)
    {
        pid_t helper = 0;

        EXPECT_TRUE(Eventually([&] {
            for (const pid_t pid : NumbersIn("/proc"))
                if (StatusOf(StatusOf(pid).parent).parent == host && StatusOf(pid).state == 'S' &&
                    ProcFile(pid, "comm") == "pmcsdk-lines\n")
                    helper = pid;
            return helper != 0;
        }));
        return helper;
    }

    void Start()
    {
        answer_ = std::async(std::launch::async, [this] { return AskForLines(); });
        helper_ = AwaitHelper(getpid());
    }

    void OpenGate() { close(open(gate_.c_str(), O_WRONLY | O_NONBLOCK)); }

    const std::string gate_ = folder_ / SUBJECT_GATE;
    std::future<Answer> answer_;
    pid_t helper_ = 0;
};

TEST_F(StoppedHelper, HasNothingOfTheHostsAndIsTheFirstToBeKilled)
{
    NEED_ROOT();
    const int hosts_fd = fcntl(STDOUT_FILENO, F_DUPFD, 100);
    Start();
    EXPECT_THAT(
        NumbersIn("/proc/" + std::to_string(helper_) + "/fd"),
        testing::UnorderedElementsAre(HELPER_QUESTION_FD, HELPER_ELF_FD, HELPER_ANSWERS_FD));
    EXPECT_THAT(Split(ProcFile(helper_, "environ"), '\0'),
                testing::Each(testing::StartsWith("LD_LIBRARY_PATH=")));
    EXPECT_THAT(ProcFile(helper_, "status"), HasSubstr("NoNewPrivs:\t1"));
    EXPECT_EQ(ProcFile(helper_, "oom_score_adj"), "1000\n");
    EXPECT_NE(ProcFile(getpid(), "oom_score_adj"), "1000\n");
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "the host's wait() sees a child";
    OpenGate();
    ExpectLines(answer_.get());
    close(hosts_fd);
}

TEST_F(StoppedHelper, HoldsUpNoOtherQuestion)
{
    Start();
    EXPECT_EQ(Ask(module_.info, FIND_FUNCTIONS, places_.plain).frames, Frames{"subject"});
    OpenGate();
    ExpectLines(answer_.get());
}

TEST_F(StoppedHelper, ThatIsKilledIsTriedAgain)
{
    Start();
    ASSERT_NE(helper_, 0);
    kill(helper_, SIGKILL);
    ExpectFunctionAlone(answer_.get(), "was killed");
    unlink(gate_.c_str());
    ExpectLines(AskForLines());
}

TEST_F(StoppedHelper, ThatHangsIsEndedAndNotSoonTriedAgain)
{
    Start();
    ExpectFunctionAlone(answer_.get(), "hung");
    EXPECT_TRUE(HasEnded(helper_));
    unlink(gate_.c_str());
    ExpectFunctionAlone(AskForLines(), "hung");
}

TEST_F(StoppedHelper, GivesNoNamesFromAFileThatWasCutMeanwhile)
{
    Start();
    ASSERT_EQ(truncate(path_.c_str(), 0), 0);
    OpenGate();
    const Answer answer = answer_.get();
    EXPECT_EQ(answer.frames, Frames{"?"});
    EXPECT_THAT(answer.shortfall, HasSubstr("rewritten"));
}

TEST_F(StoppedHelper, MakesWayForASeccompFilter)
{
    Start();
    pmcsdk_seccomp_announce();
    ExpectFunctionAlone(answer_.get(), "gave up rights");
    pmcsdk_seccomp_withdraw();
}

TEST_F(StoppedHelper, DiesWithItsHost)
{
    const pid_t host = fork();

    ASSERT_GE(host, 0);
    if (host == 0)
        _exit(AskForLines().is_final);
    const pid_t helper = AwaitHelper(host), go_between = StatusOf(helper).parent;
    kill(host, SIGKILL);
    waitpid(host, nullptr, 0);
    EXPECT_TRUE(Eventually([&] { return HasEnded(helper) && HasEnded(go_between); }));
}

// ---- What it says ----

// Returns the result of taking `words` as the answers to two addresses.
int Take(const std::vector<uint32_t> &words)
{
    const module_info module = {};
    symbol_query queries[2] = {};
    symbol_job job = {&module, FIND_LINES, queries, COUNT_OF(queries), false};
    struct arena arena = {};
    table texts = table_in(&arena, 0);
    struct lookup lookup = {};
    helper_pipe answers = {};
    int ends[2] = {};

    EXPECT_EQ(pipe(ends), 0);
    EXPECT_GE(write(ends[1], words.data(), words.size() * sizeof(uint32_t)), 0);
    close(ends[1]);
    answers.fd = ends[0];
    answers.cpu_limit_ns = UINT64_MAX;
    EXPECT_TRUE(pmcsdk_lookup_begin(&lookup, &job, &texts));
    const open_queries asked = pmcsdk_lookup_open_queries(&lookup, LINES_READ);
    const int result = pmcsdk_take_helper_answers(&lookup, &asked, &answers);
    close(ends[0]);
    pmcsdk_lookup_end(&lookup);
    pmcsdk_arena_clear(&arena);
    return result;
}

TEST(HelperAnswers, AreRefusedUnlessTheyMakeSense)
{
    const uint32_t text = 0x61616161;

    EXPECT_EQ(Take({1, 1, 0, 4, 0, 0, 7, text, END_OF_ANSWERS, 0, 0}), 0);
    EXPECT_EQ(Take({1, 1, 0, 4, 0, 0, 7, text}), -EPIPE) << "no end";
    EXPECT_EQ(Take({2, 1, 0, 4, 0, 0, 7, text}), -EPROTO) << "an address that was not asked for";
    EXPECT_EQ(Take({1, 0, 0, 1, 0, 0}), -EPROTO) << "one address twice";
    EXPECT_EQ(Take({1, MAX_INLINE_DEPTH + 1, 0}), -EPROTO) << "too deep";
    EXPECT_EQ(Take({1, 1, 0, MAX_NAME_BYTES, 0, 0, 7}), -EPROTO) << "too long";
    EXPECT_EQ(Take({1, 2, 0, 0, 0, 0, 7, 0, 0, 0, 7}), -EPROTO) << "an inlined call without a name";
}

TEST(HelperAnswers, OfRandomWordsDoNoHarm)
{
    const uint32_t telling[] = {0, 1, 2, 4, MAX_INLINE_DEPTH, MAX_NAME_BYTES - 1, END_OF_ANSWERS};
    std::mt19937 random(1); // NOLINT(cert-msc32-c): the same words in each run

    for (int round = 0; round < 2000; round++) {
        std::vector<uint32_t> words(1 + random() % 24);

        for (uint32_t &word : words)
            word = telling[random() % COUNT_OF(telling)];
        ASSERT_THAT(Take(words), testing::AnyOf(0, -EPIPE, -EPROTO));
    }
}

} // namespace
