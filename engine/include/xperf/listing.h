#pragma once
#include "xperf/disassembly.h"
#include "xperf/output.h"
#include "xperf/symbols.h"

// The instructions of one function. Offsets count from its start.

typedef struct xp_listed {
    uint64_t offset;
    int64_t target; // the offset that it jumps to, or -1 unless that is in this function
    size_t text_at;
    uint32_t size, text_size;
    const char *file;    // the innermost source position, or NULL
    const char *inlined; // its function, if that was inlined here
    uint32_t line;
} xp_listed;

// Starts as zeros, and serves one function after another.
typedef struct xp_listing {
    xp_listed *items;
    size_t count, capacity;
    xp_output texts;
} xp_listing;

typedef struct xp_listing_request {
    xp_dso *dso;
    uint64_t start, size;
    const uint8_t *code;
    xp_disassembler *disassembler; // with none, only the sampled offsets are listed
    const uint64_t *sampled;       // in order
    size_t sampled_count;
    bool with_source;
} xp_listing_request;

void xp_listing_read(xp_listing *self, const xp_listing_request *request);
void xp_listing_deinit(xp_listing *self);
