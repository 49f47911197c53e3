#include "src/symbols/helper/answers.h"

#include "src/symbols/suffixes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void pmcsdk_exit_for_memory(void)
{
    _exit(HELPER_OUT_OF_MEMORY);
}

void pmcsdk_check_memory(void)
{
    if (errno == ENOMEM)
        pmcsdk_exit_for_memory();
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (memory == NULL)
        pmcsdk_exit_for_memory();
    return memory;
}

struct answers pmcsdk_answers_begin(const uint64_t *addresses, size_t count, int answers_fd)
{
    FILE *out = fdopen(answers_fd, "w");

    if (out == NULL)
        pmcsdk_exit_for_memory();
    return (struct answers){addresses, allocate(count + 1, sizeof(struct place)), count, count,
                            out};
}

void pmcsdk_place_push_frame(struct place *place, struct source_frame function)
{
    struct source_frame *frame = allocate(1, sizeof *frame);

    *frame = function;
    frame->caller = place->innermost;
    place->innermost = frame;
    place->depth++;
}

void pmcsdk_place_drop_frames(struct place *place)
{
    for (struct source_frame *frame; (frame = place->innermost) != NULL; free(frame))
        place->innermost = frame->caller;
    place->depth = place->flags = 0;
}

static void send_bytes(const struct answers *answers, const void *data, size_t bytes)
{
    if (bytes != 0 && fwrite(data, bytes, 1, answers->out) != 1)
        _exit(HELPER_LOST_ITS_HOST);
}

void pmcsdk_answers_flush(const struct answers *answers)
{
    if (fflush(answers->out) != 0)
        _exit(HELPER_LOST_ITS_HOST);
}

static uint32_t length_of(const char *text)
{
    return text != NULL ? (uint32_t)strnlen(text, MAX_NAME_BYTES - 1) : 0;
}

static void send_frames(const struct answers *answers, const struct source_frame *frame)
{
    const struct frame_header header = {
        (uint32_t)min_u64(length_of(frame->name), is_mangled(frame->name)
                                                      ? length_without_suffixes(frame->name)
                                                      : SIZE_MAX),
        length_of(frame->file), length_of(frame->home), frame->line};

    if (frame->caller != NULL)
        send_frames(answers, frame->caller);
    send_bytes(answers, &header, sizeof header);
    send_bytes(answers, frame->name, header.name_bytes);
    send_bytes(answers, frame->file, header.file_bytes);
    send_bytes(answers, frame->home, header.home_bytes);
}

void pmcsdk_answers_send(struct answers *answers, struct place *place)
{
    const struct answer_header header = {(uint32_t)(place - answers->places), place->depth,
                                         place->flags};

    send_bytes(answers, &header, sizeof header);
    send_frames(answers, place->innermost);
    pmcsdk_place_drop_frames(place);
    place->stage = ANSWERED;
    answers->unanswered--;
}

void pmcsdk_answers_finish(const struct answers *answers, uint32_t flags)
{
    const struct answer_header end = {END_OF_ANSWERS, 0, flags};

    send_bytes(answers, &end, sizeof end);
    pmcsdk_answers_flush(answers);
    _exit(HELPER_FINISHED);
}
