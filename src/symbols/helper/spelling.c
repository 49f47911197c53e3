#include "src/symbols/helper/spelling.h"

#include "src/base/util.h"

#include <dwarf.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32 }; /* of scopes and of types, which a damaged file may make circular */

/* What has been worked out for one entry. */
struct memo {
    const void *address;
    char *name;
    Dwarf_Die *children;
    size_t child_count;
    bool has_children;
};

static void *memos;

static int by_address(const void *a, const void *b)
{
    return compare_u64((uintptr_t)((const struct memo *)a)->address,
                       (uintptr_t)((const struct memo *)b)->address);
}

static struct memo *memo_of(const Dwarf_Die *entry)
{
    struct memo key = {.address = entry->addr}, **found = tfind(&key, &memos, by_address);
    struct memo *fresh = found == NULL ? malloc(sizeof key) : NULL;

    if (fresh != NULL) {
        *fresh = key;
        if ((found = tsearch(fresh, &memos, by_address)) == NULL)
            free(fresh);
    }
    return found != NULL ? *found : NULL;
}

static void free_memo(void *argument)
{
    struct memo *memo = argument;

    free(memo->name);
    free(memo->children);
    free(memo);
}

void pmcsdk_spelling_forget(void)
{
    tdestroy(memos, free_memo);
    memos = NULL;
}

/* ---- Finding one's way ---- */

#define EACH_CHILD(parent, child)                                                                  \
    int more = dwarf_child(parent, child);                                                         \
    more == 0;                                                                                     \
    more = dwarf_siblingof(child, child)

static const struct memo *children_of(Dwarf_Die *parent)
{
    struct memo *memo = memo_of(parent);
    Dwarf_Die child;

    if (memo == NULL || memo->has_children)
        return memo;
    memo->has_children = true;
    for (EACH_CHILD(parent, &child)) {
        const size_t count = memo->child_count;
        Dwarf_Die *all = (count & (count - 1)) == 0
                             ? reallocarray(memo->children, 2 * count + 1, sizeof child)
                             : memo->children;

        if (all == NULL)
            break;
        memo->children = all;
        all[memo->child_count++] = child;
    }
    return memo;
}

/* An entry does not know its parent, but lies after it and before its next sibling. Blocks are
 * passed over. False at the top of the unit. */
static bool find_scope(Dwarf_Die *entry, Dwarf_Die *scope)
{
    bool is_found = false;
    Dwarf_Die at;

    if (dwarf_diecu(entry, &at, NULL, NULL) == NULL)
        return false;
    for (const struct memo *memo; (memo = children_of(&at)) != NULL;) {
        size_t low = 0, high = memo->child_count;

        while (low < high) {
            const size_t middle = low + (high - low) / 2;

            if ((uintptr_t)memo->children[middle].addr <= (uintptr_t)entry->addr)
                low = middle + 1;
            else
                high = middle;
        }
        if (low == 0 || memo->children[low - 1].addr == entry->addr)
            break;
        at = memo->children[low - 1];
        if (dwarf_tag(&at) != DW_TAG_lexical_block) {
            *scope = at;
            is_found = true;
        }
    }
    return is_found;
}

static bool follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *other)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(entry, name, &attribute), other) != NULL;
}

static bool find_type(Dwarf_Die *entry, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) != NULL;
}

static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    for (int i = 0; i < MAX_DEPTH && (follow(&entry, DW_AT_abstract_origin, &entry) ||
                                      follow(&entry, DW_AT_specification, &entry));)
        i++;
    return entry;
}

static bool is_class(Dwarf_Die *entry)
{
    return dwarf_tag(entry) == DW_TAG_structure_type || dwarf_tag(entry) == DW_TAG_class_type;
}

/* ---- Lambdas ---- */

static bool find_call_operator(Dwarf_Die *type, Dwarf_Die *call)
{
    const char *name = dwarf_diename(type);

    if (!is_class(type) || (name != NULL && name[0] != '<'))
        return false;
    for (EACH_CHILD(type, call))
        if ((name = dwarf_diename(call)) != NULL && strncmp(name, "operator()", 10) == 0)
            return true;
    return false;
}

static uint64_t position_of(Dwarf_Die *entry)
{
    int line = 0, column = 0;

    dwarf_decl_line(entry, &line);
    dwarf_decl_column(entry, &column);
    return (uint64_t)line << 32 | (uint32_t)column;
}

static unsigned count_lambdas_before(Dwarf_Die *scope, Dwarf_Die *lambda, unsigned depth)
{
    Dwarf_Die child, call;
    unsigned count = 0;

    for (EACH_CHILD(scope, &child)) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MAX_DEPTH)
            count += count_lambdas_before(&child, lambda, depth + 1);
        else if (find_call_operator(&child, &call))
            count += position_of(&child) != position_of(lambda)
                         ? position_of(&child) < position_of(lambda)
                         : (uintptr_t)child.addr < (uintptr_t)lambda->addr;
    }
    return count;
}

/* ---- Spelling ---- */

static void spell_name(FILE *out, Dwarf_Die *entry, unsigned depth);
static void spell_parameters(FILE *out, Dwarf_Die *function, unsigned depth);

static void put(FILE *out, const char *text)
{
    (void)fputs(text, out);
}

static const char *plain_spelling(const char *name)
{
    static const char *const pairs[][2] = {
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
    };

    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (strcmp(name, pairs[i][0]) == 0)
            return pairs[i][1];
    return name;
}

