#include "src/symbols/helper_answers.h"

#include "src/symbols/suffixes.h"

#include <errno.h>
#include <sys/wait.h>

/* The memory that the answers may take. Real ones need a few hundred bytes for each address. */
#define BASE_ALLOWANCE_BYTES (4 * MIB)
#define ALLOWANCE_PER_ADDRESS_BYTES (4 * KIB)

static int take_text(struct lookup *lookup, struct helper_pipe *pipe, uint32_t bytes,
                     const char **out)
{
    char text[MAX_NAME_BYTES];
    const int result = bytes < sizeof text ? pmcsdk_helper_pipe_read(pipe, text, bytes) : -EPROTO;

    if (result != 0)
        return result;
    text[bytes] = '\0';
    *out = text[0] != '\0' ? pmcsdk_intern_text(lookup->texts, text) : NULL;
    return pmcsdk_lookup_has_memory(lookup) ? 0 : -ENOMEM;
}

static int take_frame(struct lookup *lookup, struct helper_pipe *pipe, struct source_frame *frame)
{
    struct frame_header header = {0};
    int result = pmcsdk_helper_pipe_read(pipe, &header, sizeof header);

    *frame = (struct source_frame){.line = header.line};
    if (result == 0)
        result = take_text(lookup, pipe, header.name_bytes, &frame->name);
    if (result == 0)
        result = take_text(lookup, pipe, header.file_bytes, &frame->file);
    if (result == 0)
        result = take_text(lookup, pipe, header.home_bytes, &frame->home);
    return result;
}

static int take_answer(struct lookup *lookup, const struct open_queries *asked,
                       struct helper_pipe *pipe, struct answer_header header)
{
    struct source_frame frames[MAX_INLINE_DEPTH];

    if (header.index >= asked->count || header.depth > COUNT_OF(frames) ||
        lookup->progress[asked->indices[header.index]] == LINES_READ)
        return -EPROTO;
    for (uint32_t i = 0; i < header.depth; i++) {
        const int result = take_frame(lookup, pipe, &frames[i]);

        if (result != 0)
            return result;
        if (i != 0 && frames[i].name == NULL) /* only the outermost function may lack a name */
            return -EPROTO;
    }
    const char **symbol = &lookup->job->queries[asked->indices[header.index]].function.name;

    if ((header.flags & ANSWER_BEATS_SYMBOL) != 0 && *symbol != NULL &&
        strstr(*symbol, FOLDED_NOTE) == NULL)
        *symbol = NULL;
    pmcsdk_lookup_set_lines(lookup, asked->indices[header.index], frames, header.depth);
    return pmcsdk_lookup_has_memory(lookup) ? 0 : -ENOMEM;
}

int pmcsdk_take_helper_answers(struct lookup *lookup, const struct open_queries *asked,
                               struct helper_pipe *pipe)
{
    const struct arena *arena = lookup->texts->arena;
    const uint64_t most_bytes = arena->mapped_bytes + BASE_ALLOWANCE_BYTES +
                                (uint64_t)asked->count * ALLOWANCE_PER_ADDRESS_BYTES;
    struct answer_header header;
    int result = 0;

    while ((result = pmcsdk_helper_pipe_read(pipe, &header, sizeof header)) == 0 &&
           header.index != END_OF_ANSWERS) {
        result =
            arena->mapped_bytes <= most_bytes ? take_answer(lookup, asked, pipe, header) : -EPROTO;
        if (result != 0)
            return result;
    }
    lookup->lacks_split_units = result == 0 && (header.flags & ANSWERS_LACK_SPLIT_UNITS) != 0;
    for (size_t i = 0; i < asked->count && result == 0; i++)
        if (lookup->progress[asked->indices[i]] != LINES_READ)
            pmcsdk_lookup_set_lines(lookup, asked->indices[i], NULL, 0);
    return result;
}

static const char *cause_of_early_end(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return WTERMSIG(wait_status) == SIGKILL ? "was killed, perhaps for lack of memory"
                                                : "crashed; the file may be damaged";
    switch (WEXITSTATUS(wait_status)) {
    case HELPER_OUT_OF_MEMORY:
        return "ran out of memory";
    case HELPER_CANNOT_READ_DWARF:
        return "found it damaged, or in a form that this libdw does not know";
    case HELPER_LACKS_ZSTD:
        return "needs libdw 0.189 for sections that zstd has compressed; upgrade it, or link with "
               "--compress-debug-sections=zlib";
    case HELPER_NOT_LOADED:
        return "could not load libdw, from the package libdw1";
    default:
        return "ended too early";
    }
}

int pmcsdk_explain_helper_failure(int result, int wait_status, struct error *why)
{
    const char *const helper = "the helper that reads debug information";

    switch (-result) {
    case EPIPE:
        return pmcsdk_fail(why, EPIPE, "%s %s", helper, cause_of_early_end(wait_status));
    case ETIMEDOUT:
        return pmcsdk_fail(why, ETIMEDOUT, "%s hung, or took too long", helper);
    case EPROTO:
        return pmcsdk_fail(why, EPROTO, "%s gave nonsense; the file may be damaged", helper);
    case ECANCELED:
        return pmcsdk_fail(why, ECANCELED, "%s was ended when the process gave up rights", helper);
    default:
        return pmcsdk_fail(why, -result, "%s could not be run (%s)", helper,
                           pmcsdk_errno_text(-result));
    }
}
