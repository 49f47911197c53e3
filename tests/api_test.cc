// The life cycle, the settings and bad input, in this process.
#include "tests/support/report.h"

#include <csignal>
#include <pmcsdk/pmcsdk.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

extern "C" {
#include "src/settings/settings.h"
}

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

namespace
{

class Api : public testing::Test
{
protected:
    void SetUp() override
    {
        ClearSettings();
        ASSERT_EQ(chdir(folder_.path().c_str()), 0);
    }

    void TearDown() override
    {
        pmcsdk_stop();
        ClearSettings();
        EXPECT_EQ(chdir(home_.c_str()), 0);
    }

    static void ClearSettings()
    {
        for (const setting &each : pmcsdk_settings)
            unsetenv(each.variable);
        unsetenv("PMCSDK_HERTZ");
    }

    static void OneCall() { PMC_SCOPE("one"); }

    // What the library makes of a value.
    const settings &Read(const char *variable, const char *value)
    {
        error failure = {};

        ClearSettings();
        setenv(variable, value, 1);
        EXPECT_EQ(pmcsdk_settings_read(nullptr, &read_, &failure), 0) << failure.text;
        return read_;
    }

    const std::string home_ = Built(".");
    Folder folder_;
    pmcsdk_options options_ = PMCSDK_OPTIONS_INIT;
    settings read_ = {};
};

using ApiOfAFreshProcess = HostTest;

TEST_F(ApiOfAFreshProcess, DumpSaysThatThereIsNothingAndTheRestDoNothing)
{
    Run("never_starts");
    EXPECT_THAT(outcome_.out, HasSubstr("call pmcsdk_start() first"));
    EXPECT_THAT(folder_.Find(".*"), IsEmpty());
}

TEST_F(Api, ASecondStartIsRefusedAndHarmless)
{
    ASSERT_EQ(pmcsdk_start(nullptr), 0);
    OneCall();
    errno = EDOM;
    EXPECT_EQ(pmcsdk_start(nullptr), -EALREADY);
    EXPECT_EQ(errno, EDOM);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("already running"));
    std::thread([] { EXPECT_STREQ(pmcsdk_last_error(), ""); }).join();
    ASSERT_EQ(pmcsdk_dump("out.json"), 0);
    EXPECT_EQ(Report("out.json").Calls("one"), 1);
}

TEST_F(Api, AfterAStopTheProfileStaysUntilTheNextStart)
{
    ASSERT_EQ(pmcsdk_start(nullptr), 0);
    OneCall();
    ASSERT_EQ(pmcsdk_stop(), 0);
    OneCall();
    EXPECT_EQ(raise(SIGUSR2), 0);
    EXPECT_THAT(folder_.Find(".*"), IsEmpty());

    options_.hz = -1;
    ASSERT_EQ(pmcsdk_start(&options_), -EINVAL);
    ASSERT_EQ(pmcsdk_dump("first.json"), 0);
    usleep(2000);
    ASSERT_EQ(pmcsdk_dump("again.json"), 0);
    EXPECT_EQ(Report("first.json").Calls("one"), 1);
    EXPECT_EQ(Report("first.json").top["duration_ns"], Report("again.json").top["duration_ns"]);

    ASSERT_EQ(pmcsdk_start(nullptr), 0);
    ASSERT_EQ(pmcsdk_dump("second.json"), 0);
    EXPECT_THAT(Report("second.json").Paths(), IsEmpty());
}

TEST_F(Api, StopWritesTheOutputsWhereTheStartWas)
{
    options_.output = " a.TXT , b.%p.%n.Json,, c.%t.%%.folded,d.pb.gz ";
    ASSERT_EQ(pmcsdk_start(&options_), 0) << pmcsdk_last_error();
    ASSERT_EQ(chdir("/"), 0);
    ASSERT_EQ(pmcsdk_stop(), 0);
    EXPECT_EQ(folder_
                  .Find("a.TXT|b." + std::to_string(getpid()) +
                        ".[0-9]+.Json|c.[0-9]{8}T[0-9]{6}Z.%.folded|d.pb.gz")
                  .size(),
              4U);
    EXPECT_EQ(folder_.Find(".*").size(), 4U);
}

TEST_F(Api, ABadDumpNamesItsCauseAndLosesNothing)
{
    ASSERT_EQ(pmcsdk_start(nullptr), 0);
    OneCall();
    ASSERT_EQ(mkdir("folder.txt", 0700), 0);
    for (const auto &[path, code] : {std::pair("out.svg", EINVAL),
                                     {"out", EINVAL},
                                     {"a.txt;b.json", EINVAL},
                                     {"out.%q.txt", EINVAL},
                                     {"missing/out.txt", ENOENT},
                                     {"folder.txt", EISDIR}}) {
        EXPECT_EQ(pmcsdk_dump(path), -code) << path;
        EXPECT_THAT(pmcsdk_last_error(), HasSubstr(path));
    }
    EXPECT_EQ(pmcsdk_dump("missing/out.txt,good.json"), -ENOENT);
    EXPECT_EQ(Report("good.json").Calls("one"), 1);
    EXPECT_EQ(folder_.Find(".*").size(), 2U);
}

