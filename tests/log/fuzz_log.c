/* A libFuzzer target for the reader of logs, and of workers' letters, and for every format of
 * whatever it makes of them. */
#include "tests/log/fuzz_log.h"

#include "src/export/diff_formats.h"
#include "src/export/formats.h"
#include "src/export/html/html.h"
#include "src/model/fold.h"
#include "src/model/merge.h"
#include "src/sinks/letter_reading.h"
#include "src/sinks/workers.h"
#include "tests/log/read_whole.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* Or hardly any mutation would get past the checksums. */
static void repair_checksums(uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        uint8_t *body = at;
        size_t bytes = 0;

        if (end - at >= LOG_HEADER_BYTES && memcmp(at, LOG_MAGIC, LOG_MAGIC_BYTES) == 0) {
            at += LOG_HEADER_BYTES;
            continue;
        }
        for (unsigned shift = 0; body < end && shift < 21 && (shift == 0 || body[-1] >= 0x80);
             shift += 7)
            bytes |= (size_t)(*body++ & 0x7f) << shift;
        if (bytes + 4 > (size_t)(end - body))
            return;
        const unsigned long checksum = crc32_z(0, at, (size_t)(body - at) + bytes);
        for (at = body + bytes; at < body + bytes + 4; at++)
            *at = (uint8_t)(checksum >> 8 * (at - body - (ptrdiff_t)bytes));
    }
}

/* Gives a few bytes at a time, as a pipe may. */
static size_t trickle(void *source, void *to, size_t most)
{
    struct log_reader *rest = source;
    const size_t bytes = min_u64(min_u64(most, 509), (size_t)(rest->end - rest->at));

    memcpy(to, rest->at, bytes);
    rest->at += bytes;
    return bytes;
}

static enum log_step read_profile(const uint8_t *data, size_t size, struct filter filter,
                                  struct epoch *epoch, struct arena *arena, struct profile *profile)
{
    struct log_reader rest = {.at = data, .end = data + size};
    struct log_reader reader = {.read = trickle, .source = &rest};
    const enum log_step flaw = read_whole(&reader, &filter, epoch, arena, profile).flaw;

    require(!arena->failed);
    return flaw;
}

static struct filter filter_number(size_t number)
{
    static const char *const patterns[] = {"*o*", "1"};
    const struct patterns by_name = {patterns, 1}, by_id = {patterns + 1, 1};
    const struct filter filters[] = {{.threads = by_name},   {.threads = by_id},
                                     {.scopes = by_name},    {.events = by_name},
                                     {.from_unix_ns = 1000}, {.until_unix_ns = UINT64_C(1) << 61}};

    return number < COUNT_OF(filters) ? filters[number] : (struct filter){.from_unix_ns = 0};
}

static void require_printable(const struct buffer *text)
{
    for (size_t i = 0; i < text->size; i++)
        require((unsigned char)text->data[i] >= ' ' || text->data[i] == '\n');
}

static void deliver(struct workers *workers, const struct buffer *letter)
{
    struct envelope envelope;
    struct epoch *epoch = pmcsdk_letter_read(letter, 0, &envelope);

    if (epoch != NULL)
        pmcsdk_workers_admit(workers, epoch, envelope);
    pmcsdk_epoch_free(epoch);
}

/* As if a worker had sent it twice. */
static void read_as_letter(const uint8_t *data, size_t size, size_t choice, struct arena *arena)
{
    const enum detail detail = choice % 2 == 0 ? WITH_STACKS : WITHOUT_STACKS;
    struct workers workers = {.most_bytes = choice * 16 * KIB};
    struct buffer letter = {0};
    struct profile profile;

    pmcsdk_history_fit((struct history_room){.merged_bytes = choice * 16 * KIB});
    pmcsdk_buffer_add(&letter, &(struct envelope){0, choice % 5 == 0, choice / 5},
                      sizeof(struct envelope));
    pmcsdk_buffer_add(&letter, data, size);
    deliver(&workers, &letter);
    deliver(&workers, &letter);
    pmcsdk_workers_age(&workers, choice % 7 * NS_PER_S);
    struct epoch *total = pmcsdk_history_total(OF_TREE, detail);

    require(total != NULL &&
            pmcsdk_workers_add_present(&workers, total, (struct presence){detail, true, 0}) &&
            pmcsdk_make_profile(total, NULL, NULL, arena, &profile));
    letter.size = 0;
    pmcsdk_render_text(&profile, arena, &letter);
    require_printable(&letter);
    pmcsdk_buffer_free(&letter);
    pmcsdk_epoch_free(total);
    pmcsdk_workers_free(&workers);
    pmcsdk_history_reset();
}

static void compare(const struct profile *old, const struct profile *new, size_t choice,
                    struct arena *arena)
{
    const struct diff_side sides[] = {{old, {old}, 1}, {new, {new, old}, 1 + choice % 2}};
    struct diff diff = {.sides = sides,
                        .event = old->event_count != 0 ? old->events[0].name : NULL,
                        .same_work = choice % 3 == 0};
    struct comparison comparison = {.diffs = &diff, .diff_count = 1, .limit_percent = 1};
    struct buffer out = {0};

    require(pmcsdk_diff(&diff, arena));
    pmcsdk_find_regressions(&comparison, arena);
    pmcsdk_render_diff_text(&comparison, arena, &out);
    pmcsdk_render_diff_json(&comparison, arena, &out);
    require_printable(&out);
    pmcsdk_render_diff_html(&comparison, arena, &out);
    pmcsdk_buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static renderer *const texts[] = {pmcsdk_render_text, pmcsdk_render_json, pmcsdk_render_folded,
                                      pmcsdk_render_trace};
    uint8_t *bytes = memcpy(malloc(size + 1), size != 0 ? data : (const uint8_t *)"", size);
    const size_t choice = hash_bytes(bytes, size) % 64;
    struct profile profile, again;
    struct epoch *first = pmcsdk_epoch_new(), *second = pmcsdk_epoch_new();
    struct arena arena = {0};
    struct buffer out = {0};

    if (choice % 8 != 0)
        repair_checksums(bytes, bytes + size);
    read_as_letter(bytes, size, choice, &arena);
    read_profile(bytes, size, filter_number(choice / 4), first, &arena, &profile);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts[i](&profile, &arena, &out);
    require_printable(&out);
    (choice % 2 == 0 ? pmcsdk_render_pprof : pmcsdk_render_html)(&profile, &arena, &out);

    out.size = 0;
    pmcsdk_render_log(&profile, &arena, &out);
    require(read_profile((const uint8_t *)out.data, out.size, filter_number(SIZE_MAX), second,
                         &arena, &again) == STEP_FINISHED);
    compare(&profile, &again, choice, &arena);

    require(pmcsdk_epoch_merge(second, first));
    struct epoch *folded = pmcsdk_epoch_fold(second, choice * KIB, "it was large", "no matter");
    require(folded != NULL && pmcsdk_make_profile(folded, NULL, NULL, &arena, &again));

    require(!out.failed && !arena.failed);
    pmcsdk_buffer_free(&out);
    pmcsdk_arena_clear(&arena);
    pmcsdk_epoch_free(folded);
    pmcsdk_epoch_free(second);
    pmcsdk_epoch_free(first);
    free(bytes);
    return 0;
}
