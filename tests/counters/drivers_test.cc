// What is asked of PMUs that this machine lacks. The linker sends every open to a model of the
// driver's checks, and a software event stands in for what that accepts.
#include "tests/counters/support.h"
#include "tests/support/report.h"

#include <pmcsdk/pmcsdk.h>

extern "C" {
#include "src/kern_iface/perf_sampler.h"

decltype(pmcsdk_sampler_next) __real_pmcsdk_sampler_next, __wrap_pmcsdk_sampler_next;
decltype(pmcsdk_perf_open) __real_pmcsdk_perf_open, __wrap_pmcsdk_perf_open;
}

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

namespace
{

constexpr uint32_t kIbsOp = 11, kMsr = 12;
constexpr uint64_t kSlots = 0x400, kUnknownCode = 0xbad;

// Gives 0 or -errno. A leader is its own.
using Driver = std::function<int(const perf_event_attr &attr, const perf_event_attr &leader)>;

struct Kernel {
    Driver driver;
    bool may_count_kernel = true;
    std::map<int, perf_event_attr> opened; // by descriptor
} kernel;

bool Excludes(const perf_event_attr &attr)
{
    return attr.exclude_user || attr.exclude_kernel || attr.exclude_hv || attr.exclude_guest;
}

// The rules are those of arch/x86/events/amd/ibs.c, which has the filter from Linux 6.14.
Driver Amd(bool has_filter)
{
    return [=](const perf_event_attr &attr, const perf_event_attr &) {
        if (attr.type != kIbsOp && attr.precise_ip == 0)
            return 0;
        if (attr.precise_ip > 2 || attr.config != 0)
            return attr.precise_ip > 2 ? -EOPNOTSUPP : -ENOENT;
        const bool filters = has_filter && (attr.config2 & 1) != 0 && !attr.exclude_guest;
        return Excludes(attr) && !filters ? -EINVAL : 0;
    };
}

// Those of intel_pmu_hw_config() in arch/x86/events/intel/core.c.
int Intel(const perf_event_attr &attr, const perf_event_attr &leader)
{
    const bool is_metric = attr.config >= 0x8000 && (attr.config & 0xff) == 0;

    if (attr.type == kMsr)
        return Excludes(attr) || attr.config != 0 ? -EINVAL : 0;
    return attr.config == kUnknownCode ||
                   (is_metric && (attr.sample_period != 0 || leader.config != kSlots))
               ? -EINVAL
               : 0;
}

class Drivers : public testing::Test
{
protected:
    void SetUp() override
    {
        NEED_PERF();
        kernel = {};
    }

    void BeAmd(bool has_filter)
    {
        kernel.driver = Amd(has_filter);
        sysfs_.Add("ibs_op", {{"type", std::to_string(kIbsOp)}, {"format/cnt_ctl", "config:19"}});
        if (has_filter)
            sysfs_.Add("ibs_op", {{"format/swfilt", "config2:0"}});
    }

    void BeIntel()
    {
        kernel.driver = Intel;
        sysfs_.Add("cpu", {{"events/slots", "event=0x00,umask=0x4"},
                           {"events/topdown-retiring", "event=0x00,umask=0x80"},
                           {"events/topdown-be-bound", "event=0x00,umask=0x83"}});
        sysfs_.Add("msr", {{"type", std::to_string(kMsr)},
                           {"format/event", "config:0-63"},
                           {"events/tsc", "event=0x00"}});
    }

    // These return the message, or "" if the events work.
    std::string Sample(const std::string &events)
    {
        error why{};

        list_ = Parse(events);
        return pmcsdk_events_check_sampling(list_.get(), 99, &why) != 0 ? why.text : "";
    }

    std::string Count(const std::string &events)
    {
        error why{};

        list_ = Parse(events);
        return pmcsdk_events_check_counting(list_.get(), &why) != 0 ? why.text : "";
    }

    const event &first() const { return list_->events[0]; }
    perf_event_attr attr() const { return first().code.attrs[0]; }

