#pragma once
// What setting a probe needs to know of a program, a library or the kernel: its functions, its
// USDT notes, and the types in its debug info. Strings last until the file is closed.
#include "xperf/error.h"
#include "xperf/symbols.h"

typedef struct xp_probed_file xp_probed_file;

typedef struct xp_file_facts {
    xp_dso *dso;
    uint16_t machine; // as ELF numbers them
    bool has_go;
    const char *search_path; // its DT_RUNPATH or DT_RPATH, or NULL
} xp_file_facts;

xp_error *xp_probed_file_open(const char *path, xp_probed_file **opened, xp_file_facts *facts);
// The running kernel, which has only types and signatures.
xp_error *xp_probed_kernel_open(xp_probed_file **file);
void xp_probed_file_close(xp_probed_file *file);

typedef struct xp_named_function {
    uint64_t offset;
    const char *raw_name, *source_file;
    bool indirect; // it only chooses the code that will run under its name
} xp_named_function;

// The functions that answer best to a raw or demangled name. Returns how many there are.
size_t xp_find_functions(xp_probed_file *file, const char *name, xp_named_function *found,
                         size_t capacity);
// The demangled name of each symbol in turn, and then NULL.
const char *xp_function_name(xp_probed_file *file, size_t index);
const char *xp_function_signature(xp_probed_file *file, const char *raw_name);
// Each library that it needs in turn, and then NULL.
const char *xp_needed_library(xp_probed_file *file, size_t index);
uint64_t xp_offset_of_address(xp_probed_file *file, uint64_t address);
// What the loader puts in a slot of the global offset table: the function of this name, or else the
// one at `*address`, which stays as it is if there is no such slot.
const char *xp_slot_contents(xp_probed_file *file, uint64_t slot, uint64_t *address);

typedef enum xp_frame_state {
    XP_FRAME_UNKNOWN,
    XP_FRAME_EMPTY, // the stack is as it was at the function's entry
    XP_FRAME_IN_USE,
} xp_frame_state;

// By the unwind tables, before the instruction at this offset.
xp_frame_state xp_frame_at(xp_probed_file *file, uint64_t offset);

// One place where a statically defined tracepoint fires.
typedef struct xp_usdt_note {
    const char *provider, *name, *arguments;
    uint64_t offset, semaphore; // in the file; the latter is 0 if there is none
} xp_usdt_note;

const xp_usdt_note *xp_usdt_notes(xp_probed_file *file, size_t *count);

typedef enum xp_type_kind {
    XP_TYPE_VOID,
    XP_TYPE_INTEGER,
    XP_TYPE_FLOAT,
    XP_TYPE_POINTER,
    XP_TYPE_STRUCT, // or a union or class
    XP_TYPE_ARRAY,
} xp_type_kind;

// A type, with its typedefs and qualifiers taken off. Types have ids, of which 0 is void's.
typedef struct xp_type {
    xp_type_kind kind;
    const char *name; // or NULL
    uint64_t size;
    uint32_t target; // of a pointer or an array
    bool is_signed, is_character;
    bool has_destructor, has_variants;
} xp_type;

typedef struct xp_location_op {
    uint8_t atom; // a DW_OP_ number
    int64_t number;
} xp_location_op;

// A struct's member, or a function's parameter. Base classes and anonymous members have no name.
typedef struct xp_member {
    const char *name;
    uint32_t type;
    uint64_t bit_offset;
    uint32_t bit_size; // 0 unless it is a bit field
    bool is_result;    // as Go has them
    bool has_location; // somewhere in the function
    uint32_t op_count; // of where it is at the function's entry
    xp_location_op ops[8];
} xp_member;

typedef struct xp_signature {
    uint32_t result;
    bool is_rust, is_external;
    bool is_irregular; // the compiler has changed how it is called
} xp_signature;

xp_type xp_describe_type(xp_probed_file *file, uint32_t id);
// These three give an array that lasts until the next such call.
const xp_member *xp_members_of(xp_probed_file *file, uint32_t id, size_t *count);
// NULL if the debug info has no function at that offset.
const xp_member *xp_parameters_at(xp_probed_file *file, uint64_t offset, xp_signature *signature,
                                  size_t *count);
const xp_member *xp_kernel_parameters(xp_probed_file *kernel, const char *function,
                                      xp_signature *signature, size_t *count);
// 0 if there is none.
uint32_t xp_kernel_struct(xp_probed_file *kernel, const char *name);
