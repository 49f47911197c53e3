/* Lists of output paths: checking them, and filling in %p, %n and %t. */
#pragma once

#include "src/export/formats.h"

#include <limits.h>

/* An item of a comma-separated list, without the space around it. Start from {list, 0}. */
struct list_item {
    const char *text;
    size_t length;
};

/* Moves to the next item that is not empty; false at the end. */
bool pmcsdk_list_next(struct list_item *item);

#define DEFAULT_OUTPUTS "pmcsdk.%p.%n.txt,pmcsdk.%p.%n.html,pmcsdk.%p.%n.pb.gz"

struct outputs {
    char directory[PATH_MAX]; /* what relative paths start from; "" if that is unknown */
    char list[PATH_MAX];      /* "" if there are none */
    bool add_pid;             /* to the paths that have no %p, as a child does */
    bool is_for_tree;         /* only the root of the tree writes them, for all */
};

/* Sets the directory to the current one. */
void pmcsdk_outputs_start_here(struct outputs *outputs);

/* Sets the list, if every path in it has a known format and valid fields. Returns 0 or -errno. */
int pmcsdk_outputs_set(struct outputs *outputs, const char *list, struct error *error);

/* Fails if a path could not be written now, so that a mistake shows at start and
 * not hours later. */
int pmcsdk_outputs_check_folders(const struct outputs *outputs, struct error *error);

/* Fails if there is more than one log to append to. */
int pmcsdk_outputs_check_logs(const struct outputs *outputs, struct error *error);

/* Whether some file's path lacks %p, and so would be the same in another process. */
bool pmcsdk_outputs_can_clash(const struct outputs *outputs);

/* Such as 'p' for %p. */
bool pmcsdk_output_has_field(struct list_item item, char letter);

static inline bool is_for_each_process(const struct outputs *outputs, struct list_item item)
{
    return !outputs->is_for_tree && pmcsdk_output_has_field(item, 'p');
}

/* The first that has the format; its length is 0 if none has. */
struct list_item pmcsdk_outputs_find(const struct outputs *outputs, renderer *render);

bool pmcsdk_outputs_show_times(const struct outputs *outputs);

struct output_fields {
    unsigned dump_number;
    uint64_t unix_ns;
    int pid;
};

/* Appends the path that `item` stands for, and returns its format. "-" stays as it is. */
const struct format *pmcsdk_output_path(const struct outputs *outputs, struct list_item item,
                                        struct output_fields fields, struct buffer *path,
                                        struct error *error);

/* The same, with the number before the extension unless the path has %n. */
const struct format *pmcsdk_output_numbered_path(const struct outputs *outputs,
                                                 struct list_item item, struct output_fields fields,
                                                 struct buffer *path, struct error *error);