    FakeSysfs sysfs_{FakeSysfs::kIntel};
    std::unique_ptr<event_list> list_;
};

TEST_F(Drivers, OldIbsGivesUpPrecisionAndNeverUserMode)
{
    BeAmd(false);
    for (const bool is_privileged : {true, false}) {
        kernel.may_count_kernel = is_privileged;
        EXPECT_EQ(Sample("cycles:P"), "");
        EXPECT_TRUE(attr().exclude_kernel && attr().precise_ip == 0);
        EXPECT_THAT(Sample("cycles:pp"), AllOf(HasSubstr("'precise'"), HasSubstr("':uk'")));
        EXPECT_THAT(Sample("cycles/addr/"), AllOf(HasSubstr("only IBS"), HasSubstr("':uk'")));
    }
}

TEST_F(Drivers, OldIbsIsPreciseIfTheKernelIsAskedForToo)
{
    BeAmd(false);
    for (const char *events : {"cycles:ukP", "cycles/addr/:uk"}) {
        EXPECT_EQ(Sample(events), "");
        EXPECT_TRUE(!attr().exclude_kernel && attr().precise_ip == 2) << events;
    }
}

TEST_F(Drivers, NewIbsStaysInUserModeByItsFilter)
{
    BeAmd(true);
    for (const std::string events : {"cycles:P", "cycles/addr/", "ibs_op//", "ibs_op//u"}) {
        EXPECT_EQ(Sample(events), "");
        EXPECT_TRUE(attr().exclude_kernel && attr().config2 == 1) << events;
        EXPECT_EQ(attr().precise_ip, events[0] == 'c' ? 2U : 0U);
        EXPECT_STREQ(first().note, "");
    }
    EXPECT_THAT(Sample("instructions/addr/"), HasSubstr("only IBS"));
}

TEST_F(Drivers, APmuWithOneEventNeedsNoTerms)
{
    BeAmd(false);
    EXPECT_EQ(Sample("ibs_op//"), "");
    EXPECT_STREQ(first().name, "ibs_op//");
    EXPECT_EQ(attr().type, kIbsOp);
    EXPECT_THAT(first().note, HasSubstr("cannot leave the kernel out"));
    EXPECT_THAT(ParseFailure("cpu//"), HasSubstr("no event"));
}

TEST_F(Drivers, SlotsLeadsItsMetricsWhereverItIsNamed)
{
    BeIntel();
    for (const char *events :
         {"{slots,topdown-retiring,topdown-be-bound}", "{cycles,topdown-retiring,slots}:u",
          "{cpu/slots/,cpu/event=0,umask=0x83/}"})
        EXPECT_EQ(Count(events), "");
}

TEST_F(Drivers, AMetricIsNeitherCountedAloneNorSampled)
{
    BeIntel();
    EXPECT_THAT(Count("slots,topdown-retiring"), HasSubstr("'{slots,topdown-retiring}'"));
    EXPECT_THAT(Sample("{slots,topdown-retiring}"), HasSubstr("count it instead"));
}

TEST_F(Drivers, AWrongCodeIsNotBlamedOnPermissions)
{
    BeIntel();
    for (const bool is_privileged : {true, false}) {
        kernel.may_count_kernel = is_privileged;
        for (const char *events : {"rbad", "msr/event=0xbad/"})
            for (const std::string &message : {Count(events), Sample(events)})
                EXPECT_THAT(message,
                            AllOf(HasSubstr("rejects that code"), Not(HasSubstr("paranoid"))));
    }
}

TEST_F(Drivers, PermissionsAreBlamedWhereThePmuMustCountTheKernel)
{
    BeIntel();
    EXPECT_THAT(Count("msr/tsc/"), IsEmpty());
    kernel.may_count_kernel = false;
    EXPECT_THAT(Count("msr/tsc/"), HasSubstr("perf_event_paranoid=1"));

    // As on a Cortex-A9.
    kernel.driver = [](const auto &asked, const auto &) {
        return Excludes(asked) ? -EOPNOTSUPP : 0;
    };
    EXPECT_THAT(Count("instructions"), HasSubstr("perf_event_paranoid=1"));
}

TEST_F(Drivers, BranchTypesAreThoseOfPerf)
{
    BeIntel();
    for (const auto &[type, flag] : {std::pair("any", 1 << 3),
                                     {"any_call", 1 << 4},
                                     {"ANY_RET", 1 << 5},
                                     {"ind_call", 1 << 6},
                                     {"cond", 1 << 10},
                                     {"ind_jmp", 1 << 12},
                                     {"call", 1 << 13}}) {
        EXPECT_EQ(Sample("cycles/branch_type=" + std::string(type) + "/,cpu"), "");
        EXPECT_EQ(attr().branch_sample_type, flag) << type;
        EXPECT_EQ(attr().sample_type, PERF_SAMPLE_BRANCH_STACK);
        EXPECT_STREQ(list_->events[3].name, "cpu");
    }
    EXPECT_THAT(ParseFailure("cycles/branch_type=all/"), HasSubstr("use any,"));
    EXPECT_THAT(Sample("cycles/branch_type=any/,cpu,wall"), HasSubstr("counts as two more"));
    EXPECT_THAT(Sample("page-faults/branch_type=any/"), HasSubstr("only a CPU's own"));
    EXPECT_THAT(Count("cycles/branch_type=any/"), HasSubstr("sample it"));
    kernel.driver = [](const auto &asked, const auto &) {
        return asked.branch_sample_type != 0 ? -EOPNOTSUPP : 0;
    };
    EXPECT_THAT(Sample("cycles/branch_type=any/"), HasSubstr("gives no branch stack"));
}

extern "C" void loops()
{
    __asm__("nop");
}
extern "C" void guesses_wrong() {}

TEST_F(Drivers, BranchStacksBecomeTwoEventsOfTheReport)
{
    const Folder folder;
    FreshPages pages(50);

    BeIntel();
    setenv("PMCSDK_EVENTS", "cycles/branch_type=any,period=100000/", 1);
    ASSERT_EQ(pmcsdk_start(nullptr), 0) << pmcsdk_last_error();
    pages.Touch(50);
    EXPECT_EQ(pmcsdk_dump((folder / "out.json" + "," + folder / "out.txt").c_str()), 0);
    pmcsdk_stop();
    unsetenv("PMCSDK_EVENTS");
    std::map<std::string, double> counts;

    for (const Record &row : Report(folder / "out.json").functions)
        if (row.Text("event").find("-branches") != std::string::npos)
            counts[row.Text("event") + " " + row.Text("name")] = row["self"];
    const double wrong = counts["mispredicted-branches guesses_wrong"];

    EXPECT_GE(wrong, 50);
    EXPECT_EQ(counts, (decltype(counts){{"mispredicted-branches guesses_wrong", wrong},
                                        {"taken-branches guesses_wrong", 2 * wrong},
                                        {"taken-branches loops", 3 * wrong}}))
        << ReadFile(folder / "out.txt");
}

} // namespace

