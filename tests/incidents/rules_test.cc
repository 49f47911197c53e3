// Triggers' rules and episodes, on made-up texts, files and times.
#include "tests/support/process.h"

#include <filesystem>

extern "C" {
#include "src/kern_iface/memory_limit.h"
#include "src/runtime/episodes.h"
#include "src/settings/trigger_rules.h"
}

using testing::ElementsAre;
using testing::HasSubstr;

namespace
{

using Rule = std::tuple<trigger_kind, uint64_t, std::string>;

std::vector<Rule> Parsed(const std::string &text)
{
    trigger_rules rules;
    struct error why = {};
    std::vector<Rule> parsed;

    EXPECT_EQ(pmcsdk_trigger_rules_parse(text.c_str(), &rules, &why), 0) << why.text;
    parsed.reserve(rules.count);
    for (unsigned i = 0; i < rules.count; i++)
        parsed.emplace_back(rules.rules[i].kind, rules.rules[i].threshold, rules.rules[i].scope);
    return parsed;
}

TEST(Rules, AreReadAsPeopleTypeThem)
{
    const std::vector<Rule> clean = {{TRIGGER_OPEN_CALL, 2 * NS_PER_S, "request"},
                                     {TRIGGER_CPU, 3500, ""},
                                     {TRIGGER_RSS, 2048ULL * MIB, ""},
                                     {TRIGGER_RSS_SHARE, 900, ""},
                                     {TRIGGER_DEADLOCK, 0, ""},
                                     {TRIGGER_CRASH, 0, ""}};

    for (const char *text :
         {"request>2s,cpu>350%,rss>2G,rss>90%,deadlock,crash",
          " request > 2 s , CPU > 350 % , RSS>2GiB, rss >= 90.0%, Deadlock, CRASH,",
          "request>2000ms,cpu>350%,rss>2048m,rss>90%,,deadlock,crash\r\n"})
        EXPECT_EQ(Parsed(text), clean) << text;
    EXPECT_THAT(Parsed("none"), ElementsAre());
}

TEST(Rules, LetAScopeHaveAnyName)
{
    EXPECT_THAT(Parsed("cpu>1s,a->b>1s"), ElementsAre(Rule{TRIGGER_OPEN_CALL, NS_PER_S, "cpu"},
                                                      Rule{TRIGGER_OPEN_CALL, NS_PER_S, "a->b"}));
}

TEST(Rules, QuoteAWrongOne)
{
    for (const std::string wrong : {"deadlocks", "request", "request>", "request>2", "request<2s",
                                    ">2s", "cpu>350", "cpu>0%", "rss>90", "rss>100%", "rss>-1G"}) {
        trigger_rules rules;
        struct error why = {};

        EXPECT_EQ(pmcsdk_trigger_rules_parse(("crash," + wrong).c_str(), &rules, &why), -EINVAL);
        EXPECT_THAT(why.text, HasSubstr("'" + wrong + "'"));
    }
}

// The seconds at which a trigger fires, of a figure that is read each second against 100.
std::vector<int> Firings(const std::function<uint64_t(int)> &figure)
{
    episodes state = {};
    std::vector<int> seconds;

    for (int second = 0; second < 200; second++)
        if (episode_fires(&state, episode_holds(&state, figure(second), 100),
                          static_cast<uint64_t>(second + 1) * NS_PER_S))
            seconds.push_back(second);
    return seconds;
}

TEST(Episodes, FireOnceHoweverLongTheyLast)
{
    EXPECT_THAT(Firings([](int second) { return second >= 5 ? 150 : 0; }), ElementsAre(5));
}

TEST(Episodes, DoNotEndWhenAFigureHovers)
{
    EXPECT_THAT(Firings([](int second) { return 95 + second % 2 * 10; }), ElementsAre(1));
}

TEST(Episodes, FireAtMostOnceAMinute)
{
    EXPECT_THAT(Firings([](int second) { return second % 10 == 0 ? 150 : 0; }),
                ElementsAre(0, 60, 120, 180));
}

TEST(Episodes, ThatOutlastTheMinuteAreNotLost)
{
    EXPECT_THAT(Firings([](int second) { return second == 0 || second >= 30 ? 150 : 0; }),
                ElementsAre(0, 60));
}

uint64_t LimitWith(const std::map<std::string, std::string> &files)
{
    const Folder root;

    for (const auto &[path, text] : files) {
        std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
        WriteFile(root / path, text);
    }
    return pmcsdk_memory_limit(root.path().c_str());
}

TEST(MemoryLimit, IsTheLeastOnTheWayUp)
{
    EXPECT_EQ(LimitWith({{"proc/thread-self/cgroup", "0::/a/b/c\n"},
                         {"sys/fs/cgroup/a/b/c/memory.max", "max\n"},
                         {"sys/fs/cgroup/a/b/memory.max", "9000000\n"},
                         {"sys/fs/cgroup/a/memory.max", "8000000\n"}}),
              8000000U);
}

TEST(MemoryLimit, IsFoundInAContainerOfTheFirstVersion)
{
    EXPECT_EQ(LimitWith({{"proc/thread-self/cgroup", "5:cpu:/x\n4:memory:/docker/abc\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n"}}),
              7000000U);
}

TEST(MemoryLimit, IsTheMachinesWithoutOne)
{
    EXPECT_EQ(LimitWith({}), static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize());
}

} // namespace
