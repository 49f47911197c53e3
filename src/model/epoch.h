/* An epoch: all that happened between two times, as plain data. Not thread-safe.
 *
 * It is a set of tables whose rows refer to one another by index. Adding what a table has already
 * finds the same row, so filling an epoch and merging into one are the same work.
 *
 * When memory runs out, a call changes no sum and returns NO_INDEX, NULL or false. Every later call
 * then fails too, and accepts what a failed one returned, until epoch_recover(). */
#pragma once

#include "src/base/buffer.h"
#include "src/base/table.h"
#include "src/model/code.h"
#include "src/model/label_list.h"

/* An array in an epoch's memory that is only as long as it has needed to be. */
struct growing {
    void *data;
    size_t bytes;
};

/* ---- What is measured ---- */

struct event_type {
    const char *name;
    enum value_unit unit;
    enum measure measure;
    uint64_t period;  /* of a sample, as asked; 0 if it varies */
    bool is_borrowed; /* it is sampled only because a window has asked for it */
};

/* Which events a merge takes into an epoch. */
enum admission {
    ADMITS_ALL,
    ADMITS_OWN,   /* none that is borrowed */
    ADMITS_KNOWN, /* only those that it has, which keep their periods */
};

/* Begins a warning that is about borrowed events. */
#define BORROWED_WARNING "in this window, "

static inline bool is_borrowed_warning(const char *text)
{
    return __builtin_strncmp(text, BORROWED_WARNING, sizeof BORROWED_WARNING - 1) == 0;
}

struct counter_type {
    const char *name;
    enum value_unit unit;
    struct counter_total of_no_thread; /* what was counted beyond the threads' rows */
};

/* ---- Processes and threads ---- */

struct process_sums {
    uint64_t cpu_ns; /* of the host's threads, by the kernel's clock */
    struct profiler_cost cost;
    uint64_t lost_calls, folded_calls; /* of scopes: not counted; counted as "[other]" */
    uint64_t lost_marks;
    uint64_t queued_ns; /* for which the host's threads waited for a CPU */
};

/* In the identity of a process, or the serial of a thread, whose log gave it none. */
#define MADE_UP (UINT64_C(1) << 63)

struct process {
    uint64_t identity; /* the same in all its epochs */
    const char *program;
    uint32_t pid;
    uint32_t count;      /* more than one for a merged log; 0 if it has no time in this epoch */
    uint32_t executable; /* a module, or NO_INDEX */
    uint64_t start_unix_ns, end_unix_ns;
    bool samples_cpu_time;
    bool is_tick_only; /* some of that could be sampled by nothing but timers */
    struct process_sums sums;
    struct resident resident; /* at its end */
};

/* One thread; or with a serial of 0, all the threads of one name that began and ended here. */
struct thread_sums {
    uint32_t process;
    uint64_t serial; /* unlike its id, never that of another thread of its process */
    uint32_t tid;
    uint32_t name; /* a text; the latest counts */
    bool has_ended;
    uint64_t count; /* of the threads that began in this epoch */
    uint64_t cpu_ns;
    struct sample_counts events[MAX_PROFILE_EVENTS];
    struct counter_total counters[MAX_PROFILE_COUNTERS];
};

/* ---- Code and data ---- */

/* What a location without a module stands for; this is then its address. The log has these values.
 */
enum pseudo_frame {
    FRAME_UNKNOWN,   /* code in no file that we saw */
    FRAME_OTHER,     /* stacks that were too light to keep */
    FRAME_UNSAMPLED, /* the time of short threads that no sample caught */
    FRAME_TRUNCATED, /* the missing root of a stack */
    FRAME_RUNNABLE,  /* the thread could have run, and was waiting for a CPU */
    FRAME_WAITING,   /* a wait whose stack could not be read */
    FRAME_SUSPENDED, /* a task, which was on no thread */
    FRAME_RUNNING,   /* a thread that ran, and whose stack could not be had in time */
    FRAME_NO_HOLDER, /* a wait for a lock whose holder is unknown */
    PSEUDO_FRAMES
};

/* The key of a location. */
struct place {
    uint64_t address; /* in the module's file */
    uint32_t module;  /* or NO_INDEX */
    uint32_t is_data;
};

struct place_name {
    const struct source_frame *innermost; /* NULL if nothing is known */
    uint64_t function_start;
    bool is_final; /* its debug information was read, if there was any */
};

/* ---- Scopes ---- */

struct scope_key {
    uint32_t parent; /* an earlier scope, or NO_INDEX */
    uint32_t name;   /* a text */
};

struct scope_sums {
    struct scope_times times;
    uint64_t abandoned, slow_calls;
};