// Every sample has the same five branches.
bool __wrap_pmcsdk_sampler_next(sampler *from, sampler_record *record, uint64_t *frames,
                                unsigned capacity)
{
    if (!__real_pmcsdk_sampler_next(from, record, frames, capacity))
        return false;
    for (record->branch_count = 0; record->branch_count < 5; record->branch_count++)
        record->branches[record->branch_count] =
            reinterpret_cast<uintptr_t>(record->branch_count % 2 == 0 ? loops : guesses_wrong);
    record->mispredicted = 1 << 3;
    return true;
}

int __wrap_pmcsdk_perf_open(perf_handle *handle, const perf_event_attr *attr, pid_t tid, int cpu,
                            int leader_fd, int signo)
{
    perf_event_attr stand_in = *attr;

    if (attr->type != PERF_TYPE_SOFTWARE) {
        const int verdict =
            !attr->exclude_kernel && !kernel.may_count_kernel
                ? -EACCES
                : kernel.driver(*attr, leader_fd < 0 ? *attr : kernel.opened.at(leader_fd));
        if (verdict != 0)
            return verdict;
        stand_in.type = PERF_TYPE_SOFTWARE;
        stand_in.config = attr->branch_sample_type != 0 ? PERF_COUNT_SW_PAGE_FAULTS
                                                        : PERF_COUNT_SW_ALIGNMENT_FAULTS;
        stand_in.sample_type &= ~uint64_t{PERF_SAMPLE_BRANCH_STACK};
        stand_in.precise_ip = 0;
        stand_in.sample_period = attr->branch_sample_type != 0 ? 1 : attr->sample_period;
        stand_in.exclude_kernel = 1;
    }
    const int result = __real_pmcsdk_perf_open(handle, &stand_in, tid, cpu, leader_fd, signo);
    if (result == 0)
        kernel.opened[handle->fd] = *attr;
    return result;
}
