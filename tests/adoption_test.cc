// The ways in which a newcomer gets the library and builds with it.
#include "tests/support/installed.h"

using testing::ContainsRegex;
using testing::HasSubstr;

namespace
{

class Adoption : public InstalledTest
{
protected:
    // Only what the script itself names is found, and not the tree that other tests use.
    void Package(const std::string &script)
    {
        MustShell(R"(unset LD_LIBRARY_PATH PKG_CONFIG_PATH && rm -r $PREFIX/*
                     $SOURCES/packaging/package.sh $SOURCES/packaging/pmcsdk.tar 'two words' >&2
                     )" +
                      script,
                  {{"PMCSDK_OUTPUT", ""}, {"DPKG_DEB_COMPRESSOR_TYPE", "none"}});
    }

    void ExpectTheExamplesReport() const
    {
        EXPECT_THAT(outcome_.err, ContainsRegex("\ncount +300 .* main\n"));
        EXPECT_THAT(outcome_.err, HasSubstr("first.c:"));
    }
};

#define BUILD_THE_EXAMPLE "cc -g -O2 $SOURCES/samples/first.c $(pkg-config --cflags --libs pmcsdk)"

TEST_F(Adoption, TheReadmesExampleIsTheSample)
{
    EXPECT_THAT(ReadFile("README.md"), HasSubstr("```c\n" + ReadFile("samples/first.c") + "```\n"));
}

// Its blocks of `sh` are run. The one of `bash` installs, which the fixture has done.
TEST_F(Adoption, TheTutorialFindsAndFixesTheHotSpot)
{
    MustShell(R"(cp -rL $SOURCES/samples . && chmod -R u+w samples
                 sed -n '/^```sh$/,/^```$/p' $SOURCES/docs/tutorial.md | grep -v '^```' >steps
                 env -u PMCSDK_OUTPUT -u PMCSDK_HZ bash -e steps)");
    EXPECT_THAT(outcome_.out, ContainsRegex("HOTTEST FUNCTIONS +MODULE\n[ 0-9.%]+edit_distance "));
    EXPECT_THAT(outcome_.out, ContainsRegex(" gone +- +faster +edit_distance\n"));
    EXPECT_THAT(outcome_.out,
                ContainsRegex("THEIR TIME WENT.*audit\\.c:[0-9]+ [^\n]*audit_record"));
    EXPECT_THAT(outcome_.out,
                ContainsRegex(
                    "STILL GROWING[^\n]*\n[^\n]*session\\.c:[^\n]*\n *mostly with tenant=kiosk\n"));
    EXPECT_THAT(ReadFile(folder_ / "search.html"), HasSubstr("<html"));
}

TEST_F(Adoption, TheTarballRunsTheExampleWhereverItIsUnpacked)
{
    Package(R"(tar xf two*/*.tar.gz && mv pmcsdk-*-linux-* moved
               moved/bin/pmcsdk record -o true.txt true
               export PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig LD_LIBRARY_PATH=$PWD/moved/lib
               )" BUILD_THE_EXAMPLE " && ./a.out");
    ExpectTheExamplesReport();
}

// Into a root of its own, with a copy of this machine's list of packages to meet its needs.
TEST_F(Adoption, TheDebianPackageInstallsRunsTheExampleAndLeavesNothing)
{
    SKIP_UNLESS(Exists("/var/lib/dpkg/status"), "this machine has no dpkg");
    Package(R"sh(mkdir -p root/var/lib/dpkg/info root/var/lib/dpkg/updates
        cp /var/lib/dpkg/status root/var/lib/dpkg/
        cp /var/lib/dpkg/info/format root/var/lib/dpkg/info/ || true
        PATH=$PATH:/usr/sbin:/sbin
        in_root() {
            dpkg --root=$PWD/root --log=dpkg.log --force-not-root --no-triggers "$@" 2>dpkg.err
        }
        in_root --install two*/*.deb || { tail dpkg.err >&2; exit 1; }
        test -z "$(in_root --verify pmcsdk)"
        zcat root/usr/share/man/man3/pmcsdk_dump.3.gz | grep -q pmcsdk_start
        root/usr/bin/pmcsdk record -o true.txt true
        export PKG_CONFIG_PATH=$PWD/root/usr/lib/pkgconfig LD_LIBRARY_PATH=$PWD/root/usr/lib
        )sh" BUILD_THE_EXAMPLE R"( && ./a.out
        dpkg-deb --field two*/*.deb Depends
        in_root --purge pmcsdk
        test ! -e root/usr/bin/pmcsdk)");
    ExpectTheExamplesReport();
    EXPECT_THAT(outcome_.out, ContainsRegex("libc6 .*libdw1 .*zlib1g .*libunwind8\n"));
}

TEST_F(Adoption, PkgConfigLinksItStatically)
{
    MustShell(R"(cc -g -O2 $SOURCES/samples/first.c \
                     $(pkg-config --cflags --libs --static pmcsdk | sed 's/-lpmcsdk/-l:libpmcsdk.a/')
                 rm -r $PREFIX/* && ./a.out)",
              {{"PMCSDK_OUTPUT", ""}});
    ExpectTheExamplesReport();
}

TEST_F(Adoption, CMakeFindsBothLibraries)
{
    WriteFile(folder_ / "CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(pmcsdk 0.1 REQUIRED)
        foreach(kind pmcsdk static fully_static)
          add_executable(with_${kind} $ENV{SOURCES}/tests/programs/linked.c)
          target_link_libraries(with_${kind} pmcsdk::${kind})
        endforeach()
        target_link_options(with_fully_static PRIVATE -static))");
    MustShell("cmake -DCMAKE_PREFIX_PATH=$PREFIX . && make && ./with_pmcsdk && ./with_fully_static "
              "&& rm out.* && "
              "./with_static");
    EXPECT_GT(stacks().Weight("allocating"), 100);
}

TEST_F(Adoption, TheHeadersAreCleanAndLinkInEveryLanguage)
{
    WriteFile(folder_ / "main.c", "int use_everything(int); int main(void) { use_everything(0); }");
    MustShell(R"(for compiler in gcc clang; do
                   for language in 'c -std=c11' 'c -std=c17' 'c -std=c2x' 'c++ -std=c++11' \
                       'c++ -std=c++14' 'c++ -std=c++17' 'c++ -std=c++20 -Wold-style-cast'; do
                     for mode in -DPMCSDK_DISABLE -O0 -O2; do
                       $compiler -x$language $mode -Wall -Wextra -Wpedantic -Wshadow -Wconversion \
                           -Werror -I$PREFIX/include -c $SOURCES/tests/programs/every_use.c
                     done
                     $compiler -x$language main.c -xnone every_use.o $(pkg-config --libs pmcsdk) -lstdc++
                     ./a.out 2>&1 | grep '^pmcsdk  *a.out '
                   done
                 done)");
}

} // namespace