/* One path of scopes, with all threads together. */
struct scope_row {
    struct scope_sums sums;
    uint64_t max_ns;
    bool is_partial; /* a filter has left out some of its threads, so it has no histogram */
    uint32_t bucket_count;
    struct growing buckets;  /* struct latency_bucket, ascending */
    struct growing counters; /* struct counter_total */
};

/* A share is the part of a scope that ran on the threads of one name. */
struct share_key {
    uint32_t scope, thread;
};

/* ---- Stacks ---- */

/* The locations follow it, leaf first. Has no padding. */
struct stack_head {
    uint32_t thread; /* a text */
    uint32_t event;
    uint32_t scope, datum, labels; /* each may be NO_INDEX; the datum is a location */
};

/* ---- The whole ---- */

enum { CALL_CHAINS = 256 };

#define LACKS_DATA_WARNING "the process ran out of memory, so this profile lacks some of its data"

struct epoch {
    struct arena arena; /* holds this struct too */
    /* While it is set, calls make room for what they are given, and add nothing. */
    bool only_makes_room;
    bool lacks_data; /* something was lost for want of memory */

    const char *process_name; /* of the threads whose names have none; the latest, or NULL */
    enum admission admission;
    uint32_t event_count, counter_count;
    struct event_type events[MAX_PROFILE_EVENTS];
    struct counter_type counters[MAX_PROFILE_COUNTERS];

    struct table texts, warnings;
    struct table processes;  /* an identity -> struct process */
    struct table threads;    /* see threads.c */
    struct table modules;    /* -> struct module_info */
    struct table locations;  /* struct place -> struct place_name */
    struct table scopes;     /* struct scope_key -> struct scope_row */
    struct table shares;     /* struct share_key -> struct scope_times */
    struct table label_sets; /* keys and values in turn, as texts */
    struct table stacks;     /* struct stack_head and its locations -> struct stack_totals */
    struct table levels;     /* see levels.h */
    struct table slow_names; /* see slow_calls.h */
    struct table nows;       /* a pid -> struct now; see now.h */

    struct buffer timeline; /* see timeline.h */
    uint32_t call_chains[CALL_CHAINS];

    struct growing draft, level_draft; /* where a stack or a level is put together */
};

/* NULL if there is no memory. */
struct epoch *pmcsdk_epoch_new(void);

/* The same, with nothing but the events and the admission of another. */
struct epoch *pmcsdk_epoch_like(const struct epoch *other);

/* Takes NULL too, as does epoch_bytes(). */
void pmcsdk_epoch_free(struct epoch *epoch);

static inline size_t epoch_bytes(const struct epoch *epoch)
{
    return epoch != NULL ? epoch->arena.mapped_bytes + epoch->timeline.size : 0;
}

/* Returns whether a call had failed. */
static inline bool epoch_recover(struct epoch *epoch)
{
    const bool had_failed = epoch->arena.failed;

    epoch->arena.failed = epoch->timeline.failed = false;
    return had_failed;
}

/* ---- Finding or adding a row; these return its index ---- */

uint32_t pmcsdk_epoch_text(struct epoch *epoch, const char *text);

/* A thread's name is a text that may have its process's name after its end. So whatever is kept by
 * thread is kept by process too. `process` is NULL for the epoch's own. */
uint32_t pmcsdk_epoch_thread_name(struct epoch *epoch, const char *thread, const char *process);

/* Adds nothing, and so may return NO_INDEX. */
uint32_t pmcsdk_epoch_find_event(const struct epoch *epoch, struct event_type type);

/* NO_INDEX, with a warning, if there are too many. */
uint32_t pmcsdk_epoch_event(struct epoch *epoch, struct event_type type);
uint32_t pmcsdk_epoch_counter(struct epoch *epoch, const char *name, enum value_unit unit);

/* Modules are the same if their build ids are; without one, their paths and fingerprints. */
uint32_t pmcsdk_epoch_module(struct epoch *epoch, const struct module_info *module);
uint32_t pmcsdk_epoch_location(struct epoch *epoch, struct place place);
uint32_t pmcsdk_epoch_scope(struct epoch *epoch, uint32_t parent, const char *name);

/* NO_INDEX for an empty list. */
uint32_t pmcsdk_epoch_labels(struct epoch *epoch, const struct label_list *list);

/* Room in which to put the next stack together; or NULL. */
struct stack_head *pmcsdk_epoch_draft_stack(struct epoch *epoch, size_t depth);
uint32_t pmcsdk_epoch_stack(struct epoch *epoch, const struct stack_head *head, size_t depth);

/* Also adds its time and its sums. */
uint32_t pmcsdk_epoch_process(struct epoch *epoch, const struct process *process);

/* ---- Adding to a row ---- */

void pmcsdk_epoch_warn(struct epoch *epoch, const char *format, ...) PRINTF_LIKE(2);

/* Copies the name, if it ranks above the one that the location has. */
void pmcsdk_epoch_name(struct epoch *epoch, uint32_t location, const struct place_name *name);
unsigned pmcsdk_name_rank(const struct place_name *name);
enum { NAMED_RANK = 5 }; /* and above */

