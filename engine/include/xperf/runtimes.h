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

typedef struct xp_frame_name {
    const char *name, *file;
    uint32_t line;
} xp_frame_name;

enum { XP_MOST_FRAME_VALUES = 3, XP_MOST_INLINED_FRAMES = 128 };
enum { XP_MOST_PINS = 16, XP_MOST_PINNED_BYTES = 2048 };

// A register by its DWARF number, or the word at that offset from the frame pointer.
typedef struct xp_frame_value {
    int32_t number;
    bool is_register;
} xp_frame_value;

// The frame of some generated code.
typedef struct xp_frame_shape {
    int32_t size;         // with the return address; 0 if the frame pointer leads to the caller
    bool saves_fp;        // with a size: just below the return address
    int32_t caller_sp_at; // without: where the caller's stack pointer is kept, or 0
    int32_t return_at;    // and the return address, or 0 for the usual place
    uint32_t value_count;
    xp_frame_value values[XP_MOST_FRAME_VALUES]; // those that tell which function it runs
} xp_frame_shape;

typedef enum xp_code_question_kind {
    XP_ASKS_OF_LEAF,   // the address was about to run
    XP_ASKS_OF_CALLER, // it is a return address
    XP_ASKS_OF_VALUES,
} xp_code_question_kind;

// See capture/generated_code.h.
typedef struct xp_code_question {
    xp_code_question_kind kind;
    int32_t pid;
    uint64_t process; // a number that no other has
    uint64_t base, round;
    bool may_tune;
    uint64_t address, values[XP_MOST_FRAME_VALUES];
} xp_code_question;

typedef struct xp_code_answer {
    xp_frame_shape shape;
    bool has_frames; // else the address stays as it is
    uint32_t frame_count, pin_count, pinned_size;
    xp_frame_name frames[XP_MOST_INLINED_FRAMES]; // innermost first
    xp_address_range pins[XP_MOST_PINS];
    char pinned[XP_MOST_PINNED_BYTES]; // what the module found there
} xp_code_answer;

// The strings of an answer last until the next request.
typedef struct xp_runtime_request {
    uint32_t number;     // of the description
    const char *problem; // a note for the user, or NULL

    // To describe a binary. The answer is `described`, the walk and the evaluators.
    const char *module_path, *binary_path;
    xp_runtime_binary *binary; // NULL in a request for a name
    bool described;
    bool walks, knows_generated_code;
    xp_frame_walk *walk;
    xp_address_range evaluators[XP_MOST_EVALUATORS]; // at their link addresses

    // To name a frame, from the items of its fields. With no name it is left out.
    const uint8_t *fields;
    size_t fields_size;
    xp_frame_name frame;

    // About generated code. There is no answer if the module does not know.
    const xp_code_question *code;
    const xp_code_answer *answer;
} xp_runtime_request;

typedef void (*xp_runtime_service)(void *context, void *request);

// These three are for before the recorder starts.
void xp_unwinding_serve_runtimes(xp_unwinding *unwinding, xp_runtime_service service,
                                 void *context);
void xp_unwinding_add_runtime(xp_unwinding *unwinding, const char *language, const char *symbol,
                              const char *module_path);
// Lets modules change the settings of runtimes, which is for processes that xperf has started.
void xp_unwinding_allow_tuning(xp_unwinding *unwinding);
// For when it has stopped. NULL past the last.
const char *xp_unwinding_runtime_note(const xp_unwinding *unwinding, size_t index);

// How many bytes were read from another process's memory, or an errno below zero.
long xp_read_process(int32_t pid, uint64_t address, void *into, size_t size);
bool xp_write_process_byte(int32_t pid, uint64_t address, uint8_t byte);

// A defined symbol's link addresses. False if there is none.
bool xp_runtime_binary_symbol(xp_runtime_binary *binary, const char *name, xp_address_range *range);
// The file's bytes at a link address, or NULL.
const char *xp_runtime_binary_bytes(xp_runtime_binary *binary, uint64_t address, size_t size);
// The link address of the first of these bytes among its constants, or 0.
uint64_t xp_runtime_binary_find(xp_runtime_binary *binary, const char *bytes, size_t size);
