#include "src/settings/outputs.h"

#include "src/export/words.h"
#include "src/kern_iface/destination.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool pmcsdk_list_next(struct list_item *item)
{
    item->text += item->length;
    item->text += strspn(item->text, ", \t\r\n");
    item->length = strcspn(item->text, ",");
    while (item->length > 0 && strchr(" \t\r\n", item->text[item->length - 1]) != NULL)
        item->length--;
    return item->length > 0;
}

static bool is_stderr(struct list_item item)
{
    return item.length == 1 && item.text[0] == '-';
}

static renderer *format_of(struct list_item item)
{
    const struct format *format = pmcsdk_format_at_end(item.text, item.length);
    return format != NULL ? format->render : NULL;
}

bool pmcsdk_output_has_field(struct list_item item, char letter)
{
    for (size_t i = 0; i + 1 < item.length; i++)
        if (item.text[i] == '%' && item.text[++i] == letter)
            return true;
    return false;
}

void pmcsdk_outputs_start_here(struct outputs *outputs)
{
    if (getcwd(outputs->directory, sizeof outputs->directory) == NULL)
        outputs->directory[0] = '\0';
}

static bool add_field(struct buffer *path, char letter, struct output_fields fields)
{
    if (letter == 'p')
        pmcsdk_buffer_printf(path, "%d", fields.pid);
    else if (letter == 'n')
        pmcsdk_buffer_printf(path, "%u", fields.dump_number);
    else if (letter == 't')
        pmcsdk_buffer_text(path, pmcsdk_utc_word(fields.unix_ns, true).text);
    else if (letter == '%')
        pmcsdk_buffer_text(path, "%");
    else
        return false;
    return true;
}

const struct format *pmcsdk_output_path(const struct outputs *outputs, struct list_item item,
                                        struct output_fields fields, struct buffer *path,
                                        struct error *error)
{
    const size_t start = path->size;

    pmcsdk_buffer_add(path, item.text, item.length);
    const char *as_typed = pmcsdk_buffer_string(path);
    const struct format *format = path->failed ? NULL : pmcsdk_format_of(as_typed + start, error);
    if (format != NULL && !is_stderr(item)) {
        const size_t stem = item.length - strlen(format->extension);

        path->size = start;
        if (item.text[0] != '/' && outputs->directory[0] != '\0')
            pmcsdk_buffer_printf(path, "%s/",
                                 strcmp(outputs->directory, "/") != 0 ? outputs->directory : "");
        for (size_t i = 0; i < stem; i++) {
            if (item.text[i] != '%') {
                pmcsdk_buffer_add(path, &item.text[i], 1);
            } else if (!add_field(path, item.text[++i], fields)) {
                pmcsdk_fail(error, EINVAL,
                            "'%.*s' has the unknown field '%%%c'; use %%p, %%n, %%t or %%%%",
                            (int)item.length, item.text, item.text[i]);
                return NULL;
            }
        }
        if (outputs->add_pid && !pmcsdk_output_has_field(item, 'p'))
            pmcsdk_buffer_printf(path, ".%d", fields.pid);
        pmcsdk_buffer_add(path, item.text + stem, item.length - stem);
    }
    if (!path->failed)
        return format;
    pmcsdk_fail(error, ENOMEM, "out of memory for the path '%.*s'", (int)item.length, item.text);
    return NULL;
}

const struct format *pmcsdk_output_numbered_path(const struct outputs *outputs,
                                                 struct list_item item, struct output_fields fields,
                                                 struct buffer *path, struct error *error)
{
    const struct format *format = pmcsdk_output_path(outputs, item, fields, path, error);

    if (format == NULL || is_stderr(item) || pmcsdk_output_has_field(item, 'n'))
        return format;
    const size_t tail = strlen(format->extension);

    path->size -= tail;
    pmcsdk_buffer_printf(path, ".%u%.*s", fields.dump_number, (int)tail,
                         item.text + item.length - tail);
    return format;
}

typedef int path_check(struct list_item item, const char *path, struct error *error);

static int check_each(const struct outputs *outputs, const char *list, path_check *check,
                      struct error *error)
{
    struct buffer path = {0};
    int result = 0;

    for (struct list_item item = {list, 0}; result == 0 && pmcsdk_list_next(&item); path.size = 0) {
        if (pmcsdk_output_path(outputs, item, (struct output_fields){1, 0, getpid()}, &path,
                               error) == NULL)
            result = path.failed ? -ENOMEM : -EINVAL;
        else if (check != NULL && !is_stderr(item) && pmcsdk_buffer_string(&path) == path.data)
            result = check(item, path.data, error);
    }
    pmcsdk_buffer_free(&path);
    return result;
}

int pmcsdk_outputs_set(struct outputs *outputs, const char *list, struct error *error)
{
    struct list_item first = {list, 0};

    if (strlen(list) >= sizeof outputs->list)
        return pmcsdk_fail(error, ENAMETOOLONG, "the list of outputs is over %zu bytes long",
                           sizeof outputs->list - 1);
    const int result = check_each(outputs, list, NULL, error);
    pmcsdk_list_next(&first); /* which leaves "" of a list that has only separators */
    if (result == 0)
        memmove(outputs->list, first.text, strlen(first.text) + 1);
    return result;
}

static int check_folder(struct list_item item, const char *path, struct error *error)
{
    const char *typed_slash = memrchr(item.text, '/', item.length);
    const struct list_item typed_folder = {
        item.text, typed_slash != NULL ? (size_t)(typed_slash - item.text) : 0};

    if (pmcsdk_output_has_field(typed_folder, 'n') || pmcsdk_output_has_field(typed_folder, 't'))
        return 0; /* it is another folder each time */
    const int code = -pmcsdk_destination_check(path);
    if (code == 0)
        return 0;
    return pmcsdk_fail(error, code, "cannot write '%s': %s; %s", path,
                       pmcsdk_output_errno_text(code),
                       code == ENOENT                       ? "create its folder"
                       : code == EISDIR || code == EPLANTED ? "choose another path"
                                                            : "choose another folder");
}

int pmcsdk_outputs_check_folders(const struct outputs *outputs, struct error *error)
{
    return check_each(outputs, outputs->list, check_folder, error);
}

int pmcsdk_outputs_check_logs(const struct outputs *outputs, struct error *error)
{
    struct list_item item = pmcsdk_outputs_find(outputs, pmcsdk_render_log);

    while (item.length != 0 && pmcsdk_list_next(&item))
        if (format_of(item) == pmcsdk_render_log)
            return pmcsdk_fail(error, EINVAL,
                               "only one .pmclog can be appended to; leave out '%.*s'",
                               (int)item.length, item.text);
    return 0;
}

struct list_item pmcsdk_outputs_find(const struct outputs *outputs, renderer *render)
{
    struct list_item item = {outputs->list, 0};

    while (pmcsdk_list_next(&item) && format_of(item) != render)
        continue;
    return item;
}

bool pmcsdk_outputs_show_times(const struct outputs *outputs)
{
    for (struct list_item item = {outputs->list, 0}; pmcsdk_list_next(&item);)
        if (pmcsdk_format_at_end(item.text, item.length)->shows_times)
            return true;
    return false;
}

bool pmcsdk_outputs_can_clash(const struct outputs *outputs)
{
    for (struct list_item item = {outputs->list, 0}; pmcsdk_list_next(&item);)
        if (!is_stderr(item) && !pmcsdk_output_has_field(item, 'p'))
            return true;
    return false;
}
