// A thread of the Firefox Profiler's processed format, which has tables of its own. A frame, its
// function and its name have one number there; the names of objects follow those of functions.
#include "base/map.h"
#include "base/memory.h"
#include "export/export.h"
#include "export/json.h"

static void empty_subset(xp_subset *subset, size_t id_limit) {
    if (!subset->ids) {
        subset->ids = xp_alloc(id_limit + 1, sizeof *subset->ids);
        subset->number_plus_one = xp_alloc(id_limit + 1, sizeof *subset->number_plus_one);
    }
    while (subset->count)
        subset->number_plus_one[subset->ids[--subset->count]] = 0;
}

static uint32_t number_in(xp_subset *subset, uint32_t id) {
    if (!subset->number_plus_one[id]) {
        subset->ids[subset->count++] = id;
        subset->number_plus_one[id] = subset->count;
    }
    return subset->number_plus_one[id] - 1;
}

// A stack has to come after its prefix.
static uint32_t stack_number(xp_export *self, uint32_t node, uint32_t *pending) {
    size_t count = 0;
    for (uint32_t at = node; at && !self->track_nodes.number_plus_one[at];
         at = self->nodes[at].parent)
        pending[count++] = at;
    while (count)
        number_in(&self->track_nodes, pending[--count]);
    return number_in(&self->track_nodes, node);
}

static void put_milliseconds(xp_output *out, uint64_t nanoseconds) {
    uint64_t fraction = nanoseconds % 1000000;
    int digits = 6;
    for (; digits && fraction % 10 == 0; digits--)
        fraction /= 10;
    xp_put_number(out, nanoseconds / 1000000, 10, 0, ' ');
    if (digits) {
        xp_put_char(out, '.');
        xp_put_number(out, fraction, 10, digits, '0');
    }
}

static size_t put_sample_stacks(xp_export *self, uint32_t track, xp_output *out) {
    size_t count = 0;
    XP_PUT_ROWS(out, "\"stack\":", self, track, {
        xp_put_number(out, stack_number(self, row->node, self->path), 10, 0, ' ');
        count++;
    });
    return count;
}

static void put_samples(xp_export *self, uint32_t track, bool is_time, xp_output *out) {
    xp_put_string(out, "\"samples\":{");
    size_t count = put_sample_stacks(self, track, out);
    xp_put_format(out, ",\"length\":%zu,\"weightType\":\"%s\"", count,
                  is_time ? "tracing-ms" : "samples");
    XP_PUT_ROWS(out, ",\"time\":", self, track, put_milliseconds(out, row->time));
    if (is_time)
        XP_PUT_ROWS(out, ",\"weight\":", self, track, put_milliseconds(out, row->weight));
    xp_put_string(out, is_time ? ",\"threadCPUDelta\":" : ",\"weight\":");
    XP_PUT_ROWS(out, "", self, track, xp_put_number(out, row->weight, 10, 0, ' '));
}

// Columns that hold one value throughout. Their names end in NULL.
static void put_constants(xp_output *out, size_t count, const char *value,
                          const char *const *names) {
    for (; *names; names++) {
        xp_put_format(out, ",\"%s\":", *names);
        XP_PUT_ARRAY(out, "", count, xp_put_string(out, value));
    }
}

#define PUT_CONSTANTS(out, count, value, ...)                                                      \
    put_constants(out, count, value, (const char *[]){__VA_ARGS__, NULL})

static void put_index(xp_output *out, uint64_t number_plus_one, const char *none) {
    if (number_plus_one)
        xp_put_number(out, number_plus_one - 1, 10, 0, ' ');
    else
        xp_put_string(out, none);
}

static void put_stacks(xp_export *self, xp_output *out) {
    const xp_export_node *nodes = self->nodes;
    const uint32_t *ids = self->track_nodes.ids, count = self->track_nodes.count;
    xp_put_format(out, "},\"stackTable\":{\"length\":%u", count);
    XP_PUT_ARRAY(out, ",\"prefix\":", count,
                 put_index(out, self->track_nodes.number_plus_one[nodes[ids[i]].parent], "null"));
    XP_PUT_NUMBERS(out, ",\"frame\":", count, number_in(&self->track_frames, nodes[ids[i]].frame));
    XP_PUT_NUMBERS(out, ",\"category\":", count, self->frames[nodes[ids[i]].frame].kind);
    PUT_CONSTANTS(out, count, "0", "subcategory");
}

static void put_frames(const xp_export *self, xp_output *out) {
    const uint32_t *ids = self->track_frames.ids, count = self->track_frames.count;
    xp_put_format(out, "},\"frameTable\":{\"length\":%u", count);
    XP_PUT_NUMBERS(out, ",\"func\":", count, i);
    XP_PUT_NUMBERS(out, ",\"category\":", count, self->frames[ids[i]].kind);
    PUT_CONSTANTS(out, count, "-1", "address");
    PUT_CONSTANTS(out, count, "0", "subcategory", "inlineDepth");
    PUT_CONSTANTS(out, count, "null", "nativeSymbol", "innerWindowID", "implementation", "line",
                  "column");
}

static uint64_t resource_plus_one(xp_map *objects, const char *object) {
    if (!*object)
        return 0;
    xp_map_entry *entry = xp_map_ensure(objects, (uintptr_t)object);
    entry->pointer = (char *)object;
    return entry - objects->items + 1;
}

static void put_functions(const xp_export *self, xp_output *out) {
    const uint32_t *ids = self->track_frames.ids, count = self->track_frames.count;
    xp_map objects = {0};
    xp_put_format(out, "},\"funcTable\":{\"length\":%u", count);
    XP_PUT_NUMBERS(out, ",\"name\":", count, i);
    XP_PUT_ARRAY(out, ",\"resource\":", count,
                 put_index(out, resource_plus_one(&objects, self->frames[ids[i]].object), "-1"));
    PUT_CONSTANTS(out, count, "false", "isJS", "relevantForJS");
    PUT_CONSTANTS(out, count, "null", "fileName", "lineNumber", "columnNumber");
    xp_put_format(out, "},\"resourceTable\":{\"length\":%zu", objects.count);
    XP_PUT_NUMBERS(out, ",\"name\":", objects.count, count + i);
    PUT_CONSTANTS(out, objects.count, "0", "type");
    PUT_CONSTANTS(out, objects.count, "null", "lib", "host");
    XP_PUT_ARRAY(out, "},\"stringArray\":", count + objects.count,
                 xp_put_quoted(out, i < count ? self->frames[ids[i]].name
                                              : objects.items[i - count].pointer));
    xp_map_deinit(&objects);
}

void xp_export_put_firefox_track(xp_export *self, uint32_t track, bool is_time, xp_output *output) {
    empty_subset(&self->track_nodes, self->node_count);
    empty_subset(&self->track_frames, self->frame_count);
    put_samples(self, track, is_time, output);
    put_stacks(self, output);
    put_frames(self, output);
    put_functions(self, output);
}
