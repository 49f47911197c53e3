// Labels, slow calls and tasks, in running hosts.
#include "tests/support/report.h"

#include <nlohmann/json.hpp>
#include <set>

using nlohmann::json;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

namespace
{

using Names = std::set<std::string>;

class Slow : public HostTest
{
protected:
    Slow()
    {
        host_ = "tests/slow/host";
        defaults_["PMCSDK_OUTPUT"] = "out.pmclog,out.json,out.folded";
    }

    json Json(const std::string &name = "out.json") const
    {
        return json::parse(ReadFile(folder_ / name));
    }

    Outcome TryReport(Command arguments) const
    {
        arguments.insert(arguments.begin(), {Built("src/cli/pmcsdk"), "report"});
        return RunIn(folder_, arguments);
    }

    // Which of the hosts' marker functions were sampled under those labels.
    Names Under(const Command &labels) const
    {
        Command arguments = {"out.pmclog", "-o", "kept.folded"};
        Names found;

        for (const std::string &label : labels)
            arguments.insert(arguments.end(), {"--label", label});
        if (TryReport(arguments).status != 0)
            return found;
        for (const char *name : {"for_acme", "for_bolt", "for_nobody", "before_moving",
                                 "after_moving", "after_waking", "scheduling"})
            if (Stacks(folder_ / "kept.folded").Weight(name) != 0)
                found.insert(name);
        return found;
    }

    std::vector<json> Calls(const std::string &scope, const std::string &file = "out.json") const
    {
        const json all = Json(file);
        std::vector<json> calls;

        for (const json &call : all.at("slow_calls"))
            if (call.at("path").back() == scope)
                calls.push_back(call);
        return calls;
    }

    json Call(const std::string &scope, const std::string &key, const std::string &value) const
    {
        for (const json &call : Calls(scope))
            if (call.at("labels").value(key, "") == value)
                return call;
        throw std::out_of_range("no slow call of " + scope + " has " + value);
    }

    Names Ids(const std::string &file = "out.json") const
    {
        Names ids;

        for (const json &call : Calls("request", file))
            ids.insert(call.at("labels").at("id"));
        return ids;
    }

    static std::map<std::string, int> Children(const json &call)
    {
        std::map<std::string, int> children;

        for (const json &child : call.at("scopes"))
            children[child.at("path").back()] = child.at("calls");
        return children;
    }

