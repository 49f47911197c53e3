// Modules and mappings come and go for months.
#include "tests/symbols/naming.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

extern "C" {
#include "src/modules/mappings.h"
#include "src/modules/module_table.h"
}

namespace
{

uint64_t NoteLoading(const std::string &path)
{
    struct module module = {};

    module.path = path.c_str();
    return pmcsdk_module_table_load(&module);
}

TEST(ModuleTable, KeepsTheLoadedAndTheRecentlyDepartedInBoundedMemory)
{
    const uint64_t lasting = NoteLoading("/lasting.so");
    const size_t before_bytes = MappedBytes();
    uint64_t last = lasting;

    // A second loading, as into another namespace, ends before the first.
    pmcsdk_module_table_unload(NoteLoading("/lasting.so"));
    for (int i = 0; i < 50000; i++) {
        ASSERT_EQ(NoteLoading("/plugins/" + std::to_string(i) + ".so"), ++last);
        pmcsdk_module_table_unload(last);
        if (i >= MODULE_RETENTION) {
            ASSERT_NE(pmcsdk_module_table_find(last - MODULE_RETENTION + 1), nullptr) << i;
        }
    }
    EXPECT_STREQ(pmcsdk_module_table_find(lasting)->path, "/lasting.so");
    EXPECT_EQ(pmcsdk_module_table_find(lasting + 1), nullptr);
    EXPECT_EQ(NoteLoading("/plugins/49999.so"), last);
    EXPECT_EQ(NoteLoading("/plugins/0.so"), last + 1);
    if (!kSanitized) {
        EXPECT_LT(MappedBytes(), before_bytes + 2 * MIB);
    }
}

TEST_F(Naming, ADepartedPluginIsForgottenInTheEndAndANewOneIsNamed)
{
    NEED_GLIBC("musl never unloads a library");
    const auto visit = [&](const std::string &name) {
        EXPECT_EQ(symlink(path_.c_str(), (folder_ / name).c_str()), 0);
        void *library = dlopen((folder_ / name).c_str(), RTLD_NOW);
        const uint64_t id = Locate(reinterpret_cast<uintptr_t>(dlsym(library, "subject"))).module;

        pmcsdk_address_map_before_unload();
        dlclose(library);
        pmcsdk_address_map_after_unload(library);
        return id;
    };
    const uint64_t old_id = visit("old.so");

    EXPECT_TRUE(pmcsdk_module_describe(old_id, &module_));
    for (int i = 0; i < 2 * MODULE_RETENTION; i++)
        pmcsdk_module_table_unload(NoteLoading("/others/" + std::to_string(i)));
    EXPECT_FALSE(pmcsdk_module_describe(old_id, &module_));

    ASSERT_TRUE(pmcsdk_module_describe(visit("new.so"), &module_));
    EXPECT_EQ(module_.info.path, folder_ / "new.so");
    ExpectLines(AskForLines());
    ASSERT_TRUE(pmcsdk_module_describe(pmcsdk_executable_id(), &module_));
    EXPECT_EQ(module_.info.kind, MODULE_EXECUTABLE);
}

TEST(Mappings, AreNamedHoweverManyThereAre)
{
    const size_t count = 5000, page_bytes = static_cast<size_t>(getpagesize());
    char *memory = static_cast<char *>(
        mmap(nullptr, (count + 2) * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char expected[64];

    ASSERT_NE(memory, MAP_FAILED);
    for (size_t i = 1; i <= count + 1; i += 2)
        ASSERT_EQ(mprotect(memory + i * page_bytes, page_bytes, PROT_READ), 0);
    for (size_t i = 1; i <= count; i++) {
        const uintptr_t start = reinterpret_cast<uintptr_t>(memory + i * page_bytes);

        (void)snprintf(expected, sizeof expected, "[anonymous at 0x%zx]", start);
        ASSERT_STREQ(pmcsdk_mapping_at(start + 8), expected);
    }
    EXPECT_STREQ(pmcsdk_mapping_at(8), "[unmapped]");
    munmap(memory, (count + 2) * page_bytes);
}

} // namespace
