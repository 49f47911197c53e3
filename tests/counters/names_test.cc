// From the text of events to their encodings, on machines that a fake sysfs describes.
#include "tests/counters/support.h"

#include <linux/hw_breakpoint.h>

extern "C" {
#include "src/arch/ppc7450/events.h"
#include "src/events/libpfm.h"
#include "tests/counters/fuzz_events.h"
}

using testing::ElementsAre;
using testing::HasSubstr;

namespace
{

std::string Encoding(const event &parsed)
{
    char text[256];

    pmcsdk_event_encoding(&parsed, text, sizeof text);
    return text;
}

std::string Encoding(const std::string &text)
{
    return Encoding(ParseOne(text));
}

std::vector<std::string> Names(const std::string &text)
{
    const auto list = Parse(text);
    std::vector<std::string> names;

    for (unsigned i = 0; i < list->count; i++)
        names.emplace_back(list->events[i].name);
    return names;
}

// libpfm4 reads this once, so it is set before any test.
const int kEncodesForOtherCpus = setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);

bool LibpfmHas(const std::string &name)
{
    error why{};

    EXPECT_EQ(kEncodesForOtherCpus, 0);
    EXPECT_EQ(pmcsdk_pfm_load(&why), 0) << why.text;
    for (pfm_table table{}; pmcsdk_pfm_next_table(&table);)
        if (name == table.name)
            return true;
    return false;
}

TEST(Names, CommonOnesLeaveLibpfmUnloaded)
{
    testing::GTEST_FLAG(death_test_style) = "threadsafe"; // a fresh process
    const auto parse = [] {
        Parse("cpu,cycles:u,LLC-loads,cs,r1a8,mem:0x1000");
        _exit(ReadFile("/proc/self/maps").find("libpfm") != std::string::npos);
    };
    EXPECT_EXIT(parse(), testing::ExitedWithCode(0), "");
}

TEST(Names, HaveTheirKindsAndUnits)
{
    const auto list = Parse("cpu,task-clock,cs,cs:k,faults");

    EXPECT_EQ(list->events[0].kind, EVENT_CPU);
    EXPECT_STREQ(list->events[0].unit, "ns");
    EXPECT_EQ(list->events[1].kind, EVENT_PERF);
    EXPECT_STREQ(list->events[1].unit, "ns");
    EXPECT_EQ(list->events[2].kind, EVENT_RUSAGE);
    EXPECT_EQ(list->events[3].kind, EVENT_PERF);
    EXPECT_STREQ(list->events[4].unit, "");
    EXPECT_STREQ(list->events[4].generic, "page-faults");
}

TEST(Names, CountUserModeUnlessThatWouldBeAFalseZero)
{
    EXPECT_EQ(Encoding("page-faults"), "type=1 config=0x2");
    EXPECT_EQ(Encoding("page-faults:uk"), "type=1 config=0x2 user+kernel");
    EXPECT_EQ(Encoding("page-faults:k"), "type=1 config=0x2 kernel");
    EXPECT_EQ(Encoding("cpu-migrations"), "type=1 config=0x4 user+kernel");
    EXPECT_EQ(Encoding("context-switches:u"), "getrusage");
}

TEST(Names, OfHwpmcAreAliases)
{
    for (const auto &[alias, name] : Environment{{"unhalted-cycles", "cycles"},
                                                 {"branches", "branch-instructions"},
                                                 {"branch-mispredicts", "branch-misses"},
                                                 {"dc-misses", "L1-dcache-load-misses"},
                                                 {"ic-misses", "L1-icache-load-misses"}})
        EXPECT_EQ(Encoding(alias), Encoding(name));
    const event interrupts = ParseOne("interrupts");
    EXPECT_TRUE(interrupts.code.pmus == 1 || interrupts.refusal == -ENODEV);
}