    static Names Functions(const json &call)
    {
        Names names;

        for (const json &stack : call.at("stacks"))
            for (const json &frame : stack.at("frames"))
                names.insert(frame.at("function"));
        return names;
    }
};

class Labels : public Slow
{
};

class Tasks : public Slow
{
protected:
    void SetUp() override { defaults_["PMCSDK_SLOW"] = "request>1ms"; }
    void ExpectWholeRequests();
    void ExpectWholeCoroutine(const char *scenario);
};

TEST_F(Labels, AreCopiedAndHideOuterOnesToTheEndOfTheirBlock)
{
    Run("nests_labels");
    EXPECT_THAT(Under({"tenant=acme"}), ElementsAre("for_acme"));
    EXPECT_THAT(Under({"tenant=bolt"}), ElementsAre("for_bolt"));
    EXPECT_THAT(Under({"route"}), ElementsAre("for_acme", "for_bolt"));
    EXPECT_THAT(report().warnings, IsEmpty());
}

TEST_F(Labels, AFilterNeedsEveryKeyAndAnyOfItsValues)
{
    Run("nests_labels");
    EXPECT_THAT(Under({"tenant=acme", "tenant=b*"}), ElementsAre("for_acme", "for_bolt"));
    EXPECT_THAT(Under({"tenant=acme", "route=/a"}), ElementsAre("for_acme"));

    const Outcome none = TryReport({"out.pmclog", "--label", "tenant=acme", "--label", "route=/b"});
    EXPECT_EQ(none.status, 1);
    EXPECT_THAT(none.err, HasSubstr("route=/b"));
    for (const char *wrong : {"", "=acme", "tenant="})
        EXPECT_EQ(TryReport({"out.pmclog", "--label", wrong}).status, 2) << wrong;
}

TEST_F(Labels, EndWhenLongjmpLeavesTheirBlock)
{
    Run("jumps_over_labels");
    EXPECT_THAT(Under({"tenant"}), IsEmpty());
    EXPECT_THAT(Under({"route"}), ElementsAre("for_acme"));
    EXPECT_THAT(report().warnings, IsEmpty());
}

TEST_F(Labels, PastTheLimitsAreCutOrLeftOutWithAWarning)
{
    std::string key, value;

    Run("has_too_many_and_too_long_labels");
    EXPECT_THAT(Under({"key01", "key16"}), ElementsAre("for_acme"));
    EXPECT_THAT(Under({"key17"}), IsEmpty());
    EXPECT_THAT(report().warnings, ElementsAre(HasSubstr("16 at once")));
    for (int i = 0; i < 127; i++) {
        key += i < 31 ? "é" : "";
        value += "é";
    }
    EXPECT_THAT(Under({key + "=" + value}), ElementsAre("for_bolt"));
}

TEST_F(Slow, ACallHasItsOwnTimesLabelsChildrenAndStacks)
{
    Run("has_one_slow_request", {{"PMCSDK_SLOW", "request>150ms, query>149ms"}});
    const json call = Call("request", "id", "rare");
    const double total_ms = call.at("total_ns").get<double>() / 1e6;
    const double start_ms =
        (call.at("start_unix_ns").get<double>() - report().top["start_unix_ns"]) / 1e6;

    EXPECT_GE(total_ms, 189);
    EXPECT_LE(total_ms, Fact("total_ms") * 1.001);
    // The two differ by our own first work at its ends, which an emulator must translate.
    EXPECT_GE(call.at("cpu_ns").get<double>() / 1e6, Fact("inner_cpu_ms") - 4);
    EXPECT_LE(call.at("cpu_ns").get<double>() / 1e6, Fact("cpu_ms") + 4);
    EXPECT_GE(start_ms, 39);
    EXPECT_LE(start_ms + total_ms, report().top["duration_ns"] / 1e6 - 39);
    EXPECT_EQ(call.at("thread"), "worker");
    EXPECT_EQ(call.at("labels"), json({{"id", "rare"}, {"role", "front"}, {"table", "books"}}));
    EXPECT_THAT(Children(call),
                ElementsAre(std::pair("lock", 1), std::pair("query", 7), std::pair("render", 1)));
    EXPECT_THAT(Functions(call), Contains("rare_path"));
    EXPECT_THAT(Functions(call), Not(Contains("usual_path")));
    EXPECT_EQ(report().scopes.at("request")["slow_calls"],
              static_cast<double>(Calls("request").size()));

    const json inner = Call("query", "id", "rare");
    EXPECT_THAT(Children(inner), ElementsAre(std::pair("lock", 1)));
    EXPECT_THAT(Functions(inner), Not(Contains("rare_path")));
    EXPECT_LT(inner.at("cpu_ns"), 20e6);
}

TEST_F(Slow, TheLogKeepsThemAndFiltersThem)
{
    Run("has_one_slow_request",
        {{"PMCSDK_SLOW", "request>150ms"}, {"PMCSDK_SCOPE_COUNTERS", "cs"}});
    EXPECT_EQ(TryReport({"out.pmclog", "-o", "read.json,again.pmclog"}).err, "");
    EXPECT_EQ(ReadFile(folder_ / "read.json"), ReadFile(folder_ / "out.json"));
    EXPECT_EQ(TryReport({"again.pmclog", "-o", "again.json"}).err, "");
    for (const char *key : {"slow_calls", "slow_lines", "labels"})
        EXPECT_EQ(Json("again.json").at(key), Json().at(key)) << key;

    const std::pair<Command, bool> cases[] = {
        {{"--label", "id=rare"}, true}, {{"--label", "id=usual"}, false},
        {{"--thread", "worker"}, true}, {{"--thread", "other"}, false},
        {{"--scope", "request"}, true}, {{"--scope", "cached"}, false},
        {{"--from", "150ms"}, true},    {{"--to", "150ms"}, false}};
    for (const auto &[filter, is_kept] : cases) {
        EXPECT_EQ(TryReport({"out.pmclog", "-o", "kept.json", filter[0], filter[1]}).status, 0);
        EXPECT_EQ(Ids("kept.json").count("rare"), is_kept) << filter[1];
    }
}

TEST_F(Slow, AFloodIsCountedAndLeavesTheSlowestAndTheLatest)
{
    Run("has_a_flood_of_slow_calls", {{"PMCSDK_SLOW", "request>1us"}, {"PMCSDK_MEMORY", "2M"}});
    EXPECT_EQ(report().scopes.at("request")["slow_calls"], 50011);
    EXPECT_LE(Calls("request").size(), 20U);
    EXPECT_THAT(Ids(), IsSupersetOf({"first", "last0", "last5", "last9"}));
}

TEST_F(Slow, SaysWhenACallLacksChildrenAndWhenANameWasNeverSeen)
{
    Run("passes_the_limits_of_a_call",
        {{"PMCSDK_SLOW", "a>1ms,b>1ms,c>1ms,d>1ms,wide>1ms,wdie>1ms"}});
    EXPECT_EQ(Children(Calls("a").at(0)).size(), 4U);
    EXPECT_EQ(Calls("c").at(0).at("lacks_scopes"), false);
    EXPECT_EQ(Calls("d").at(0).at("lacks_scopes"), true);
    EXPECT_THAT(Functions(Calls("d").at(0)), Contains("rare_path"));
    ASSERT_EQ(Calls("wide").size(), 2U);
    for (const json &call : Calls("wide")) {
        EXPECT_EQ(call.at("lacks_scopes"), true);
        EXPECT_THAT(Children(call), testing::AllOf(testing::SizeIs(32),
                                                   testing::Each(testing::Pair(testing::_, 1))));
    }
    EXPECT_THAT(report().warnings, ElementsAre(HasSubstr("'wdie'")));
}

TEST_F(Slow, KeepsNoneThatWasAbandonedOrBeganBeforeAResetOrAFork)
{
    Run("leaves_slow_calls_unfinished");
    EXPECT_THAT(Ids(), ElementsAre("served"));
    EXPECT_EQ(Calls("request").size(), 1U);
    EXPECT_EQ(report().scopes.at("request")["abandoned"], 9);

    const std::string child = folder_.Find("out.[0-9]+.json").at(0);
    EXPECT_THAT(Ids(child.substr(child.rfind('/') + 1)), ElementsAre("child"));
}

TEST_F(Slow, EachIsInTheOneWindowInWhichItEnded)
{
    std::vector<std::string> ids;

    Run("is_slow_in_two_windows", {{"PMCSDK_SLOW", "request>20ms"},
                                   {"PMCSDK_INTERVAL", "200ms"},
                                   {"PMCSDK_OUTPUT", "w%n.json"}});
    for (const std::string &path : folder_.Find("w[0-9]+.json"))
        for (const std::string &id : Ids(path.substr(path.rfind('/') + 1)))
            ids.push_back(id);
    EXPECT_THAT(ids, testing::UnorderedElementsAre("early", "late"));
}

TEST_F(Slow, TakesRulesAsPeopleTypeThemAndQuotesWrongOnes)
{
    const std::pair<const char *, double> right[] = {
        {" query > 1.5 MS ,", 1.5e6}, {"query>=500µs", 5e5}, {"a->b>1s,query>2min", 12e10}};
    for (const auto &[rules, ns] : right) {
        Run("leaves_slow_calls_unfinished", {{"PMCSDK_SLOW", rules}});
        EXPECT_EQ(Report(folder_.Find("out.[0-9]+.json").at(0))
                      .scopes.at("request/query")["slow_threshold_ns"],
                  ns);
        MustRun(folder_, {"sh", "-c", "rm out.*"});
    }
    for (const char *wrong : {"request", ">20ms", "request>", "request>20", "request<20ms",
                              "a>1ms,a>2ms", "a>-1ms", "a>25h"}) {
        const Outcome outcome =
            RunIn(folder_, {Built("src/cli/pmcsdk"), "record", "--slow", wrong, "true"});
        EXPECT_EQ(outcome.status, 2) << wrong;
        EXPECT_THAT(outcome.err, HasSubstr(std::string("'") + wrong + "'"));
    }
}

void Tasks::ExpectWholeRequests()
{
    EXPECT_THAT(report().Paths(),
                ElementsAre("request", "request/step", "request/wait", "scheduler"));
    EXPECT_EQ(report().Calls("request"), 2);
    EXPECT_EQ(report().Calls("request/step"), 4);
    EXPECT_EQ(report().scopes.at("request")["abandoned"], 0);
    EXPECT_NEAR(report().scopes.at("scheduler")["cpu_ns"] / 1e6, 80, 12);
    EXPECT_THAT(Under({"tenant=bolt"}), ElementsAre("after_moving", "before_moving"));
    EXPECT_THAT(Under({"role"}), ElementsAre("scheduling"));

    for (const char *tenant : {"acme", "bolt"}) {
        const json call = Call("request", "tenant", tenant);

        EXPECT_EQ(call.at("thread"), "second");
        EXPECT_EQ(call.at("labels").size(), 1U);
        EXPECT_GE(call.at("total_ns"), 159e6);
        EXPECT_NEAR(call.at("cpu_ns").get<double>() / 1e6, 80, 12);
        EXPECT_THAT(Children(call), ElementsAre(std::pair("step", 2), std::pair("wait", 1)));
        EXPECT_THAT(Functions(call), IsSupersetOf({"before_moving", "after_moving"}));
        EXPECT_THAT(Functions(call), Not(Contains("scheduling")));
    }
}

TEST_F(Tasks, AFiberTakesItsScopesAndLabelsToAnotherThread)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer must be told of each switch of stacks");
    Run("moves_fibers_between_threads");
    ExpectWholeRequests();
}