/* NULL unless it modifies another type. */
static const char *modifier_of(int tag, bool is_outermost)
{
    switch (tag) {
    case DW_TAG_pointer_type:
    case DW_TAG_ptr_to_member_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_array_type:
        return "[]";
    case DW_TAG_const_type:
        return is_outermost ? "" : " const";
    case DW_TAG_volatile_type:
        return is_outermost ? "" : " volatile";
    case DW_TAG_typedef:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return "";
    default:
        return NULL;
    }
}

/* The type that `owner` has. */
static void spell_type(FILE *out, Dwarf_Die *owner, bool is_outermost, unsigned depth)
{
    Dwarf_Die type, inner;

    if (depth > MAX_DEPTH || !find_type(owner, &type)) {
        put(out, "void");
        return;
    }
    const char *modifier = modifier_of(dwarf_tag(&type), is_outermost);
    /* A typedef names a class that has no name. */
    const bool names_class = dwarf_tag(&type) == DW_TAG_typedef && find_type(&type, &inner) &&
                             is_class(&inner) && dwarf_diename(&inner) == NULL;

    if (modifier != NULL && !names_class) {
        spell_type(out, &type, is_outermost && modifier[0] == '\0', depth + 1);
        put(out, modifier);
    } else if (dwarf_tag(&type) == DW_TAG_subroutine_type) {
        spell_type(out, &type, false, depth + 1);
        spell_parameters(out, &type, depth + 1);
    } else {
        spell_name(out, &type, depth + 1);
    }
}

static void spell_each_parameter(FILE *out, Dwarf_Die *list, bool *is_first, unsigned depth)
{
    Dwarf_Die child;

    for (EACH_CHILD(list, &child)) {
        const int tag = dwarf_tag(&child);

        if (tag == DW_TAG_GNU_formal_parameter_pack && depth < MAX_DEPTH)
            spell_each_parameter(out, &child, is_first, depth + 1);
        if ((tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters) ||
            dwarf_hasattr_integrate(&child, DW_AT_artificial))
            continue;
        put(out, *is_first ? "" : ", ");
        *is_first = false;
        if (tag == DW_TAG_formal_parameter)
            spell_type(out, &child, true, depth + 1);
        else
            put(out, "...");
    }
}

static void spell_parameters(FILE *out, Dwarf_Die *function, unsigned depth)
{
    bool is_first = true;

    put(out, "(");
    spell_each_parameter(out, function, &is_first, depth);
    put(out, ")");
}

static bool is_const_method(Dwarf_Die *function)
{
    Dwarf_Die self, type;

    return follow(function, DW_AT_object_pointer, &self) && find_type(&self, &type) &&
           dwarf_peel_type(&type, &type) == 0 && find_type(&type, &type) &&
           dwarf_tag(&type) == DW_TAG_const_type;
}

/* As main() and all that is extern "C". */
static bool has_bare_name(Dwarf_Die *function)
{
    return dwarf_hasattr(function, DW_AT_external) &&
           !dwarf_hasattr(function, DW_AT_linkage_name) &&
           !dwarf_hasattr(function, DW_AT_MIPS_linkage_name);
}

static void spell_name(FILE *out, Dwarf_Die *entry, unsigned depth)
{
    Dwarf_Die declaration = declaration_of(*entry), scope, call;
    const bool has_scope = depth < MAX_DEPTH && find_scope(&declaration, &scope);
    const char *name = dwarf_diename(&declaration);
    const int tag = dwarf_tag(&declaration);

    if (has_scope) {
        spell_name(out, &scope, depth + 2);
        put(out, "::");
    }
    if (depth < MAX_DEPTH && find_call_operator(&declaration, &call)) {
        put(out, "{lambda");
        spell_parameters(out, &call, depth + 4);
        if (has_scope || dwarf_diecu(&declaration, &scope, NULL, NULL) != NULL)
            (void)fprintf(out, "#%u}", 1 + count_lambdas_before(&scope, &declaration, 0));
        return;
    }
    put(out, name != NULL              ? plain_spelling(name)
             : tag == DW_TAG_namespace ? "(anonymous namespace)"
                                       : "{unnamed type}");
    if (tag == DW_TAG_subprogram && depth < MAX_DEPTH &&
        (has_scope || !has_bare_name(&declaration))) {
        spell_parameters(out, &declaration, depth + 4);
        put(out, is_const_method(&declaration) ? " const" : "");
    }
}

static bool is_cxx(Dwarf_Die *entry)
{
    Dwarf_Die unit;
    const int language = dwarf_diecu(entry, &unit, NULL, NULL) != NULL ? dwarf_srclang(&unit) : 0;

    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

const char *pmcsdk_spell_function(Dwarf_Die *function)
{
    Dwarf_Die declaration = declaration_of(*function);
    struct memo *memo =
        dwarf_diename(&declaration) != NULL && (is_cxx(function) || is_cxx(&declaration))
            ? memo_of(&declaration)
            : NULL;
    size_t bytes = 0;
    FILE *out = memo != NULL && memo->name == NULL ? open_memstream(&memo->name, &bytes) : NULL;

    if (out != NULL) {
        spell_name(out, &declaration, 0);
        (void)fclose(out);
    }
    return memo != NULL ? memo->name : NULL;
}