TEST(Names, AreTakenAsPeopleTypeThem)
{
    const std::vector<std::pair<std::string, std::vector<std::string>>> variants = {
        {" cycles , instructions ,", {"cycles", "instructions"}},
        {"CPU,Page-Faults,l1-DCACHE-loads", {"cpu", "page-faults", "L1-dcache-loads"}},
        {"cycles ?,\n\tcs", {"cycles", "cs"}},
        {"{ cycles , instructions }:u ?", {"cycles:u", "instructions:u"}},
        {"faults/ Period = 0x10 , ADDR /", {"faults"}},
        {"faults/period=5/u,faults:u/period=5/,faults/period=5/:u,faults:u:k",
         {"faults:u", "faults:u", "faults:u", "faults:uk"}},
        {"MEM:0X1000/8:W,mem:4096/8,mem:0x1000/name=x/,mem:0x1000/2:rw:u/name='a b'/",
         {"mem:0X1000/8:W", "mem:4096/8", "x", "a b"}},
        {"faults/name=\x1b[2J\xff/", {"\\x1b[2J\\xff"}},
    };

    for (const auto &[text, names] : variants)
        EXPECT_EQ(Names(text), names) << text;
}

TEST(Names, KeepOurTermsAndTheirGroups)
{
    const auto list = Parse("faults/period=7,addr,code=1000-0x2000,data=0x10-20/?,"
                            "{cs,faults/freq=50/?},{cs,faults}?");

    EXPECT_EQ(list->events[0].period, 7U);
    EXPECT_TRUE(list->events[0].keeps_address && list->events[0].optional);
    EXPECT_TRUE(range_admits(list->events[0].code_range, 0x1000));
    EXPECT_FALSE(range_admits(list->events[0].code_range, 0x2000));
    EXPECT_FALSE(range_admits(list->events[0].data_range, 0xf));
    EXPECT_TRUE(range_admits(list->events[1].data_range, 0xf));
    EXPECT_EQ(list->events[2].hz, 50U);
    EXPECT_EQ(events_in_group(list.get(), 0), 1U);
    EXPECT_EQ(events_in_group(list.get(), 1), 2U);
    EXPECT_FALSE(list->events[1].optional);
    EXPECT_TRUE(list->events[3].optional && list->events[4].optional);
}

TEST(Names, ThatAreWrongGetTheCause)
{
    const FakeSysfs sysfs(FakeSysfs::kIntel);
    std::string too_many;

    for (int i = 0; i <= MAX_EVENTS; i++)
        too_many += "cs,";
    for (const auto &[text, message] : Environment{
             {" , ", "no event is named"},
             {"cylces", "bad event 'cylces': there is no such event; did you mean 'cycles'"},
             {"page_faults", "did you mean 'page-faults'"},
             {"instr", "'instructions'"},
             {"mem-lods", "did you mean 'mem-loads'"},
             {"cpuu/event=1/", "did you mean 'cpu'"},
             {"cpu/evnt=1/", "did you mean 'event'"},
             {"ppc7450::DTLB_MISES", "did you mean 'DTLB_MISSES'"},
             {"ppc7540::CYCLE", "did you mean 'ppc7450'"},
             {"cycles instructions", "separate events by commas"},
             {"cycles:U", "':U' is no modifier"},
             {"cycles:x?", "':x' is no modifier"},
             {"cycles:pppp", "the most precise is ':ppp'"},
             {"cycles/period=5", "lack their closing '/'"},
             {"cycles/period=0/", "above 0, not '0'"},
             {"cycles/period=99999999999999999999/", "needs a whole number"},
             {"cycles/period=1,freq=1/", "both a period and a freq"},
             {"cycles/edge/", "it cannot take 'edge'"},
             {"faults/data=20-10/", "ends after it starts"},
             {"cpu:u", "takes no modifier"},
             {"cpu/freq=99/", "names a PMU but no event"},
             {"cpu/event=0x100/", "event=0x100 is too large; the most is 0xff"},
             {"r12345678123456781", "no such event"},
             {"iTLB-stores", "no such event"},
             {"mem:", "needs an address"},
             {"mem:0x10/3", "1, 2, 4 or 8 bytes, not 3"},
             {"mem:0x10:wx", "on code or on data"},
             {"{cs,faults", "lacks its '}'"},
             {"{cs,{faults}}", "lacks its '}'"},
             {"cs}", "'}' follows"},
             {"{}", "a group has 1 to 8 events"},
             {"{cs}{cs}", "a comma or the end must follow"},
             {":u", "name is missing before ':u'"},
             {std::string(200, 'x'), "is too long"},
             {too_many, "more than 32 events"},
         })
        EXPECT_THAT(ParseFailure(text), HasSubstr(message)) << text;
}

