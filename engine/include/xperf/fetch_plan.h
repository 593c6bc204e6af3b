#pragma once
// What a probe's program in the kernel is to do. Lua compiles it, and probes/fetch.bpf.h follows
// it.
#include <stdbool.h>
#include <stdint.h>

enum {
    XP_MOST_FETCHED = 24, // fields of one event
    XP_MOST_STEPS = 32,   // of one expression
    XP_MOST_NAMESAKES = 8,
    XP_MOST_PREDICATES = 16,
    XP_LONGEST_STRING = 4096,
    XP_LONGEST_LIST = 32768, // bytes, in all of its strings
};

// An expression is a run of steps that work on one value, and can put a second one aside. It fails
// if memory cannot be read or a test does not hold.
typedef enum xp_step_op {
    XP_STEP_END,
    XP_STEP_FAIL,
    XP_STEP_CONSTANT,
    XP_STEP_CONTEXT,     // the address of the registers, or of the tracepoint's fields
    XP_STEP_TASK,        // the address of the kernel's task_struct
    XP_STEP_READ_USER,   // `size` bytes at the value plus `operand`
    XP_STEP_READ_KERNEL, // likewise
    XP_STEP_ADD,
    XP_STEP_SHIFT_LEFT,
    XP_STEP_SHIFT_RIGHT,
    XP_STEP_SHIFT_SIGNED,
    XP_STEP_SWAP, // with the value that was put aside
    XP_STEP_ADD_OTHER,
    XP_STEP_SUBTRACT_OTHER,
    XP_STEP_MULTIPLY_OTHER,
    XP_STEP_TEST_WITHIN,  // the `extent` values from `operand` on
    XP_STEP_TEST_OUTSIDE, // likewise
    XP_STEP_TEST_FLAGS,   // `extent` has a bit for each state of the CPU's condition flags
} xp_step_op;

typedef struct xp_step {
    uint8_t op, size;
    uint32_t extent;
    int64_t operand;
} xp_step;

// A jump can lead into a function's entry without being a call, and out of a function that has yet
// to return. So the jump leaves a mark on its frame, for the place where it lands or returns.
typedef enum xp_place_role {
    XP_PLACE_FIRES,
    XP_PLACE_MARKS,
    XP_PLACE_FIRES_IF_MARKED,
    XP_PLACE_FIRES_UNLESS_MARKED,
} xp_place_role;

// One probed instruction. Expressions are given by the index of their first step; step 0 is an END.
typedef struct xp_place {
    // The low 12 bits of its address, which no mapping changes, plus 4096 for each earlier place
    // that has the same. `identity` tells such namesakes apart.
    uint32_t key;
    uint32_t identity, condition;
    uint32_t frame, return_address; // what a mark is left on
    uint32_t values[XP_MOST_FETCHED];
    uint8_t role;
    bool is_jump; // the function has not returned yet, but cannot be followed from here
} xp_place;

typedef enum xp_fetch_kind {
    XP_FETCH_NUMBER,
    XP_FETCH_STRING,         // up to a NUL
    XP_FETCH_COUNTED_STRING, // its length has been put aside
    XP_FETCH_STRING_LIST,    // pointers of `size` bytes, up to a null one
    XP_FETCH_PACKED_LIST,    // strings end to end, whose length has been put aside
    XP_FETCH_FILE_STRING,    // the name of the file that the value is a descriptor of
} xp_fetch_kind;

typedef struct xp_fetched_field {
    uint16_t offset; // in the payload
    uint8_t kind, size;
    bool in_kernel; // where a string lies
} xp_fetched_field;

typedef enum xp_predicate_test {
    XP_TEST_EQUAL,
    XP_TEST_LESS,
    XP_TEST_GREATER,
    XP_TEST_SHARES_BITS,
    XP_TEST_MATCHES,          // the field says where a string lies
    XP_TEST_MATCHES_IN_PLACE, // the field is the string
} xp_predicate_test;

// One comparison of a filter. It names the later one to go on with; one past the last accepts.
typedef struct xp_predicate {
    uint8_t test, if_true, if_false, if_unread;
    uint16_t offset, size;
    uint32_t unread_mask;
    bool is_signed, is_list;
    // For a pattern, bit N stands for the place before its Nth character. `value` has the bit of
    // its end, `stars` those with a star, and each byte's mask those whose character it fits.
    uint64_t value, stars, masks[256];
} xp_predicate;

typedef enum xp_probe_source {
    XP_FROM_REGISTERS, // a uprobe or kprobe
    XP_FROM_TRACEPOINT,
    XP_FROM_FUNCTION_ENTRY,
    XP_FROM_FUNCTION_EXIT,
} xp_probe_source;

// A payload is laid out like a tracepoint's: the common fields, those that are copied from the
// tracepoint, a word of XP_UNREAD bits, the fetched fields, and then the bytes of their strings.
typedef struct xp_fetch_plan {
    xp_fetched_field fields[XP_MOST_FETCHED];
    uint32_t field_count, predicate_count;
    uint32_t unread_at, fixed_size, capacity;
    uint32_t ip_at; // where the registers have the address; 0 if all hits are of one place
    uint32_t period;
    uint16_t weight_at; // a 64-bit field that the period counts in, or 0 if it counts hits
    uint16_t format_id;
    uint8_t source;
    bool uses_marks;
    bool only_gates; // the program just tells the kernel whether to count the hit
    bool may_sleep;  // so it can wait for a page that is not in memory
    bool may_defer;  // failing that, a system call's strings are read once the kernel has read them
} xp_fetch_plan;

typedef struct xp_fetch_totals {
    uint64_t unread, cut, jumps; // as the XP_UNREAD bits say
    uint64_t dropped;            // hits for which there was no room
} xp_fetch_totals;

// The program's variables.
typedef struct xp_fetch_state {
    bool started;
    xp_fetch_totals totals;
} xp_fetch_state;