TEST_F(Tasks, FibersOnOneThreadKeepApart)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer must be told of each switch of stacks");
    Run("lets_fibers_take_turns", {{"PMCSDK_SCOPE_COUNTERS", "cs"}});
    ExpectWholeRequests();
}

void Tasks::ExpectWholeCoroutine(const char *scenario)
{
    Run(scenario);
    EXPECT_THAT(report().Paths(), ElementsAre("request", "request/step"));
    EXPECT_THAT(Under({"tenant=acme", "stage"}), ElementsAre("after_waking"));
    EXPECT_THAT(Children(Call("request", "tenant", "acme")), ElementsAre(std::pair("step", 1)));
}

TEST_F(Tasks, ACoroutineKeepsItsScopesThoughItsStackFrameIsGone)
{
    ExpectWholeCoroutine("resumes_a_coroutine");
}

TEST_F(Tasks, ACoroutineKeepsItsScopesThoughItLivesOnItsCallersStack)
{
    ExpectWholeCoroutine("resumes_a_coroutine_on_the_stack");
}

TEST_F(Tasks, AJobInheritsFromARequestThatHasEnded)
{
    Run("hands_a_job_to_a_pool");
    EXPECT_THAT(report().Paths(), ElementsAre("request", "request/step"));
    EXPECT_EQ(report().Calls("request"), 1);
    EXPECT_EQ(report().scopes.at("request")["abandoned"], 0);
    EXPECT_THAT(Under({"tenant=acme"}), ElementsAre("after_moving"));
}

TEST_F(Tasks, CountExactlyWhileWorkersPassThemAround)
{
    Run("shares_requests_among_workers");
    EXPECT_EQ(report().Calls("request"), 60);
    EXPECT_EQ(report().scopes.at("request")["abandoned"], 4);
    EXPECT_EQ(report().Calls("request/step"), 64 * 800);
    ASSERT_GE(Calls("request").size(), 10U);
    for (const json &call : Calls("request")) {
        EXPECT_THAT(Children(call), ElementsAre(std::pair("step", 800)));
        EXPECT_EQ(call.at("labels"), json({{"stage", "turn"}, {"tenant", "acme"}}));
    }
}

TEST_F(Tasks, RefuseMisuseAndSurviveAStart)
{
    Run("misuses_tasks", {{"PMCSDK_SLOW", ""}});
    EXPECT_THAT(report().Paths(), ElementsAre("outer", "step"));
    EXPECT_EQ(report().Calls("outer"), 1);
    EXPECT_EQ(report().Calls("step"), 2);
}

} // namespace