TEST(Names, OfOtherMachinesAreKeptForTheCheckToRefuse)
{
    const FakeSysfs sysfs(FakeSysfs::kVirtual);
    const auto list = Parse("cpu/event=0x3c/,ppc7450::CYCLE,cpu_atom/event=1/?,cylces?");
    error why{};

    EXPECT_THAT(list->events[1].note, HasSubstr("PowerPC 7450, which this machine is not"));
    EXPECT_EQ(list->events[2].refusal, -ENOENT);
    EXPECT_THAT(list->events[3].note, HasSubstr("did you mean 'cycles'"));
    EXPECT_EQ(pmcsdk_events_check_counting(list.get(), &why), -ENODEV);
    EXPECT_THAT(why.text,
                HasSubstr("cannot count 'cpu/event=0x3c/': this machine has no hardware"));
}

TEST(Names, OfAVariableMakeABreakpoint)
{
    static long variable;
    event watch{};
    error why{};

    ASSERT_EQ(pmcsdk_event_watch(&variable, sizeof variable, false, &watch, &why), 0);
    EXPECT_EQ(watch.code.attrs[0].bp_addr, reinterpret_cast<uintptr_t>(&variable));
    EXPECT_EQ(watch.code.attrs[0].bp_len, sizeof variable);
    EXPECT_EQ(watch.code.attrs[0].bp_type, HW_BREAKPOINT_W);
    EXPECT_EQ(pmcsdk_event_watch(&variable, 24, false, &watch, &why), -EINVAL);
}

TEST(Sysfs, GivesFieldsAndNamedEvents)
{
    FakeSysfs sysfs(FakeSysfs::kIntel);

    sysfs.Add("split", {{"type", "30"},
                        {"format/event", "config:0-7,32-35"},
                        {"format/core", "config2:4-7"},
                        {"events/open", "event=1,core=?"}});
    EXPECT_EQ(Encoding("cpu/event=0xa8,umask=1,edge,inv,cmask=2/"), "type=4 config=0x28401a8");
    EXPECT_EQ(Encoding("r1a8/edge/"), "type=4 config=0x401a8");
    EXPECT_EQ(Encoding("mem-loads"), "type=4 config=0x1cd config1=0x3");
    EXPECT_EQ(Encoding("cpu/ldlat=48,mem-loads/"), "type=4 config=0x1cd config1=0x30");
    EXPECT_EQ(Encoding("split/event=0x1c2/"), "type=30 config=0x1000000c2");
    EXPECT_EQ(Encoding("split/open,core=3/"), "type=30 config=0x1 config2=0x30");
    EXPECT_THAT(ParseFailure("split/open/"), HasSubstr("needs a value for the term 'core'"));
    EXPECT_THAT(ParseOne("power/energy-pkg/").note, HasSubstr("cannot follow a thread"));
}

TEST(Sysfs, IntelsHybridCoresEachGetAnEvent)
{
    const FakeSysfs sysfs(FakeSysfs::kIntelHybrid);

    EXPECT_EQ(Encoding("instructions"), "type=0 config=0x400000001 + type=0 config=0xa00000001");
    EXPECT_EQ(Encoding("LLC-loads"), "type=3 config=0x400000002 + type=3 config=0xa00000002");
    EXPECT_EQ(Encoding("r1a8"), "type=4 config=0x1a8 + type=10 config=0x1a8");
    EXPECT_EQ(Encoding("cpu_atom/instructions/"), "type=0 config=0xa00000001");
    EXPECT_EQ(Encoding("page-faults"), "type=1 config=0x2");
    EXPECT_FALSE(ParseOne("instructions").on_some_cores);
    EXPECT_TRUE(ParseOne("mem-loads").on_some_cores);
    EXPECT_THAT(ParseOne("cpu/event=1/").note, HasSubstr("not 'cpu' but 'cpu_core'"));
}

