// What `./dev demo` prints about the bookshop's rare wait for a lock.
#include "tests/support/process.h"

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

namespace
{

// "bookshop/audit.c:N", for the first lock that audit_record() takes.
std::string LineOfTheWait()
{
    const std::string source = ReadFile("samples/bookshop/audit.c");
    const std::string before =
        source.substr(0, source.find("pthread_mutex_lock", source.find("void audit_record(")));

    return "bookshop/audit.c:" + std::to_string(Split(before, '\n').size());
}

// From `start` to the next empty line; "" if there is no such part.
std::string Part(const std::string &report, const std::string &start)
{
    const size_t from = report.find(start);

    return from != std::string::npos ? report.substr(from, report.find("\n\n", from) + 1 - from)
                                     : "";
}

// A busy machine makes searches slow too, so the wait need not be the first row. It is the one
// that takes milliseconds of a slow call and calls the lock.
TEST(Demo, NamesTheLineThatWaitsFromTheSlowCallsAlone)
{
    const Folder folder;
    const std::string line = LineOfTheWait() + " ";
    const std::string report =
        MustRun(folder, {"sh", "-c", "cd \"$0\" && samples/bookshop/demo.sh 2", Built(".")}).out;

    SCOPED_TRACE(report);
    EXPECT_THAT(Part(report, "\nslow     request: "),
                ContainsRegex("\n *[0-9.]+% +[0-9.]+ ms [^\n]* " + line +
                              " *[_a-zA-Z]*pthread_mutex_lock < audit_record"));
    EXPECT_THAT(Part(report, "WHAT IT DID MEANWHILE"),
                ContainsRegex(" audit [^\n]*send_to_archive"));
    EXPECT_THAT(Part(report, "HOTTEST LINES"), HasSubstr("bookshop/catalog.c:"));
    EXPECT_THAT(Part(report, "HOTTEST LINES"), Not(HasSubstr(line)));
    EXPECT_THAT(Part(report, "\nLABELS"), ContainsRegex("\ntenant +(library|school|kiosk) "));
}

} // namespace
