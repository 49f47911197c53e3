#include "src/cli/counting/stat_output.h"

#include "src/cli/tool.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct stat_format *stat_format_of(const char *path)
{
    static const struct stat_format *const formats[] = {&stat_as_text, &stat_as_json, &stat_as_log};
    const char *extension = strrchr(path, '.');

    for (size_t i = 0; extension != NULL && i < COUNT_OF(formats); i++)
        if (strcasecmp(extension, formats[i]->extension) == 0)
            return formats[i];
    return NULL;
}

static bool complain_of_writing(const struct stat_output *output)
{
    complain("cannot write '%s': %s", output->path != NULL ? output->path : "stderr",
             strerror(errno));
    return false;
}

bool stat_output_open(struct stat_output *output, const struct run *run)
{
    const bool is_new = output->path != NULL && access(output->path, F_OK) != 0;

    output->file = output->path != NULL ? fopen(output->path, "ae") : stderr;
    if (output->file == NULL)
        return complain_of_writing(output);
    output->is_blank = is_new;
    for (unsigned i = 0;
         (run->with_exits || run->with_switches) && i <= output->format->parts_exits; i++)
        if ((output->spools[i] = open_temporary()) == NULL)
            return false;
    return true;
}

/* A failure stays in the buffer or the file, to be found at the end. */
static void flush_text(struct stat_output *output, FILE *file)
{
    if (output->text.size != 0)
        (void)fwrite(output->text.data, 1, output->text.size, file);
    output->text.size = 0;
}

void stat_output_add(struct stat_output *output, const struct run *run,
                     const struct reading *reading)
{
    const unsigned part = output->format->parts_exits && reading->occasion != LOG_EXIT;

    output->format->reading(&output->text, run, reading, !output->has_readings[part]);
    output->has_readings[part] = true;
    flush_text(output, output->spools[part]);
}

static bool copy_spool(FILE *spool, FILE *file)
{
    char block[16 * KIB];

    if (spool == NULL)
        return true;
    if (ferror(spool) || fseek(spool, 0, SEEK_SET) != 0)
        return false;
    for (size_t bytes; (bytes = fread(block, 1, sizeof block, spool)) != 0;)
        (void)fwrite(block, 1, bytes, file);
    return !ferror(spool);
}

static bool empty_file(FILE *file)
{
    struct stat status;

    return fstat(fileno(file), &status) == 0 &&
           (!S_ISREG(status.st_mode) || ftruncate(fileno(file), 0) == 0);
}

bool stat_output_write(struct stat_output *output, const struct run *run)
{
    const struct stat_format *format = output->format;
    FILE *file = output->file;
    bool whole = output->path == NULL || empty_file(file);

    output->is_blank = false;
    format->head(&output->text, run);
    flush_text(output, file);
    whole = copy_spool(output->spools[0], file) && whole;
    if (format->middle != NULL)
        format->middle(&output->text, run);
    flush_text(output, file);
    whole = copy_spool(output->spools[1], file) && whole;
    format->tail(&output->text, run);
    flush_text(output, file);
    return (whole && !output->text.failed && fflush(file) == 0 && !ferror(file)) ||
           complain_of_writing(output);
}

void stat_output_close(struct stat_output *output)
{
    for (size_t i = 0; i < COUNT_OF(output->spools); i++)
        if (output->spools[i] != NULL)
            (void)fclose(output->spools[i]);
    if (output->file != NULL && output->path != NULL)
        (void)fclose(output->file);
    if (output->path != NULL && output->is_blank)
        unlink(output->path);
    pmcsdk_buffer_free(&output->text);
}