TEST(Sysfs, ArmsHybridCoresEachGetAnEvent)
{
    const FakeSysfs sysfs(FakeSysfs::kArmHybrid);

    EXPECT_EQ(Encoding("cycles"), "type=8 config=0x11 + type=9 config=0x11");
    EXPECT_EQ(ParseOne("cycles").code.user_read_config1, 2U);
    EXPECT_THAT(ParseOne("r11/edge/").note, HasSubstr("lacks the 'edge' capability"));
}

// The codes are those of Intel's and AMD's manuals.
TEST(Libpfm, GivesUnitMasksAndQualifiers)
{
    const FakeSysfs sysfs(FakeSysfs::kIntel);

    SKIP_UNLESS(LibpfmHas("skl") && LibpfmHas("amd64_k7"), "this libpfm4 has no tables for x86");
    EXPECT_EQ(Encoding("skl::MEM_LOAD_RETIRED:L3_MISS"), "type=4 config=0x20d1");
    EXPECT_EQ(Encoding("skl::mem_load_retired.l3_miss/period=9/uk"),
              "type=4 config=0x20d1 user+kernel");
    EXPECT_EQ(Encoding("skl::UOPS_ISSUED:ANY:c=2:i:e:k=1:u=0"), "type=4 config=0x284010e kernel");
    EXPECT_EQ(Encoding("amd64_k7::RETIRED_INSTRUCTIONS:u"), "type=4 config=0xc0");
    EXPECT_THAT(ParseOne("amd64_k7::RETIRED_INSTRUCTIONS").note, HasSubstr("machine is not"));
    EXPECT_THAT(ParseFailure("amd64_k7::RETIRED_INSTRUCTION"), HasSubstr("'RETIRED_INSTRUCTIONS'"));
}

TEST(Ppc7450, HasTheCodesOfLinuxsDriver)
{
    for (const auto &[name, code] : std::map<std::string, uint64_t>{
             {"CYCLE", 0x1},
             {"INSTR_COMPLETED", 0x2},
             {"BRANCHES_COMPLETED", 0x122},
             {"L1_DATA_TOTAL_MISSES", 0x217},
             {"ITLB_NON_SPECULATIVE_MISSES", 0x223},
             {"L1_DATA_LOAD_ACCESS_MISS", 0x225},
             {"dtlb_misses", 0x312},
             {"MISPREDICTED_BRANCHES", 0x41c},
             {"L2_CACHE_MISSES", 0x513},
             {"L2_CACHE_HITS", 0x502},
             {"DTLB_HW_SEARCH_CYCLES_OVER_THRESHOLD:threshold=63", 0x3f128},
         })
        EXPECT_EQ(ParseOne("ppc7450::" + name).code.attrs[0].config, code) << name;
    EXPECT_THAT(ParseFailure("ppc7450::CYCLE:threshold=1"), HasSubstr("'threshold' capability"));
}

TEST(Ppc7450, FitsAGroupOnItsCountersOrRefusesIt)
{
    const auto fit = [](std::vector<uint64_t> codes) {
        return pmcsdk_ppc7450_fit(codes.data(), codes.size()) ? codes : std::vector<uint64_t>();
    };

    EXPECT_THAT(fit({0x1, 0x2, 0x122, 0x217, 0x312, 0x513}), testing::SizeIs(6));
    EXPECT_THAT(fit({0x222, 0x217}), ElementsAre(0x308, 0x217)); // moves to its other row
    EXPECT_THAT(fit({0x8, 0x9, 0xa}), testing::IsEmpty());
    EXPECT_THAT(fit({0x1128, 0x2220}), testing::IsEmpty()); // two thresholds
    EXPECT_THAT(ParseFailure("{ppc7450::L1_DATA_TOTAL_MISSES,ppc7450::BTIC_MISS}"),
                HasSubstr("does not fit the 7450"));
}

