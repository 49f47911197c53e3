/* The state of one job while its answers are gathered from the cache, the symbol tables and the
 * helper. Each source is asked only what the ones before it have left open. */
#pragma once

#include "src/base/table.h"
#include "src/symbols/helper/protocol.h"
#include "src/symbols/query.h"

/* How much of a query has been looked up, even if nothing was found. */
enum query_progress { NOTHING_READ, SYMBOLS_READ, LINES_READ };

struct lookup {
    struct symbol_job *job;
    enum query_progress *progress; /* for each query */
    struct table *texts;           /* holds each text once; its arena is where the answers live */
    struct arena scratch;
    bool lacks_split_units; /* so the answers have lines, but not their inlined calls */
    bool lacks_zstd;        /* libdw is too old for how the file was compressed */
};

/* Some of a job's queries, in the order of their addresses. */
struct open_queries {
    uint64_t *addresses;
    size_t *indices; /* into the job's queries */
    size_t count;
};

/* Clears the job's answers. False if memory is short. Call pmcsdk_lookup_end() either way. */
bool pmcsdk_lookup_begin(struct lookup *lookup, struct symbol_job *job, struct table *texts);

/* False if memory was short at any time, so that some answers are missing. */
bool pmcsdk_lookup_has_memory(const struct lookup *lookup);

void pmcsdk_lookup_end(struct lookup *lookup);

/* The queries that have not reached `wanted`; none if memory is short. */
struct open_queries pmcsdk_lookup_open_queries(struct lookup *lookup, enum query_progress wanted);

/* Answers a query with its function alone. `name` is copied, and may be NULL. */
void pmcsdk_lookup_set_function(struct lookup *lookup, size_t index, const char *name);

/* Answers a query with `depth` frames, outermost first, whose texts are in lookup->texts. A name
 * that the function already has is kept, so a depth of 0 says that there are no lines. */
void pmcsdk_lookup_set_lines(struct lookup *lookup, size_t index, const struct source_frame *frames,
                             size_t depth);

/* The one copy of `text` in `texts`. NULL if `text` is, or if memory is short. */
const char *pmcsdk_intern_text(struct table *texts, const char *text);
