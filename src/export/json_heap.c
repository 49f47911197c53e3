/* Where the heap is, and the resident size, in the JSON report. */
#include "src/analysis/heap_summary.h"
#include "src/analysis/summary.h"
#include "src/export/json_parts.h"

static void write_place(struct json *json, const struct profile *profile,
                        const struct profile_event *event, const struct heap_place *place)
{
    const bool is_live = event->measure == MEASURES_LIVE_BYTES;
    struct frame_walk callers = place->site.callers;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_frame(json, profile, place->site.frame);
    pmcsdk_json_begin(json, "callers", "[");
    for (const struct profile_frame *frame; (frame = pmcsdk_next_frame(&callers)) != NULL;)
        pmcsdk_json_text(json, NULL, profile->functions[frame->function].name);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_text(json, "event", event->name);
    pmcsdk_json_number(json, "bytes", place->bytes);
    pmcsdk_json_number(json, "error", pmcsdk_chance_error(place->variance));
    pmcsdk_json_number(json, "blocks", place->objects);
    pmcsdk_json_number_if(json, "growth_per_hour", is_live, place->ages.growth_per_hour);
    pmcsdk_json_number_if(json, "mean_age_ms", is_live, place->ages.mean_ms);
    pmcsdk_json_number_if(json, "oldest_ms", is_live, place->ages.oldest_ms);
    pmcsdk_json_labels(json, "labels", (struct label_set){&place->label, place->label.key != NULL});
    pmcsdk_json_end(json, "}");
}

void pmcsdk_json_heap(struct json *json, const struct profile *profile, struct arena *scratch)
{
    const uint64_t total = resident_total(&profile->resident);

    if (pmcsdk_find_event(profile, is_of_heap) == NO_INDEX && total == 0)
        return;
    pmcsdk_json_begin(json, "heap_lines", "[");
    for (uint32_t event = 0; event < profile->event_count; event++) {
        if (!is_of_heap(&profile->events[event]))
            continue;
        const struct heap_summary heap = pmcsdk_summarize_heap(profile, event, scratch);

        for (uint32_t i = 0; i < heap.count; i++)
            write_place(json, profile, &profile->events[event], &heap.places[i]);
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "resident", "{");
    pmcsdk_json_number_if(json, "total", total != 0, total);
    for (size_t i = 0; i < RESIDENT_PARTS; i++)
        pmcsdk_json_number_if(json, pmcsdk_resident_words[i].key, total != 0,
                              profile->resident.bytes[i]);
    pmcsdk_json_end(json, "}");
}
