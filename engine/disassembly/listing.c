#include "xperf/listing.h"

#include "base/memory.h"
#include "base/output.h"

enum { MOST_INLINED = 2 }; // enough to tell whether the innermost function was inlined

static void put_hex(xp_output *texts, const char *lead, uint64_t number, int least_digits) {
    xp_put_string(texts, lead);
    xp_put_number(texts, number, 16, least_digits, '0');
}

// What to call the place at this distance from the function's start.
static void put_target(xp_output *texts, const xp_listing_request *request, uint64_t distance,
                       const char *address) {
    // A jitdump's offsets say nothing of how far apart two functions lay.
    if (distance < request->size || request->dso->identity.kind == XP_DSO_JITDUMP ||
        request->dso->identity.kind == XP_DSO_ANONYMOUS) {
        bool before = (int64_t)distance < 0;
        put_hex(texts, before ? "-0x" : "+0x", before ? -distance : distance, 1);
        return;
    }
    uint64_t offset = request->start + distance;
    const xp_symbol *symbol = xp_dso_find_symbol(request->dso, offset);
    xp_put_string(texts, symbol ? xp_dso_symbol_name(request->dso, symbol) : address);
    if (symbol && offset > symbol->start)
        put_hex(texts, "+0x", offset - symbol->start, 1);
}

static xp_listed decode(xp_output *texts, const xp_listing_request *request, uint64_t linked,
                        uint64_t offset, uint64_t limit) {
    xp_instruction decoded;
    const uint8_t *code = request->code + offset;
    xp_disassemble(request->disassembler, code, limit - offset, linked + offset, &decoded);
    xp_listed listed = {offset, .target = -1, .text_at = texts->size, .size = decoded.size};
    if (!decoded.text) {
        for (uint32_t i = 0; i < decoded.size; i++)
            put_hex(texts, i ? " " : ".byte   ", code[i], 2);
    } else if (decoded.target_at) {
        uint64_t distance = decoded.target - linked;
        xp_output_write(texts, decoded.text, decoded.target_at);
        put_target(texts, request, distance, decoded.text + decoded.target_at);
        listed.target = distance < request->size ? (int64_t)distance : -1;
    } else {
        xp_put_string(texts, decoded.text);
    }
    listed.text_size = texts->size - listed.text_at;
    return listed;
}

// A sampled address begins an instruction, so decoding falls back into step there after data.
static void disassemble(xp_listing *self, const xp_listing_request *request) {
    uint64_t linked = xp_dso_link_address(request->dso, request->start), offset = 0;
    for (size_t next = 0; next <= request->sampled_count; next++) {
        bool is_inside = next < request->sampled_count && request->sampled[next] < request->size;
        uint64_t limit = is_inside ? request->sampled[next] : request->size;
        while (offset < limit) {
            xp_listed listed = decode(&self->texts, request, linked, offset, limit);
            *XP_APPEND(*self) = listed;
            offset += listed.size;
        }
    }
}

static void add_source(xp_listed *listed, const xp_listing_request *request) {
    xp_source_frame frames[MOST_INLINED];
    size_t count =
        xp_dso_find_source(request->dso, request->start + listed->offset, frames, MOST_INLINED);
    if (!count || !frames[0].file)
        return;
    listed->file = frames[0].file;
    listed->line = frames[0].line;
    listed->inlined = count > 1 ? frames[0].function : NULL;
}

void xp_listing_read(xp_listing *self, const xp_listing_request *request) {
    self->count = self->texts.size = 0;
    self->texts.fd = -1;
    if (request->disassembler)
        disassemble(self, request);
    else
        for (size_t i = 0; i < request->sampled_count; i++)
            *XP_APPEND(*self) = (xp_listed){request->sampled[i], .target = -1};
    for (size_t i = 0; request->with_source && i < self->count; i++)
        add_source(&self->items[i], request);
}

void xp_listing_deinit(xp_listing *self) {
    free(self->items);
    xp_output_deinit(&self->texts);
}
