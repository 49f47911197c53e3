// What the sampling handler can reach, from the object code: the targets that are marked
// signal_safe, which must need nothing from outside them but this short list.
#include "tests/support/process.h"

namespace
{

std::vector<std::string> Symbols(const std::string &which)
{
    const Folder folder;
    return Split(
        MustRun(folder, {"nm", "--format=just-symbols", which, Built("tests/signal_safe.a")}).out,
        '\n');
}

TEST(SignalSafety, TheHandlerCallsNothingOutsideItself)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer adds its own calls");
    EXPECT_THAT(Symbols("--defined-only"),
                testing::IsSupersetOf({"pmcsdk_on_signal", "pmcsdk_unwind"}));
    EXPECT_THAT(
        Symbols("--undefined-only"),
        testing::IsSubsetOf({"_GLOBAL_OFFSET_TABLE_", "__libc_stack_end", "__stack_chk_fail"}));
}

} // namespace
