// A host in C++.
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <link.h>
#include <stdexcept>
#include <string>
#include <thread>

namespace shop
{

template <typename Item>
struct Basket {
    __attribute__((always_inline)) void Weigh(Item ms) const { work(ms); }
    DISTINCT void CheckOut(Item ms) const { Weigh(ms); }
};

DISTINCT static void Refuse(int levels)
{
    PMC_SCOPE("refuse");
    if (levels == 0)
        throw std::runtime_error("refused");
    if (levels > 0)
        Refuse(levels - 1);
}

} // namespace shop

SCENARIO(has_cxx_names)
{
    start_profiler();
    shop::Basket<double>().CheckOut(200);
}

SCENARIO(throws)
{
    const auto attempts = [] {
        int caught = 0;

        FOR_CPU_MS(300) {
            PMC_SCOPE("attempt");
            try {
                shop::Refuse(4);
            } catch (const std::runtime_error &) {
                caught++;
            }
        }
        fact("caught", caught);
    };

    start_profiler();
    std::thread other(attempts);
    attempts();
    other.join();
}

namespace
{

bool is_asleep, was_unwound;

void *SleepUntilCancelled(void *)
{
    struct Witness {
        ~Witness() { set_flag(&was_unwound); }
    } const witness;

    PMC_SCOPE("cancelled");
    work(50);
    set_flag(&is_asleep);
    for (;;)
        pause();
}

int IsLibunwind(dl_phdr_info *object, size_t /*size*/, void * /*unused*/)
{
    return strstr(object->dlpi_name, "/libunwind") != nullptr;
}

std::string OwnerOf(const char *symbol)
{
    Dl_info place = {};

    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, symbol), &place) != 0);
    return place.dli_fname;
}

} // namespace

SCENARIO(keeps_its_own_unwinder)
{
    start_profiler();
    REQUIRE(dl_iterate_phdr(IsLibunwind, nullptr) != 0);
    for (const char *symbol :
         {"_Unwind_RaiseException", "_Unwind_Resume", "_Unwind_ForcedUnwind", "backtrace"})
        REQUIRE(OwnerOf(symbol).find("libunwind") == std::string::npos);

    const pthread_t thread = launch(SleepUntilCancelled, nullptr);
    await_flag(&is_asleep);
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, nullptr) == 0 &&
            is_set(&was_unwound));
}
