// What the sampling handler can reach, from the object code: the targets that are marked
// signal_safe, which must need nothing from outside them but this short list.
#include "tests/support/process.h"

extern "C" {
#include "src/arch/arch.h"
}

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

    // What compilers add by themselves. On ARM and POWER they clear and copy a struct with libc's
    // two functions, which are signal-safe.
    std::string allowed = "_GLOBAL_OFFSET_TABLE_|\\.TOC\\.|__stack_chk_(fail|fail_local|guard)"
                          "|__u(div|mod|divmod)di[34]|__ctzdi2"
                          "|__aeabi_(u[il]div|u[il]divmod|unwind_cpp_pr[01])"
                          "|__aarch64_(cas|swp|ldadd|ldset)[1248]_[a-z_]+";
    allowed += ARCH_HAS_LINK ? "|memset|memcpy" : "";
    allowed += LIBC_IS_MUSL ? "|getauxval" : "|__libc_stack_end";
    allowed += "|pmcsdk_atomic_[a-z_]+|pmcsdk_arch_syscall|pmcsdk_inline_clock";
    EXPECT_THAT(Symbols("--undefined-only"), testing::Each(testing::MatchesRegex(allowed)));
}

} // namespace
