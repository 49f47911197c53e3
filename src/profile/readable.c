#include "src/profile/readable.h"

bool pmcsdk_has_mangled_names(const struct profile *profile)
{
    bool any = false;

    for (uint32_t i = 0; i < profile->function_count; i++)
        any |= pmcsdk_is_mangled(profile->functions[i].linker_name);
    for (uint32_t i = 0; i < profile->datum_count; i++)
        any |= profile->data[i].variable != NULL && pmcsdk_is_mangled(profile->data[i].variable);
    return any;
}

void pmcsdk_make_names_readable(struct profile *profile, demangler *demangle, struct arena *arena)
{
    for (uint32_t i = 0; i < profile->function_count; i++)
        profile->functions[i].name =
            pmcsdk_demangle(demangle, profile->functions[i].linker_name, arena);
    for (uint32_t i = 0; i < profile->datum_count; i++) {
        struct profile_datum *datum = &profile->data[i];

        if (datum->variable != NULL)
            datum->variable = pmcsdk_demangle(demangle, datum->variable, arena);
    }
}