TEST(Fuzzing, TheSeedsAndCutsOfThemKeepTheParsersPromises)
{
    const std::vector<std::string> seeds = Split(ReadFile("tests/counters/seeds.txt"), '\n');

    ASSERT_THAT(seeds, testing::Not(testing::IsEmpty()));
    for (const auto machine : {FakeSysfs::kVirtual, FakeSysfs::kIntelHybrid}) {
        const FakeSysfs sysfs(machine);

        for (const std::string &seed : seeds)
            for (size_t size = seed.size() % 3; size <= seed.size(); size += 3)
                LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t *>(seed.data()), size);
    }
}

// ---- Against perf itself ----

// The fields of the first attribute that perf prints; it leaves out those that are 0.
std::map<std::string, uint64_t> AskPerf(const std::string &text, const FakeSysfs &sysfs)
{
    const Folder folder;
    const Outcome outcome =
        RunIn(folder, {"perf", "stat", "-vv", "-e", text, "true"}, {{"SYSFS_PATH", sysfs.path()}});
    const size_t start = outcome.err.find("perf_event_attr:\n");
    std::map<std::string, uint64_t> fields;

    EXPECT_NE(start, std::string::npos) << outcome.err;
    for (const std::string &line :
         Split(outcome.err.substr(start + 1, outcome.err.find("\n---", start) - start), '\n')) {
        std::istringstream words(line);
        std::string name, value;

        if (line.find('}') != std::string::npos) // "{ bp_addr, config1 }"
            words >> name >> name >> name >> value;
        else
            words >> name;
        words >> value;
        fields[name] = strtoull(value.c_str(), nullptr, 0);
    }
    return fields;
}

TEST(Perf, AgreesOnEveryEncoding)
{
    const FakeSysfs sysfs(FakeSysfs::kIntel);

    NEED_NATIVE_BUILD();
    SKIP_UNLESS(RunIn(Folder(), {"sh", "-c", "perf --version"}).status == 0,
                "perf is not installed");
    for (const std::string &text : Split(
             "cycles:u cpu-cycles:k instructions:uk cache-references:uh cache-misses:up "
             "branches:upp branch-misses:uppp bus-cycles:uD ref-cycles:uI idle-cycles-frontend:uG "
             "stalled-cycles-backend:uH cpu-clock:u task-clock:u faults:u minor-faults:u "
             "major-faults:u cs:k migrations:k alignment-faults:u emulation-faults:u "
             "cgroup-switches:k L1-dcache-loads:u L1-dcache-store-misses:u L1-icache-prefetches:u "
             "l1d-read-miss:u LLC-load-misses:u LLC-prefetch-misses:u dTLB-stores:u iTLB-misses:u "
             "branch-loads:u node-store-misses:u r1a8:u rffffffffff:k mem:0x1000:u "
             "mem:0x1008/8:w:u mem:4097/1:rw:k mem:0x1000:x:u cpu/event=0xa8,umask=1,cmask=2,inv/u "
             "cpu/config=5,config1=6,config2=7/u cpu/mem-loads/upp cpu/r1a8/u {faults,cs}:k",
             ' ')) {
        std::map<std::string, uint64_t> theirs = AskPerf(text, sysfs);
        const perf_event_attr ours = Parse(text)->events[0].code.attrs[0];

#define AGREE_ON(field) EXPECT_EQ(uint64_t{ours.field}, theirs[#field]) << #field " of " << text
        AGREE_ON(type);
        AGREE_ON(config);
        AGREE_ON(config1);
        AGREE_ON(config2);
        AGREE_ON(bp_type);
        AGREE_ON(exclude_user);
        AGREE_ON(exclude_kernel);
        AGREE_ON(exclude_hv);
        AGREE_ON(exclude_host);
        AGREE_ON(exclude_idle);
        AGREE_ON(pinned);
        AGREE_ON(precise_ip);
    }
}

} // namespace
