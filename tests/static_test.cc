// Programs that are linked with -static.
#include "tests/support/installed.h"

#include <unistd.h>

using testing::HasSubstr;

namespace
{

class Static : public InstalledTest
{
protected:
    void Link(const std::string &flags)
    {
        MustShell("c++ -O2 -g -c $SOURCES/tests/programs/self_contained.cc $(pkg-config --cflags "
                  "pmcsdk) -o a.o;"
                  "c++ a.o " +
                  flags + " $(pkg-config --static --libs pmcsdk)");
        EXPECT_EQ(outcome_.err, "");
    }

    void ExpectAWholeProfile() const
    {
        EXPECT_EQ(report().Calls("request"), 2);
        EXPECT_GT(stacks().Weight(".*throw_for.*"), 300);
        EXPECT_GT(stacks().ShareUnder(".*", ".*serve.."), 0.9);
    }
};

TEST_F(Static, GivesWholeStacksWithEveryLinker)
{
    for (const char *flags : {"-static", "-static -fuse-ld=gold", "-static -fuse-ld=lld"}) {
        SCOPED_TRACE(flags);
        Link(flags);
        MustShell("rm -f out.*; ./a.out");
        ExpectAWholeProfile();
    }
}

TEST_F(Static, SeesWaitsAndWritesEveryFormat)
{
    Link("-static");
    MustShell(
        "./a.out; gzip -t out.pb.gz; pmcsdk report out.pmclog",
        {{"PMCSDK_EVENTS", "cpu,wall,mutex"}, {"PMCSDK_OUTPUT", "out.pb.gz,out.html,out.pmclog"}});
    EXPECT_THAT(
        outcome_.out,
        testing::ContainsRegex(
            "self_contained.cc:[0-9]+ +pthread_mutex_lock|self_contained.cc:[0-9]+ +std::"));
}

TEST_F(Static, ProfilesItselfWhereThereIsNothingElse)
{
    NEED_ROOT();
    Link("-static");
    MustShell("chroot . /a.out");
    ExpectAWholeProfile();
}

TEST_F(Static, FlagsLeaveASharedLinkAsItWas)
{
    Link("");
    MustShell("./a.out; readelf -d a.out");
    EXPECT_THAT(outcome_.out, HasSubstr("libpmcsdk.so.1"));
    ExpectAWholeProfile();
}

TEST_F(Static, WithoutItsFlagsSaysWhatIsMissing)
{
    MustShell("cc -static $SOURCES/samples/first.c -I$PREFIX/include $PREFIX/lib/libpmcsdk.a");
    const Outcome outcome = Shell("./a.out");

    EXPECT_EQ(outcome.status, 127);
    EXPECT_THAT(outcome.err, HasSubstr("pkg-config --static"));
}

} // namespace
