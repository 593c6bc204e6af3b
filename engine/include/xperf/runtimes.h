#pragma once
#include "xperf/frame_walk.h"
#include "xperf/unwinding.h"

// Language runtimes, whose frames a recorder adds to the native ones. Modules describe them, and
// are asked two things on the recorder's thread: how to walk the frames of a binary that exports
// their symbol, and what a frame that has not been seen before is called.

// An ELF file, while a module is being asked about it.
typedef struct xp_runtime_binary xp_runtime_binary;

enum { XP_MOST_EVALUATORS = 4 };

typedef struct xp_address_range {
    uint64_t start, end;
} xp_address_range;

// The strings of an answer last until the next request.
typedef struct xp_runtime_request {
    uint32_t number;     // of the description
    const char *problem; // a note for the user, or NULL

    // To describe a binary. The answer is `described`, the walk and the evaluators.
    const char *module_path, *binary_path;
    xp_runtime_binary *binary; // NULL in a request for a name
    bool described;
    xp_frame_walk *walk;
    xp_address_range evaluators[XP_MOST_EVALUATORS]; // at their link addresses

    // To name a frame, from the items of its fields. With no `name` it is left out.
    const uint8_t *fields;
    size_t fields_size;
    const char *name, *file;
    uint32_t line;
} xp_runtime_request;

typedef void (*xp_runtime_service)(void *context, void *request);

// Both are for before the recorder starts.
void xp_unwinding_serve_runtimes(xp_unwinding *unwinding, xp_runtime_service service,
                                 void *context);
void xp_unwinding_add_runtime(xp_unwinding *unwinding, const char *language, const char *symbol,
                              const char *module_path);
// For when it has stopped. NULL past the last.
const char *xp_unwinding_runtime_note(const xp_unwinding *unwinding, size_t index);

// A defined symbol's link addresses. False if there is none.
bool xp_runtime_binary_symbol(xp_runtime_binary *binary, const char *name, xp_address_range *range);
// The file's bytes at a link address, or NULL.
const char *xp_runtime_binary_bytes(xp_runtime_binary *binary, uint64_t address, size_t size);
// The link address of the first of these bytes among its constants, or 0.
uint64_t xp_runtime_binary_find(xp_runtime_binary *binary, const char *bytes, size_t size);