bool pmcsdk_epoch_add_to_stack(struct epoch *epoch, uint32_t stack,
                               const struct stack_totals *totals);
bool pmcsdk_epoch_add_to_scope(struct epoch *epoch, uint32_t scope, const struct scope_sums *sums,
                               uint64_t max_ns);
bool pmcsdk_epoch_add_bucket(struct epoch *epoch, uint32_t scope, struct latency_bucket bucket);
bool pmcsdk_epoch_add_scope_count(struct epoch *epoch, uint32_t scope, uint32_t counter,
                                  const struct counter_total *count);
bool pmcsdk_epoch_add_share(struct epoch *epoch, struct share_key key,
                            const struct scope_times *times);

/* A thread that has both begun and ended joins the others of its name. */
bool pmcsdk_epoch_add_thread(struct epoch *epoch, const struct thread_sums *thread);

/* Takes out the row of that index. */
void pmcsdk_epoch_drop_thread(struct epoch *epoch, uint32_t index);

/* ---- Reading ---- */

/* False if the row of that index is empty. */
bool pmcsdk_epoch_thread_at(const struct epoch *epoch, uint32_t index, struct thread_sums *thread);

/* All the processes as one, which has the name of the busiest. Its sums are not below zero. */
struct process pmcsdk_epoch_whole(const struct epoch *epoch);

/* Empty for NO_INDEX. */
void pmcsdk_epoch_label_list(const struct epoch *epoch, uint32_t labels, struct label_list *list);

#define KEY_AT(table, type, index) ((const type *)entry_key((table).entries[index]))
#define ROW_AT(table, type, index) ((type *)entry_value((table).entries[index]))

static inline const char *text_at(const struct epoch *epoch, uint32_t index)
{
    return KEY_AT(epoch->texts, char, index);
}

/* What a thread's name has after its end; or NULL. */
static inline const char *process_in_name(const struct epoch *epoch, uint32_t thread)
{
    const size_t length = __builtin_strlen(text_at(epoch, thread));
    return length < epoch->texts.entries[thread]->key_bytes ? text_at(epoch, thread) + length + 1
                                                            : NULL;
}

static inline const char *process_name_at(const struct epoch *epoch, uint32_t thread)
{
    const char *own = process_in_name(epoch, thread);
    return own != NULL ? own : epoch->process_name != NULL ? epoch->process_name : "[unknown]";
}

static inline const struct stack_head *stack_at(const struct epoch *epoch, uint32_t index)
{
    return KEY_AT(epoch->stacks, struct stack_head, index);
}

static inline uint32_t depth_at(const struct epoch *epoch, uint32_t stack)
{
    return (epoch->stacks.entries[stack]->key_bytes - (uint32_t)sizeof(struct stack_head)) /
           sizeof(uint32_t);
}

static inline uint32_t *locations_of(const struct stack_head *head)
{
    return (uint32_t *)(head + 1);
}

static inline struct stack_totals *totals_at(const struct epoch *epoch, uint32_t stack)
{
    return ROW_AT(epoch->stacks, struct stack_totals, stack);
}

static inline struct scope_row *scope_at(const struct epoch *epoch, uint32_t index)
{
    return ROW_AT(epoch->scopes, struct scope_row, index);
}

static inline uint32_t parent_at(const struct epoch *epoch, uint32_t scope)
{
    return KEY_AT(epoch->scopes, struct scope_key, scope)->parent;
}

static inline const char *scope_name_at(const struct epoch *epoch, uint32_t scope)
{
    return text_at(epoch, KEY_AT(epoch->scopes, struct scope_key, scope)->name);
}

static inline bool scope_has_data(const struct scope_row *row)
{
    return HAS_SUMS(&row->sums) || row->bucket_count != 0 || row->counters.bytes != 0;
}

static inline struct counter_total scope_count_of(const struct scope_row *row, uint32_t counter)
{
    const struct counter_total none = {0, 0, 0, 0};
    return counter < row->counters.bytes / sizeof none
               ? ((const struct counter_total *)row->counters.data)[counter]
               : none;
}

/* ---- For the files of the model ---- */

/* A key may be made of what a failed call returned, so nothing is added after a failure. */
static inline struct table_entry *epoch_intern(struct table *table, const void *key, size_t bytes)
{
    return table->arena->failed ? NULL : pmcsdk_table_intern(table, key, bytes);
}

/* The epoch's own copy, which is the same pointer for the same text. NULL stays NULL. */
const char *pmcsdk_epoch_kept_text(struct epoch *epoch, const char *text);

/* Makes the array at least so long, with zeros. */
bool pmcsdk_epoch_grow(struct epoch *epoch, struct growing *array, size_t bytes);