TEST_F(Api, ABadSettingFailsTheStartAndIsQuoted)
{
    const std::pair<const char *, const char *> mistakes[] = {
        {"PMCSDK_HZ", "0"},
        {"PMCSDK_HZ", "10001"},
        {"PMCSDK_HZ", "-5"},
        {"PMCSDK_HZ", "1,000"},
        {"PMCSDK_HZ", "1.000"},
        {"PMCSDK_HZ", "99999999999999999999999"},
        {"PMCSDK_EVENTS", "cycels"},
        {"PMCSDK_BACKEND", "fast"},
        {"PMCSDK_MEMORY", "64"},
        {"PMCSDK_MEMORY", "lots"},
        {"PMCSDK_MEMORY", "99999999999G"},
        {"PMCSDK_DUMP_SIGNAL", "KILL"},
        {"PMCSDK_DUMP_SIGNAL", "32"},
        {"PMCSDK_DUMP_SIGNAL", "RTMIN+99"},
        {"PMCSDK_SAMPLE_SIGNAL", "none"},
        {"PMCSDK_OUTPUT", "out.xml"},
        {"PMCSDK_OUTPUT", "/missing/out.txt"}};

    for (const auto &[variable, value] : mistakes) {
        ClearSettings();
        setenv(variable, value, 1);
        EXPECT_LT(pmcsdk_start(nullptr), 0) << value;
        EXPECT_THAT(pmcsdk_last_error(),
                    AllOf(HasSubstr(variable), HasSubstr(std::string("'") + value + "'")));
    }
}

TEST_F(Api, AnErrorIsOneLineOfText)
{
    setenv("PMCSDK_HZ", "9\n\033[2J\xff", 1);
    EXPECT_EQ(pmcsdk_start(nullptr), -EINVAL);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("'9\\x0a\\x1b[2J\\xff'"));
}

TEST_F(Api, ValuesAreTakenAsPeopleTypeThem)
{
    for (const char *value : {"SIGUSR1", "usr1", "10", " SigUsr1\r\n"})
        EXPECT_EQ(Read("PMCSDK_DUMP_SIGNAL", value).dump_signal, SIGUSR1) << value;
    for (const char *value : {"RTMIN+3", "sigrtmin + 3", LIBC_IS_MUSL ? "RTMAX-26" : "RTMAX-27"})
        EXPECT_EQ(Read("PMCSDK_DUMP_SIGNAL", value).dump_signal, SIGRTMIN + 3) << value;
    for (const char *value : {"1536M", "1536 MiB", "1.5g", "1536mb", "1610612736"})
        EXPECT_EQ(Read("PMCSDK_MEMORY", value).memory_bytes, 1536 * MIB) << value;
    for (const char *value : {"2500", "2.5kHz", "2500 Hz", "+2500", "02500"})
        EXPECT_EQ(Read("PMCSDK_HZ", value).hz, 2500) << value;
    EXPECT_EQ(Read("PMCSDK_HZ", " ").hz, 99);
    EXPECT_EQ(Read("PMCSDK_EVENTS", "CPU , cpu").hz, 99);
    EXPECT_EQ(Read("PMCSDK_DUMP_SIGNAL", "None").dump_signal, 0);
    EXPECT_EQ(Read("PMCSDK_BACKEND", "Timer").backend, PMCSDK_BACKEND_TIMER);
}

TEST_F(Api, TheEnvironmentBeatsTheStructUnlessItIsIgnored)
{
    error failure = {};

    setenv("PMCSDK_HZ", "500", 1);
    options_.hz = 200;
    options_.dump_signal = PMCSDK_SIGNAL_NONE;
    options_.memory = MIB;
    ASSERT_EQ(pmcsdk_settings_read(&options_, &read_, &failure), 0);
    EXPECT_EQ(read_.hz, 500);
    EXPECT_EQ(read_.dump_signal, 0);
    EXPECT_EQ(read_.memory_bytes, MIB);
    options_.ignore_environment = 1;
    ASSERT_EQ(pmcsdk_settings_read(&options_, &read_, &failure), 0);
    EXPECT_EQ(read_.hz, 200);
}

TEST_F(Api, OptionsOfAnotherSizeWorkIfTheyCan)
{
    struct {
        pmcsdk_options known;
        int newer;
    } longer = {PMCSDK_OPTIONS_INIT, 1};

    longer.known.size = offsetof(decltype(longer), newer) + sizeof longer.newer;
    EXPECT_EQ(pmcsdk_start(&longer.known), -E2BIG);
    longer.newer = 0;
    EXPECT_EQ(pmcsdk_start(&longer.known), 0);
    EXPECT_EQ(pmcsdk_stop(), 0);

    options_.hz = -1; // past its end
    options_.size = offsetof(pmcsdk_options, hz);
    EXPECT_EQ(pmcsdk_start(&options_), 0);
    EXPECT_EQ(pmcsdk_stop(), 0);
    options_.size = 0;
    EXPECT_EQ(pmcsdk_start(&options_), -EINVAL);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("PMCSDK_OPTIONS_INIT"));
}

TEST_F(Api, AMisspeltVariableGetsAWarning)
{
    setenv("PMCSDK_HERTZ", "500", 1);
    ASSERT_EQ(pmcsdk_start(nullptr), 0);
    ASSERT_EQ(pmcsdk_dump("out.json"), 0);
    EXPECT_THAT(Report("out.json").warnings, ElementsAre(HasSubstr("PMCSDK_HERTZ")));
}

TEST_F(Api, ASampleSignalThatIsTakenIsRefused)
{
    options_.sample_signal = SIGUSR2;
    EXPECT_EQ(pmcsdk_start(&options_), -EINVAL);
    options_.sample_signal = SIGUSR1;
    ASSERT_NE(signal(SIGUSR1, [](int) {}), SIG_ERR);
    EXPECT_EQ(pmcsdk_start(&options_), -EBUSY);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("SIGUSR1"));
}

} // namespace
