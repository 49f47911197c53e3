// The ways in which in-process profilers have hurt their hosts. Each test has the host do the
// dangerous thing at a high rate, and then checks that samples really landed there. Weights are in
// periods of 0.2 ms.
#include "tests/support/report.h"

#include <cmath>
#include <unistd.h>

extern "C" {
#include "src/arch/arch.h"
}

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

namespace
{

constexpr double kPeriodsPerMs = 5;

// Well below what any of these hosts earns, and above what a stray sample or two can weigh.
constexpr long kSampled = 100;

#define NEED_PLAIN_BUILD(reason) SKIP_UNLESS(!kSanitized, "a sanitizer " reason)

ON_BOTH_BACK_ENDS(Locks);

TEST_P(Locks, SamplesInsideTheLoaderTheAllocatorAndBacktrace)
{
    Run("holds_locks");
    const Stacks found = stacks();
    for (const char *place : {".*dlopen.*", "with_loader_locked",
                              LIBC_IS_MUSL ? "allocate" : ".*(malloc|free).*", ".*Backtrace.*"})
        EXPECT_GT(found.Weight(place), kSampled) << place;
    EXPECT_GT(found.ShareUnder(".*", "load_and_unload|list_objects|allocate|trace_back"), 0.95);
}

TEST_P(Locks, SamplesInsideAThrow)
{
    host_ = "tests/hosts/cxx_host";
    Run("throws");
    EXPECT_GT(stacks().Weight(".*_Unwind_RaiseException.*"), kSampled);
    EXPECT_EQ(report().Calls("attempt"), Fact("caught"));
    EXPECT_EQ(report().Calls("attempt/refuse"), 5 * Fact("caught"));
    EXPECT_EQ(report().scopes.at("attempt/refuse")["abandoned"], 0);
}

using Loader = HostTest;

TEST_F(Loader, ForksStopsAndExitsBesideACallback)
{
    NEED_PLAIN_BUILD("takes the loader's lock itself at exit");
    Run("forks_stops_and_exits_beside_a_callback");
    EXPECT_GT(Stacks(folder_ / "stopped.folded").Weight("beside_the_callback"), 20);
    EXPECT_GT(stacks().Weight("beside_the_callback"), 20);
}

TEST_F(Loader, ForksInsideACallback)
{
    Run("forks_inside_a_callback");
    EXPECT_GT(stacks().ShareUnder("beside_the_callback", "main"), 0.9);
}

TEST_F(Loader, NamesAndUnwindsALibraryInAnotherNamespace)
{
    NEED_PLAIN_BUILD("cannot be loaded twice");
    NEED_GLIBC("musl has no dlmopen()");
    Run("loads_into_a_namespace");
    EXPECT_GT(stacks().Weight("peel_apple"), 50);
    EXPECT_GT(stacks().ShareUnder("peel_apple", "main"), 0.9);
}

TEST_F(Loader, SurvivesUnloadsThatItMustReadWithoutTheKernel)
{
    Run("unloads_on_two_threads_under_a_filter");
    // The filter leaves only timers, which on a busy machine may miss such short runs altogether.
    EXPECT_GT(report().cpu["sampled"] + report().cpu["unsampled"], 390e6);
}

ON_BOTH_BACK_ENDS(Unwinding);

TEST_P(Unwinding, KeepsSamplesInWildCodeAndMarksThem)
{
    NEED_PLAIN_BUILD("cannot follow a stack pointer that is junk");
    Run("runs_wild");
    const Stacks found = stacks();
    for (const char *place :
         {"undescribed", "trusts_junk", "claims_a_huge_frame", "claims_to_be_a_signal",
          "follows_junk", "runs_on_junk", "\\[unknown\\]"})
        EXPECT_GT(found.LeafWeight(place), kSampled) << place;
    for (const char *place : {"undescribed", "claims_a_huge_frame", "follows_junk"})
        EXPECT_GT(found.ShareUnder(place, "\\[truncated\\]"), 0.7) << place;
    EXPECT_GT(found.Weight(".*longjmp.*"), 0);
    // On ARMv7, swapcontext does next to nothing but call the other two.
    EXPECT_GT(found.Weight(".*(swap|get|set)context.*"), 0);
    EXPECT_GT(report().cpu["truncated"], 50);
}

TEST_P(Unwinding, GivesWholeStacksThroughAwkwardFrames)
{
    // The service thread unwinds the odd frames. On one slow CPU it could not keep up with 5 kHz.
    Run("has_awkward_frames", {{"PMCSDK_HZ", "2000"}});
    const Stacks found = stacks();
    for (const char *place : {"in_the_vdso", "keeps_its_frame_in_a_register",
                              "saves_its_stack_pointer", "in_own_handler", "above_a_large_frame"}) {
        EXPECT_GT(found.Weight(place), kSampled) << place;
        EXPECT_GT(found.ShareUnder(place, "main"), 0.95) << place;
    }
    EXPECT_LT(found.ShareUnder("in_the_vdso", "ld(-linux|6).*"), 0.01); // which may surround it
    EXPECT_GT(found.ShareUnder("in_own_handler", "interrupted"), 0.95);
    EXPECT_GT(found.Weight("on_a_fiber"), kSampled);
    EXPECT_LT(found.ShareUnder(".*", "\\[truncated\\]"), 0.02);
}

ON_BOTH_BACK_ENDS(SmallStacks);

TEST_P(SmallStacks, SamplesThreadsAndFibersThatHaveNoRoom)
{
    NEED_PLAIN_BUILD("needs large stacks itself");
    Run("has_small_stacks");
    EXPECT_GT(stacks().Weight("small_thread"), kSampled);
    EXPECT_GT(stacks().Weight("small_fiber"), kSampled);
}

TEST_P(SmallStacks, LivesWithTheHostsOwnAlternateStack)
{
    NEED_PLAIN_BUILD("installs alternate stacks itself");
    Run("has_small_altstacks");
    EXPECT_GT(stacks().Weight("with_altstack_of"), kSampled);
    EXPECT_GT(stacks().Weight("small_fiber"), kSampled);
}

TEST_P(SmallStacks, PutsNothingBelowAHandlerOnTheHostsAlternateStack)
{
    NEED_PLAIN_BUILD("installs alternate stacks itself");
    Run("fills_its_altstack");
    EXPECT_GT(stacks().Weight("work"), kSampled);
}

TEST_P(SmallStacks, TheHandlerUsesNoMoreThanIsSetAside)
{
    NEED_PLAIN_BUILD("makes frames larger");
    Run("measures_the_handler");
    EXPECT_GT(Fact("handler_bytes"), 0);
    EXPECT_LT(Fact("handler_bytes"), ARCH_HANDLER_BYTES);
}

ON_BOTH_BACK_ENDS(SystemCalls);

TEST_P(SystemCalls, CutsNoSleepShort)
{
    Run("works_and_sleeps");
    EXPECT_EQ(outcome_.out, "");
    EXPECT_GT(stacks().Weight("works_and_sleeps"), kSampled);
}

TEST_P(SystemCalls, GoesOnWaitingAfterTheDumpSignalAndAStrayOne)
{
    Run("waits_through_our_signals", {{"PMCSDK_OUTPUT", "out.pmclog"}});
    EXPECT_EQ(outcome_.out, "");
}

TEST_P(SystemCalls, StillEndsAWaitForTheHostsOwnSignal)
{
    Run("is_woken_by_its_own_signals", {{"PMCSDK_OUTPUT", "out.pmclog"}});
}

TEST_P(SystemCalls, WakesNoThreadForAnIgnoredSignal)
{
    Run("ignores_signals");
    EXPECT_EQ(Fact("interruptions"), 0);
    EXPECT_GT(stacks().Weight("work"), kSampled);
}

TEST_P(SystemCalls, KeepsANewHandlerOutOfASample)
{
    Run("stops_ignoring_signals");
    EXPECT_GT(Fact("handled"), 0);
    EXPECT_EQ(Fact("handled_in_a_sample"), 0);
    EXPECT_GT(stacks().Weight("work"), kSampled);
}

TEST_P(SystemCalls, KeepsErrno)
{
    Run("keeps_errno");
    EXPECT_GT(stacks().Weight("spin"), kSampled);
}

TEST_P(SystemCalls, LetsALongForkFinish)
{
    Run("forks_a_large_process", {{"PMCSDK_HZ", "10000"}});
    EXPECT_GT(stacks().Weight(".*[Ff]ork"), kSampled);
}

ON_BOTH_BACK_ENDS(Fork);

// The parent works for 200 ms under its own name, and each child for 100 ms under its pid.
void ExpectSeparateProfiles(const Folder &folder, size_t children)
{
    const Stacks parent(folder / "out.folded");
    size_t workers = 0;

    EXPECT_GT(parent.Weight("in_the_parent"), 150 * kPeriodsPerMs);
    EXPECT_EQ(parent.Weight("in_the_child"), 0);
    for (const std::string &path : folder.Find("out\\.[0-9]+\\.folded")) {
        EXPECT_EQ(Stacks(path).Weight("in_the_parent"), 0);
        workers += Stacks(path).Weight("in_the_child") > kSampled;
    }
    EXPECT_EQ(workers, children);
    for (const std::string &path : folder.Find("out\\.[0-9]+\\.json"))
        EXPECT_EQ(Report(path).scopes.count("parent"), 0U);
}

TEST_P(Fork, GivesEachWorkerItsOwnProfile)
{
    Run("preforks", {{"ASAN_OPTIONS", "detect_leaks=0"}}); // it loses track of forked threads
    ExpectSeparateProfiles(folder_, kSanitized ? 1 : 2);   // which spares the child of two threads
}

// A thread that is starting holds AddressSanitizer's locks, and the child would wait for them.
TEST_P(Fork, PausesOurThreadsOnlyUnderAddressSanitizer)
{
    Run("forks_at_once");
    EXPECT_EQ(Fact("threads_at_the_fork") == 1, kSanitized);
    ExpectSeparateProfiles(folder_, 1);
}

TEST_P(Fork, FollowsADaemon)
{
    Run("daemonizes");
    ExpectSeparateProfiles(folder_, 1);
}

TEST_P(Fork, FollowsAChildThatSkipsTheHandlers)
{
    Run("forks_without_handlers");
    ExpectSeparateProfiles(folder_, 1);
}

TEST_P(Fork, IsUnharmedByVforkAndRawChildren)
{
    NEED_PLAIN_BUILD("must see every fork");
    Run("forks_behind_our_back");
    ExpectSeparateProfiles(folder_, 1);
}

TEST_P(Fork, ForksDuringDumps)
{
    NEED_PLAIN_BUILD("may be holding its allocator's lock at the fork");
    Run("forks_during_dumps");
    EXPECT_GT(Fact("dumps"), 0);
    EXPECT_EQ(Report(folder_ / "child.json").scopes.size(), 0U);
    EXPECT_GT(stacks().Weight("in_the_parent"), kSampled);
}

TEST_P(Fork, ProfilesAChildThatInheritedTheLoadersLock)
{
    NEED_PLAIN_BUILD("takes that lock itself at exit");
    Run("forks_with_the_loader_locked");
    ExpectSeparateProfiles(folder_, 1);
}

TEST_P(Fork, NamesWhatOnlyTheChildHasLoaded)
{
    Run("loads_in_the_child");
    EXPECT_GT(Stacks(folder_ / "child.folded").Weight("peel_apple"), kSampled);
}

ON_BOTH_BACK_ENDS(Exec);

TEST_P(Exec, LeavesNothingToTheNewProgram)
{
    // SIGPROF ends a program that gets it, so a leak would not pass unseen.
    Run("executes", {{"PMCSDK_SAMPLE_SIGNAL", "PROF"}});
    EXPECT_EQ(Fact("clean"), 13);
    EXPECT_GT(stacks().Weight("in_the_parent"), kSampled);
}

TEST_P(Exec, AnExecutedChildDoesNotTakeItsParentsFiles)
{
    Run("executes_a_linked_child");
    ExpectSeparateProfiles(folder_, 1);
}

ON_BOTH_BACK_ENDS(Masks);

TEST_P(Masks, SamplesThreadsThatBlockEverything)
{
    Run("masks_its_threads");
    for (const char *place : {"masked_before_start", "masked_after_start", "masked_by_attribute"})
        EXPECT_GT(stacks().Weight(place), 100 * kPeriodsPerMs) << place;
}

TEST_P(Masks, SamplesAThreadThatBlockedEverythingJustAsWeStarted)
{
    Run("masks_for_a_moment");
    EXPECT_GT(stacks().Weight("masked_during_start"), kSampled);
}

TEST_P(Masks, ShowsAThreadThatCannotBeReachedAsUnsampled)
{
    Run("masks_behind_our_back");
    const Report found = report();
    EXPECT_GT(found.Thread("unreachable")["unsampled_ns"], Fact("unreachable") * 1e6);
    EXPECT_GT(found.cpu["unsampled"], Fact("unreachable") * 0.9e6);
    EXPECT_THAT(found.warnings, Contains(HasSubstr("'unreachable'")));
}

TEST_P(Masks, HandsAWaitingHostItsOwnSignalsAndNoneOfOurs)
{
    for (const char *scenario : {"uses_sigwait", "uses_signalfd"}) {
        Run(scenario);
        EXPECT_GT(stacks().Weight("work_a_while"), kSampled) << scenario;
        EXPECT_GT(stacks().Weight("masked_by_attribute"), kSampled) << scenario;
        EXPECT_THAT(report().warnings, Contains(HasSubstr("SIGUSR2")));
    }
}

TEST_P(Masks, MovesOffASignalThatTheHostWaitsFor)
{
    Run("waits_for_sigurg");
    EXPECT_GT(stacks().Weight("masked_by_attribute"), kSampled);
}

TEST_P(Masks, KeepsASignalThoughEachWasBlockedByNameOnce)
{
    Run("blocks_ours_by_name");
    EXPECT_GT(stacks().Weight("masked_by_attribute"), kSampled);
    EXPECT_EQ(outcome_.err, "");
}

ON_BOTH_BACK_ENDS(OwnHandlers);

TEST_P(OwnHandlers, LeavesTheHostItsSignalsAndWarnsOnce)
{
    for (const char *scenario : {"handles_before_start", "handles_after_start"}) {
        Run(scenario);
        EXPECT_GT(stacks().Weight("after_the_change"), 100 * kPeriodsPerMs) << scenario;
        EXPECT_THAT(Split(outcome_.err, '\n'),
                    testing::ElementsAre(HasSubstr("uses SIGUSR2 itself")));
    }
    EXPECT_GT(stacks().ShareUnder("after_the_change", "masked_worker"), 0.3);
}

TEST_P(OwnHandlers, KeepsSamplingThroughOtherChanges)
{
    for (const char *scenario : {"handles_with_masked_threads", "resets_every_signal",
                                 "has_its_own_profiler", "handles_behind_our_back"}) {
        Run(scenario);
        EXPECT_GT(stacks().Weight("after_the_change"), 100 * kPeriodsPerMs) << scenario;
    }
}

TEST_P(OwnHandlers, WarnsWhenNoSignalIsLeft)
{
    Run("handles_all_three");
    EXPECT_EQ(stacks().Weight("after_the_change"), 0);
    EXPECT_THAT(outcome_.err, HasSubstr("PMCSDK_SAMPLE_SIGNAL"));
    EXPECT_GT(report().cpu["unsampled"], 140e6);
}

ON_BOTH_BACK_ENDS(Stopping);

TEST_P(Stopping, TakesEveryCallFromEveryThread)
{
    Run("calls_from_every_thread", {{"PMCSDK_OUTPUT", ""}});
    EXPECT_GT(stacks().Weight("calls_from_every_thread"), kSampled);
    EXPECT_GT(stacks().Weight("busy_in_scopes"), 0);
}

TEST_P(Stopping, WritesAtExitWhileThreadsRun)
{
    Run("exits_while_threads_run");
    EXPECT_GT(stacks().Weight("busy_in_scopes"), kSampled);
    EXPECT_GT(report().Calls("open all along/outer/inner"), 0);
}

TEST_P(Stopping, ExitsFromAHandlerThatInterruptedMalloc)
{
    NEED_PLAIN_BUILD("has an allocator that its own exit would wait for");
    Run("exits_from_a_handler");
    EXPECT_GT(stacks().Weight("work"), kSampled);
}

TEST_P(Stopping, SurvivesACancelledCaller)
{
    NEED_PLAIN_BUILD("loses track of a cancelled thread's stack");
    Run("cancels_a_dumping_thread");
    EXPECT_GT(stacks().Weight("work"), kSampled);
}

ON_BOTH_BACK_ENDS(Threads);

TEST_P(Threads, FindsThreadsOfEveryOrigin)
{
    NEED_PLAIN_BUILD("does not see the threads that libc makes");
    Run("has_threads_of_every_origin");
    for (const char *place : {"older_than_the_profiler", "made_by_c11", "made_by_libc"})
        EXPECT_GT(stacks().Weight(place), kSampled) << place;
    EXPECT_NEAR(report().Thread("older")["cpu_ns"] / 1e6, Fact("older"), 20);
    EXPECT_EQ(report().Calls("older"), 1);
}

TEST_P(Threads, AccountsForThreadsShorterThanAPeriod)
{
    Run("lives_on_short_threads", {{"PMCSDK_HZ", "250"}});
    const Report found = report();
    EXPECT_EQ(found.Thread("brief")["count"], 1000);
    EXPECT_EQ(found.Calls("brief"), 1000);
    EXPECT_NEAR(found.Thread("brief")["cpu_ns"] / 1e6 / Fact("short_lived"), 1, 0.1);
    // With counters there are 125 samples by chance, of which 4 standard deviations are 36%.
    EXPECT_NEAR(static_cast<double>(stacks().Weight("short_lived")) * 4 / Fact("short_lived"), 1,
                0.4);
}

TEST_P(Threads, FiveThousandLeaveTheHostHalfItsDescriptors)
{
    NEED_PLAIN_BUILD("maps too much for each thread");
    Run("has_thousands_of_threads");
    EXPECT_GE(Fact("spare_descriptors"), 512);
    EXPECT_EQ(Report(folder_ / "crowd.json").threads.size(), 5001U);
    EXPECT_EQ(report().Calls("crowd"), 5000);
    EXPECT_GT(stacks().Weight("one_of_a_crowd"), kSampled);
}

TEST_P(Threads, LetsTheProcessEndAfterMainHasLeft)
{
    NEED_PLAIN_BUILD("cannot check for leaks once main has left");
    for (const char *scenario : {"ends_main_first", "ends_main_unattached"}) {
        Run(scenario);
        EXPECT_GT(stacks().Weight("outlives_main"), kSampled) << scenario;
        unlink((folder_ / "out.folded").c_str());
    }
}

ON_BOTH_BACK_ENDS(OwnThread);

TEST_P(OwnThread, TakesNoSignalOfTheHosts)
{
    Run("leaves_a_signal_pending");
    EXPECT_GT(stacks().Weight("work"), kSampled);
}

TEST_P(OwnThread, DoesNotInheritARealTimePriority)
{
    Run("runs_in_real_time");
    SKIP_UNLESS(Fact("allowed") != 0, "real-time scheduling is forbidden here");
    EXPECT_EQ(Fact("real_time_threads"), 0);
}

TEST_P(OwnThread, IsGoneAfterStopAndDuringUnshare)
{
    SKIP_UNLESS(unshare(0) == 0, "unshare() is forbidden here");
    Run("must_be_alone", {{"PMCSDK_OUTPUT", ""}});
    EXPECT_GT(stacks().Weight("outlives_main"), kSampled);
}

ON_BOTH_BACK_ENDS(Surroundings);

// The host measured how long it worked in afterwards(), and at least `share` of that was sampled.
#define EXPECT_SAMPLED_AFTERWARDS(share)                                                           \
    EXPECT_GT(static_cast<double>(stacks().Weight("afterwards")),                                  \
              (share)*Fact("afterwards") * kPeriodsPerMs)

TEST_P(Surroundings, NeverTouchesADescriptorThatWasReused)
{
    Run("closes_and_reuses", {{"PMCSDK_OUTPUT", "-,out.folded"}});
    EXPECT_SAMPLED_AFTERWARDS(0.4); // a closed counter is missed for 16 ticks
}

TEST_P(Surroundings, WritesNoDumpIntoTheHostsFiles)
{
    Run("closes_during_dumps");
    EXPECT_GT(stacks().Total(), kSampled);
}

TEST_P(Surroundings, UsesTimersNearTheDescriptorLimit)
{
    Run("is_near_its_limit");
    EXPECT_SAMPLED_AFTERWARDS(0.8);
    EXPECT_EQ(outcome_.err.find("short of descriptors") != std::string::npos, OnPerf());
}

TEST_P(Surroundings, KeepsWorkingThroughChanges)
{
    for (const char *scenario :
         {"leaves_home", "may_lock_no_memory", "has_a_broken_stderr", "switches_counters_off"}) {
        SCOPED_TRACE(scenario);
        Run(scenario);
        EXPECT_SAMPLED_AFTERWARDS(0.4);
    }
}

TEST_P(Surroundings, KeepsWorkingAsAnotherUser)
{
    NEED_ROOT();
    for (const char *scenario : {"drops_its_uid", "keeps_its_capabilities"}) {
        SCOPED_TRACE(scenario);
        Run(scenario, {{"ASAN_OPTIONS", "detect_leaks=0"}}); // that needs ptrace
        EXPECT_SAMPLED_AFTERWARDS(0.6);
    }
}

TEST_P(Surroundings, AChangeOfIdsDoesNotDeadlockWithAThreadOfOursThatStarts)
{
    Run("sets_its_ids_while_our_threads_start");
    EXPECT_TRUE(Exists(folder_ / "meanwhile.folded"));
}

TEST_P(Surroundings, KeepsWorkingInAChroot)
{
    NEED_ROOT();
    Run("loses_proc");
    const Stacks found(folder_ / "jail/out.folded");
    EXPECT_GT(found.LeafWeight("host\\+0x[0-9a-f]+"), kSampled);
}

TEST_P(Surroundings, AFailedDumpIsLoggedAndLosesNothing)
{
    Run("fills_the_disk");
    EXPECT_THAT(outcome_.err, HasSubstr("cannot write"));
    EXPECT_THAT(folder_.Find("full.json|\\.pmcsdk.*"), IsEmpty());
    EXPECT_SAMPLED_AFTERWARDS(0.6);
}

TEST_P(Surroundings, SurvivesAFilterThatComesAfterTheStart)
{
    Run("kills_for_perf_after_start");
    EXPECT_SAMPLED_AFTERWARDS(0.6);
    EXPECT_LT(stacks().ShareUnder("afterwards", "\\[truncated\\]"), 0.05);
}

TEST_P(Surroundings, SaysSoWhenItMayHaveNoTimer)
{
    Run("may_queue_no_signal");
    EXPECT_THAT(Split(outcome_.err, '\n'), testing::ElementsAre(HasSubstr("ulimit -i")));
    EXPECT_EQ(stacks().Weight("afterwards") > kSampled, OnPerf());
    EXPECT_GT(report().cpu["sampled"] + report().cpu["unsampled"], Fact("afterwards") * 1e6);
}

using SharedLimits = HostTest;

TEST_F(SharedLimits, LeavesTheHostItsPendingSignalsAndGivesTheTimersToBusyThreads)
{
    NEED_ROOT();
    Run("has_few_pending_signals", {{"ASAN_OPTIONS", "detect_leaks=0"}});
    EXPECT_GE(Fact("share_left"), 0.75);
    EXPECT_GT(stacks().Weight("call_the_kernel"), 20);
}

TEST_F(SharedLimits, GivesIdleThreadsFewDescriptors)
{
    Run("has_many_idle_threads");
    EXPECT_LE(Fact("counters"), 256 / 16);
}

TEST_F(SharedLimits, MapsLittleAtTheStart)
{
    NEED_PLAIN_BUILD("maps much itself");
    Run("measures_what_is_mapped", {{"PMCSDK_HZ", ""}});
    EXPECT_LT(Fact("growth_kib"), 8 * 1024); // with libunwind
}

class Namespaces : public HostTest
{
protected:
    void SetUp() override
    {
        NEED_PLAIN_BUILD("has threads of its own");
        Run("may_have_namespaces");
        SKIP_UNLESS(Fact("allowed") != 0, "this user may not make namespaces");
    }
};

TEST_F(Namespaces, ProfilesASupervisorThatCanStartNoMoreThreads)
{
    for (const char *scenario :
         {"unshares_its_pid_namespace", "unshares_its_user_and_pid_namespaces"}) {
        SCOPED_TRACE(scenario);
        Run(scenario);
        for (const char *file : {"asked.folded", "out.folded"}) {
            EXPECT_GT(Stacks(folder_ / file).Weight("before_the_change"), 20) << file;
            EXPECT_GT(Stacks(folder_ / file).Weight("after_the_change"), 20) << file;
            unlink((folder_ / file).c_str());
        }
        EXPECT_EQ(outcome_.err, "");
    }
}

TEST_F(Namespaces, FindsEarlierThreadsInTheProcOfAnother)
{
    Run("sees_the_proc_of_another_namespace");
    EXPECT_GT(stacks().ShareUnder("after_the_change", "began_earlier"), 0.9);
    EXPECT_GT(Report(folder_ / "live.json").Thread("earlier")["cpu_ns"], 45e6);
}

// gVisor raises a timer's signal at any moment, and has no MADV_WIPEONFORK.
class GVisor : public HostTest
{
protected:
    void SetUp() override
    {
        NEED_NATIVE_BUILD();
        NEED_PLAIN_BUILD("needs more of a kernel");
        NEED_ROOT();
        SKIP_UNLESS(RunIn(folder_, {"sh", "-c", "command -v runsc"}).status == 0,
                    "runsc is not installed");
        SKIP_UNLESS(RunIn(folder_, Sandboxed({"/bin/true"})).status == 0, "runsc cannot run here");
    }

