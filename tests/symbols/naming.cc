#include "tests/symbols/naming.h"

#include <dlfcn.h>
#include <unistd.h>

extern "C" {
#include "src/kern_iface/clock.h"
}

using testing::HasSubstr;

namespace
{

std::string Describe(const source_frame &frame)
{
    std::string name = frame.name != nullptr ? frame.name : "?";

    if (frame.file == nullptr)
        return name;
    return name + " " + Split(std::string("/") + frame.file, '/').back() + ":" +
           std::to_string(frame.line);
}

} // namespace

Answer Ask(const module_info &module, symbol_search search, uint64_t address,
           decltype(&pmcsdk_symbolize) symbolize)
{
    symbol_query query = {};
    symbol_job job = {&module, search, &query, 1, false};
    struct arena arena = {};
    struct error shortfall = {"stale"};

    query.address = address;
    symbolize(&job, 1, &arena, &shortfall);
    Answer answer = {{}, query.function_start, job.is_final, shortfall.text};
    for (const source_frame *frame = query.innermost; frame != nullptr; frame = frame->caller)
        answer.frames.push_back(Describe(*frame));
    pmcsdk_arena_clear(&arena);
    return answer;
}

location Locate(uintptr_t address)
{
    location found = {};

    pmcsdk_address_map_refresh();
    const uint64_t ticks = pmcsdk_steady_ticks();
    pmcsdk_address_map_refresh();
    pmcsdk_address_map_locate(&address, 1, ticks, &found);
    return found;
}

size_t MappedBytes()
{
    return std::stoul(ReadFile("/proc/self/statm")) * static_cast<size_t>(getpagesize());
}

int StatusOfNamingChild(const std::function<void()> &body)
{
    return StatusOfChild([&] {
        pmcsdk_symbols_forget_in_child();
        body();
    });
}

// musl keeps every library, and would run the destructors of those whose files the tests have
// damaged.
static void SkipDestructors()
{
    (void)fflush(nullptr);
    _exit(testing::UnitTest::GetInstance()->Passed() ? 0 : 1);
}

void Naming::SetUp()
{
    struct error error = {};

    ASSERT_TRUE(!LIBC_IS_MUSL || atexit(SkipDestructors) == 0);
    ASSERT_EQ(pmcsdk_symbols_start(&error), 0) << error.text;
    WriteFile(path_, ReadFile(Built("tests/symbols/subject.so")));
    void *library = dlopen(path_.c_str(), RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    reinterpret_cast<decltype(&subject)>(dlsym(library, "subject"))(&places_);
    ASSERT_TRUE(pmcsdk_module_describe(Locate(places_.plain).module, &module_));
    for (uintptr_t *address : {&places_.plain, &places_.inlined, &places_.variable})
        *address = static_cast<uintptr_t>(Locate(*address).address);
    pmcsdk_address_map_before_unload();
    dlclose(library);
    pmcsdk_address_map_after_unload(library);
}

void Naming::ExpectLines(const Answer &answer) const
{
    EXPECT_EQ(answer.frames,
              Frames({"inlined_part subject.c:" + std::to_string(places_.inlined_line),
                      "subject subject.c:" + std::to_string(places_.call_line)}));
    EXPECT_TRUE(answer.is_final);
    EXPECT_EQ(answer.shortfall, "");
}

void Naming::ExpectFunctionAlone(const Answer &answer, const std::string &cause)
{
    EXPECT_EQ(answer.frames, Frames{"subject"});
    EXPECT_FALSE(answer.is_final);
    EXPECT_THAT(answer.shortfall, HasSubstr(cause));
    EXPECT_THAT(answer.shortfall, HasSubstr("'pmcsdk report' on a .pmclog"));
}
