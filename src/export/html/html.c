/* The page is the same in every report, and is followed by the data as JSON. That is the only place
 * for users' text, and the JSON writer leaves no '<' in it, so no name can become markup. */
#include "src/export/html/html.h"

#include "src/export/html/data.h"
#include "src/export/html/page.h"
#include "src/kern_iface/zlib_calls.h"

/* A gzip file ends with the length of its contents. */
static void add_page(struct arena *scratch, struct buffer *out)
{
    const struct zlib_calls *zlib = pmcsdk_zlib();
    const unsigned char *length = pmcsdk_html_page + pmcsdk_html_page_bytes - 4;
    z_stream stream = pmcsdk_zlib_stream(pmcsdk_html_page, pmcsdk_html_page_bytes, scratch);

    stream.avail_out = (uInt)(length[0] | length[1] << 8 | length[2] << 16);
    stream.next_out = pmcsdk_buffer_extend(out, stream.avail_out);
    if (zlib == NULL || stream.next_out == NULL ||
        zlib->inflateInit2_(&stream, GZIP_WINDOW_BITS, ZLIB_VERSION, (int)sizeof stream) != Z_OK) {
        out->failed = true;
        return;
    }
    out->failed |= zlib->inflate(&stream, Z_FINISH) != Z_STREAM_END;
}

struct json pmcsdk_html_begin(const struct profile *const *profiles, size_t count,
                              struct arena *scratch, struct buffer *out)
{
    struct json json = {.out = out};

    add_page(scratch, out);
    pmcsdk_buffer_text(out, "<script type=\"application/json\" id=\"data\">");
    pmcsdk_json_begin(&json, NULL, "{");
    pmcsdk_json_begin(&json, "profiles", "[");
    for (size_t i = 0; i < count; i++) {
        pmcsdk_json_begin(&json, NULL, "{");
        pmcsdk_html_profile_data(&json, profiles[i], scratch);
        pmcsdk_html_packed_data(&json, profiles[i], scratch);
        pmcsdk_json_end(&json, "}");
    }
    pmcsdk_json_end(&json, "]");
    return json;
}

void pmcsdk_html_end(struct json *json)
{
    pmcsdk_json_end(json, "}");
    pmcsdk_buffer_text(json->out, "</script>\n</body>\n</html>\n");
}

void pmcsdk_render_html(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    struct json json = pmcsdk_html_begin(&profile, 1, scratch, out);

    pmcsdk_html_end(&json);
}