    Command Sandboxed(const Command &command) const
    {
        Command whole = {"runsc",
                         "--network=none",
                         "--ignore-cgroups",
                         "--root=" + folder_ / "runsc",
                         "do",
                         "--force-overlay=false",
                         "--cwd=" + folder_.path()};

        whole.insert(whole.end(), command.begin(), command.end());
        return whole;
    }

    void RunSandboxed(const std::string &scenario, const Environment &settings = {})
    {
        outcome_ = MustRun(folder_, Sandboxed({Built(host_), scenario}), With(settings));
    }
};

TEST_F(GVisor, CutsNoSleepShort)
{
    RunSandboxed("works_and_sleeps");
    EXPECT_EQ(outcome_.out, "");
    EXPECT_GT(stacks().Weight("works_and_sleeps"), 100);
}

TEST_F(GVisor, CountsInScopesAndFollowsAFork)
{
    RunSandboxed("forks_at_once", {{"PMCSDK_SCOPE_COUNTERS", "cpu"}, {"PMCSDK_HZ", "5000"}});
    ExpectSeparateProfiles(folder_, 1);
    EXPECT_GT(report().scopes.at("parent")["counters.cpu"], 0);
}

using Refusals = HostTest;

TEST_F(Refusals, FallsBackToTimersAndSaysWhyOnce)
{
    for (const char *scenario : {"refuses_perf", "kills_for_perf"}) {
        SCOPED_TRACE(scenario);
        Run(scenario, {{"PMCSDK_HZ", "5000"}, {"PMCSDK_BACKEND", "auto"}});
        EXPECT_EQ(report().cpu.Text("source"), "timer");
        EXPECT_SAMPLED_AFTERWARDS(0.9);
        EXPECT_THAT(Split(outcome_.err, '\n'),
                    Contains(HasSubstr("pmcsdk: using CPU timers")).Times(1));
        EXPECT_THAT(outcome_.err, HasSubstr("seccomp"));
    }
}

// A counter's real-time signal that cannot be queued would arrive as SIGIO, and end the host.
TEST_F(Refusals, UsesNoCounterOnARealTimeSignal)
{
    Run("may_queue_no_signal", {{"PMCSDK_SAMPLE_SIGNAL", "RTMIN+4"}, {"PMCSDK_BACKEND", "auto"}});
    EXPECT_THAT(outcome_.err, HasSubstr("real-time signal"));
}

TEST_F(Refusals, InsistingOnPerfUnderAKillingFilterFailsTheStart)
{
    Run("kills_and_insists", {{"PMCSDK_BACKEND", "perf"}});
    EXPECT_THAT(outcome_.out, HasSubstr("seccomp filter forbids perf_event_open"));
}

TEST_F(Refusals, InsistingOnPerfUnderAHarmlessFilterWorks)
{
    NEED_PERF();
    Run("has_a_harmless_filter", {{"PMCSDK_BACKEND", "perf"}});
    EXPECT_EQ(report().cpu.Text("source"), "perf");
}

ON_BOTH_BACK_ENDS(Overload);

TEST_P(Overload, KeepsUpWithDeepStacksAtTheHighestRate)
{
    Run("deep_stacks", {{"PMCSDK_HZ", "10000"}});
    const Report found = report();
    EXPECT_GT(found.cpu["truncated"], 20);
    EXPECT_NEAR((found.cpu["sampled"] + found.cpu["unsampled"]) / 450e6, 1.05, 0.1);
}

TEST_P(Overload, FoldsEndlessStacksAndKeepsTheirTotals)
{
    Run("has_endless_stacks", {{"PMCSDK_MEMORY", "128K"}});
    const Report found = report();
    EXPECT_GT(stacks().Weight("\\[other\\]"), kSampled);
    // A counter's periods vary, and each line is rounded: six deviations of that.
    EXPECT_NEAR(static_cast<double>(stacks().Total()), found.cpu["sampled"] / 1e6 * kPeriodsPerMs,
                1 + 6 * std::sqrt(static_cast<double>(stacks().rows().size()) / 12));
    EXPECT_GT(found.scopes.at("wandering")["sampled_ns"], 0.7e6 * Fact("cpu_ms"));
    EXPECT_THAT(found.warnings, Contains(HasSubstr("PMCSDK_MEMORY")));
    EXPECT_TRUE(kSanitized || Fact("growth_kib") < 1024) << Fact("growth_kib");
}

TEST_P(Overload, FoldsEndlessScopesAndKeepsTheirTotals)
{
    Run("has_endless_scopes", {{"PMCSDK_MEMORY", "2M"}});
    double calls = 0;
    for (const auto &[path, scope] : report().scopes)
        calls += path.rfind("inventing/", 0) == 0 ? scope["calls"] : 0;
    EXPECT_EQ(calls, 80000);
    EXPECT_GT(report().Calls("inventing/[other]"), 70000);
    EXPECT_TRUE(kSanitized || Fact("growth_kib") < 2048 + 3072) << Fact("growth_kib");
}

TEST_P(Overload, FoldsEndlessThreadNames)
{
    Run("has_endless_thread_names", {{"PMCSDK_MEMORY", "512K"}});
    double threads = 0;
    for (const Record &thread : report().threads)
        threads += thread["count"];
    EXPECT_EQ(threads, 3001);
    EXPECT_GT(report().Thread("[other]")["count"], 1900);
}

ON_BOTH_BACK_ENDS(Symbols);

TEST_P(Symbols, LeavesUnwindAndBacktraceWithTheirOwners)
{
    NEED_GLIBC("Debian has no shared C++ runtime for musl");
    host_ = "tests/hosts/cxx_host";
    Run("keeps_its_own_unwinder");
    EXPECT_EQ(report().Calls("cancelled"), 1);
}

TEST_P(Symbols, NeverGivesAPluginItsSuccessorsName)
{
    NEED_GLIBC("musl never unloads a library");
    Run("swaps_plugins");
    const Stacks found = stacks();
    EXPECT_GT(Fact("same_address"), 0);
    EXPECT_GT(found.ShareUnder("wants_apple", "peel_apple"), 0.6);
    EXPECT_GT(found.ShareUnder("wants_melon", "peel_melon"), 0.6);
    EXPECT_EQ(found.ShareUnder("wants_apple", "peel_melon"), 0);
    EXPECT_EQ(found.ShareUnder("wants_melon", "peel_apple"), 0);
}

} // namespace
