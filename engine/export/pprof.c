// pprof's profile.proto, gzipped. A frame is a location with one line.
#include <zlib.h>

#include "base/memory.h"
#include "base/varint.h"
#include "export/export.h"

enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING_TABLE };
enum { TIME_NANOS = 9, DURATION_NANOS, PERIOD_TYPE, COMMENT = 13, DEFAULT_SAMPLE_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_NAME = 1, LABEL_TEXT };
enum { ID = 1 };
enum { MAPPING_FILE = 5, HAS_FUNCTIONS = 7, HAS_FILE_NAMES, HAS_LINES, HAS_INLINE_FRAMES };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

typedef struct writer {
    const xp_export *export;
    const xp_pprof_header *header;
    xp_output profile, message, part; // each lies inside the one before
    xp_interner strings, mappings, functions;
} writer;

static void put_number(xp_output *out, unsigned field, uint64_t value) {
    xp_put_varint(out, field << 3);
    xp_put_varint(out, value);
}

static void put_bytes(xp_output *out, unsigned field, const char *bytes, size_t size) {
    xp_put_varint(out, field << 3 | 2);
    xp_put_varint(out, size);
    if (size)
        xp_put(out, bytes, size);
}

static void move_into(xp_output *out, unsigned field, xp_output *inner) {
    put_bytes(out, field, inner->bytes, inner->size);
    inner->size = 0;
}

static void put_text(writer *self, xp_output *out, unsigned field, const char *text) {
    put_number(out, field, xp_intern(&self->strings, text, strlen(text)));
}

static void put_type(writer *self, unsigned field, const char *const *type) {
    put_text(self, &self->message, TYPE_NAME, type[0]);
    put_text(self, &self->message, TYPE_UNIT, type[1]);
    move_into(&self->profile, field, &self->message);
}

static void put_header(writer *self) {
    const xp_pprof_header *header = self->header;
    for (size_t i = 0; i < 2ULL * header->event_count; i++)
        put_type(self, SAMPLE_TYPE, header->types + 2 * i);
    put_type(self, PERIOD_TYPE, header->types + 2);
    put_text(self, &self->profile, DEFAULT_SAMPLE_TYPE, header->types[2]);
    put_number(&self->profile, TIME_NANOS, header->start);
    put_number(&self->profile, DURATION_NANOS, header->duration);
    for (size_t i = 0; i < header->comment_count; i++)
        put_text(self, &self->profile, COMMENT, header->comments[i]);
}

static void put_sample(writer *self, uint32_t track, const xp_export_row *row) {
    const xp_pprof_header *header = self->header;
    const xp_export_node *nodes = self->export->nodes;
    for (uint32_t node = row->node; node; node = nodes[node].parent)
        xp_put_varint(&self->part, nodes[node].frame + 1ULL);
    move_into(&self->message, SAMPLE_LOCATIONS, &self->part);
    for (uint32_t event = 0; event < header->event_count; event++) {
        bool is_own = event == header->event_of_track[track];
        xp_put_varint(&self->part, is_own ? row->samples : 0);
        xp_put_varint(&self->part, is_own ? row->weight : 0);
    }
    move_into(&self->message, SAMPLE_VALUES, &self->part);
    for (size_t i = 0; i < header->label_count; i++) {
        put_text(self, &self->part, LABEL_NAME, header->labels[i]);
        put_text(self, &self->part, LABEL_TEXT,
                 header->labels[(track + 1ULL) * header->label_count + i]);
        move_into(&self->message, SAMPLE_LABEL, &self->part);
    }
    move_into(&self->profile, SAMPLE, &self->message);
}

// It claims all there is to know, so that pprof does not go looking for the object.
static uint64_t mapping_id(writer *self, const char *object) {
    size_t before = self->mappings.count;
    uint64_t id = xp_intern(&self->mappings, object, strlen(object)) + 1ULL;
    if (id > before) {
        put_number(&self->message, ID, id);
        put_text(self, &self->message, MAPPING_FILE, object);
        for (unsigned field = HAS_FUNCTIONS; field <= HAS_INLINE_FRAMES; field++)
            put_number(&self->message, field, 1);
        move_into(&self->profile, MAPPING, &self->message);
    }
    return id;
}

static uint64_t function_id(writer *self, const xp_export_frame *frame) {
    const char *identity[] = {frame->name, frame->object, frame->file};
    size_t before = self->functions.count;
    uint64_t id = xp_intern(&self->functions, identity, sizeof identity) + 1ULL;
    if (id > before) {
        put_number(&self->message, ID, id);
        put_text(self, &self->message, FUNCTION_NAME, frame->name);
        put_text(self, &self->message, FUNCTION_FILE, frame->file);
        move_into(&self->profile, FUNCTION, &self->message);
    }
    return id;
}

static void put_locations(writer *self) {
    const xp_export_frame *frames = self->export->frames;
    // pprof takes the first mapping for the program.
    for (uint32_t i = 0; i < self->export->frame_count && !self->mappings.count; i++)
        if (frames[i].kind == XP_FRAME_USER && *frames[i].object == '/' &&
            !strstr(frames[i].object, ".so"))
            mapping_id(self, frames[i].object);
    for (uint32_t i = 0; i < self->export->frame_count; i++) {
        uint64_t mapping = mapping_id(self, frames[i].object);
        put_number(&self->part, LINE_FUNCTION, function_id(self, &frames[i]));
        put_number(&self->part, LINE_NUMBER, frames[i].line);
        put_number(&self->message, ID, i + 1ULL);
        put_number(&self->message, LOCATION_MAPPING, mapping);
        move_into(&self->message, LOCATION_LINE, &self->part);
        move_into(&self->profile, LOCATION, &self->message);
    }
}

static xp_error *put_gzipped(const xp_output *plain, xp_output *output) {
    enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8, CHUNK = 1 << 16 };
    if (plain->size > INT32_MAX)
        return xp_error_new("a pprof file holds at most 2 GiB; use --max-stack or a filter");
    z_stream stream = {.next_in = (Bytef *)plain->bytes, .avail_in = plain->size};
    int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    while (status == Z_OK) {
        stream.next_out = (Bytef *)xp_output_room(output, CHUNK);
        stream.avail_out = CHUNK;
        status = deflate(&stream, Z_FINISH);
        output->size += CHUNK - stream.avail_out;
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END ? NULL : xp_error_new("cannot compress: %s", zError(status));
}

xp_error *xp_export_put_pprof(xp_export *stacks, const xp_pprof_header *header, xp_output *output) {
    writer self = {stacks, header, {.fd = -1}, {.fd = -1}, .part = {.fd = -1}};
    xp_intern(&self.strings, "", 0);
    put_header(&self);
    for (uint32_t track = 0; track < stacks->tracks.count; track++) {
        XP_EACH_ROW (stacks, track, row) {
            put_sample(&self, track, row);
        }
    }
    put_locations(&self);
    for (size_t i = 0; i < self.strings.count; i++)
        put_bytes(&self.profile, STRING_TABLE, self.strings.items[i].bytes,
                  self.strings.items[i].size);
    xp_error *error = put_gzipped(&self.profile, output);
    xp_output_deinit(&self.profile);
    xp_output_deinit(&self.message);
    xp_output_deinit(&self.part);
    xp_interner_deinit(&self.strings);
    xp_interner_deinit(&self.mappings);
    xp_interner_deinit(&self.functions);
    return error;
}
