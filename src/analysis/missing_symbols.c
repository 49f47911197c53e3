#include "src/analysis/missing_symbols.h"

#include "src/base/sort.h"

#define DEBUG_FILES                                                                                \
    "install its debug package, or give 'pmcsdk report' --debug-dir or DEBUGINFOD_URLS"

static void explain(const struct profile_module *module, struct lack *lack)
{
    if (is_generated(&module->file)) {
        lack->cause = "no /tmp/perf-PID.map of this user lists that code";
        lack->remedy =
            "run node with --perf-basic-prof, python with -X perf, or java with "
            "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer";
    } else if (module->file.kind == MODULE_KERNEL) {
        lack->cause = "/proc/kallsyms hides its addresses";
        lack->remedy = "run as root, or lower kernel.kptr_restrict";
    } else if (!module->was_read) {
        lack->cause = "its debug information was not read, or its file was gone";
        lack->remedy = "give 'pmcsdk report' a log, and --debug-dir with a copy of the file";
    } else if (lack->is_of_names) {
        lack->cause = "it is stripped";
        lack->remedy = DEBUG_FILES;
    } else {
        lack->cause = "it has no debug information";
        lack->remedy = "build it with -g, " DEBUG_FILES;
    }
}

static int heaviest_first(const void *a, const void *b)
{
    const struct lack *x = a, *y = b;
    return x->weight != y->weight ? compare_u64(y->weight, x->weight)
                                  : compare_u64(x->module, y->module);
}

size_t pmcsdk_find_missing_symbols(const struct profile *profile, struct arena *arena,
                                   struct lack lacks[MAX_LACKS])
{
    struct lack *all = ARENA_NEW(arena, struct lack, profile->module_count);
    uint64_t *nameless = ARENA_NEW(arena, uint64_t, profile->module_count), whole = 0;
    size_t count = 0;

    for (uint32_t i = 0; i < profile->stack_count && !arena->failed; i++) {
        const struct profile_stack *stack = &profile->stacks[i];
        const struct profile_function *function =
            &profile->functions[leaf_of(profile, stack)->function];
        const uint64_t weight = stack->event == 0 ? stack->totals.weight : 0;

        whole += weight;
        if (function->module == NO_INDEX)
            continue;
        const struct profile_module *module = &profile->modules[function->module];
        const bool could_have_lines = module->file.path[0] != '[';

        nameless[function->module] += !function->is_named ? weight : 0;
        all[function->module].weight += could_have_lines && !module->has_lines ? weight : 0;
    }
    for (uint32_t i = 0; i < profile->module_count && !arena->failed; i++) {
        const bool is_of_names = nameless[i] > whole / 20;

        all[i] =
            (struct lack){i, is_of_names, is_of_names ? nameless[i] : all[i].weight, NULL, NULL};
        explain(&profile->modules[i], &all[i]);
    }
    if (!arena->failed)
        pmcsdk_sort(all, profile->module_count, sizeof *all, heaviest_first);
    for (; !arena->failed && count < min_u64(MAX_LACKS, profile->module_count) &&
           all[count].weight > whole / 20;
         count++)
        lacks[count] = all[count];
    return count;
}
