#pragma once
#include "xperf/error.h"
#include "xperf/recording.h"
#include "xperf/symbols.h"
#include "xperf/unread.h"

// One pass over a recording: a file, a folder made by --threads, a pipe, or a live recorder's pipe.
// Read it in time order with xp_session_next, or in any order on all cores with a collector.
typedef struct xp_session xp_session;

// Lists of names end in NULL; an absent list lets everything through. Nothing is copied, so the
// lists have to outlive the session.
typedef struct xp_filter {
    const char *const *comms, *const *dsos, *const *symbols;
    const int32_t *pids, *tids, *cpus;
    size_t pid_count, tid_count, cpu_count;
    const uint64_t *times; // pairs of first and last
    size_t time_count;
} xp_filter;

typedef struct xp_session_options {
    xp_symbol_options symbols; // arch, kernel_release and recording_owner come from the file
    uint32_t max_stack;        // 0 for no limit
} xp_session_options;

// `path` is opened if `fd` is negative; otherwise it only names the input, and `fd` stays the
// caller's to close.
xp_error *xp_session_open(const char *path, int fd, const xp_session_options *options,
                          xp_session **opened);
void xp_session_close(xp_session *session);
const xp_recording *xp_session_recording(const xp_session *session);
xp_symbols *xp_session_symbols(xp_session *session);
void xp_session_filter(xp_session *session, const xp_filter *filter);
// Starts reading the kernel's symbols in the background, for callers that will show symbols.
void xp_session_expect_symbols(xp_session *session);
// For an unread session on a recording that this process is making. It finds binaries among the
// held files, and has each let go once it has read its names.
void xp_session_use_held_files(xp_session *session, xp_held_files *held);

// From now on all code addresses outside every mapping are one location. Code with no frame
// pointers leaves a different stray address in nearly every call chain.
void xp_session_merge_unmapped(xp_session *session);
// The same for the code of each object, for callers that will look no closer.
void xp_session_merge_objects(xp_session *session);
// Has all the unnamed code of an object be one function, as perf has it. Call it before any is
// named.
void xp_session_ignore_bounds(xp_session *session);
// Lets one location stand for all the functions of a file that cannot be meant by this name.
void xp_session_merge_others(xp_session *session, const char *name);

// In time order ---------------------------------------------------------------------------------

// What xp_session_next delivers. At first: the samples of every event, and no other records.
void xp_session_select_event(xp_session *session, uint32_t event, bool wanted);
void xp_session_select_record(xp_session *session, uint32_t type, bool wanted);

// Why the filter keeps a row from the user.
typedef enum xp_hiding { XP_SHOWN, XP_OTHER_TASK, XP_ELSEWHERE } xp_hiding;
// From now on those rows are delivered too, marked and with no location, for a reader that has to
// know what it misses. The filter's times then apply to other records as well, which perf's text
// does not do, and nothing after them is delivered. Their tasks are left to the caller.
void xp_session_mark_hidden(xp_session *session);
// Leaves the filter's objects and symbols to a reshaper, which decides where each sample lies.
void xp_session_defer_place_filter(xp_session *session);
const xp_filter *xp_session_wanted(const xp_session *session);

typedef struct xp_batch {
    xp_sample *rows; // valid, with all they point to, until the next call
    uint32_t count;  // 0 at the end, and when a live source has been idle for a moment
    bool ended;
} xp_batch;

// A group read becomes one sample for each member that has counted, with the growth as its period.
// Samples taken in a guest are left out, as perf leaves them out.
void xp_session_next(xp_session *session, xp_batch *batch);
// The rows of the current batch that came from the same group read as this one; else it alone.
void xp_session_group_of(xp_session *session, xp_sample *row, xp_batch *members);

// These resolve for a row of the current batch, as of its time.
uint32_t xp_session_stack_of(xp_session *session, xp_sample *sample);
// The stack with its frames' run-time addresses. It gets no id, and lasts until the next is asked
// for.
const struct xp_stack *xp_session_frames_of(xp_session *session, const xp_sample *sample,
                                            const uint64_t **addresses);
uint32_t xp_session_thread_of(xp_session *session, const xp_sample *sample);
// For branch ends and data addresses, whose privilege level is not recorded.
uint32_t xp_session_locate(xp_session *session, const xp_sample *sample, uint64_t address);
// The name, as a string id, that another thread had at this row's time.
uint32_t xp_session_comm_of(xp_session *session, const xp_sample *sample, int32_t pid, int32_t tid);

// Interned things --------------------------------------------------------------------------------
// Ids are dense and last as long as the session. The pointers returned move when more is resolved.

// A place in code. An inlined call is one too, at the offset of the place that it lies in.
typedef struct xp_location {
    xp_dso *dso;
    uint64_t offset;
    uint32_t function;  // set by xp_session_function_of
    uint32_t innermost; // set by xp_session_expand_inlines: this, or the deepest call inlined here
    uint32_t outer;     // for an inlined call, the location that it was inlined into; else 0
    uint32_t line;      // `file` and `line` are set by xp_session_expand_inlines
    const char *file;
} xp_location;

// A symbol, an inlined function, a function that is known only by its bounds, or all the other
// unnamed code of one object.
typedef struct xp_function {
    xp_dso *dso;
    const xp_symbol *symbol; // NULL for unnamed code and inlined functions
    const char *inlined_name;
    const char *given_name; // by a transform; then it has no symbol
    bool is_nameless;       // its symbol is one of xp_dso_find_bounds
} xp_function;

// What is wrong with a stack.
typedef enum xp_stack_fault {
    XP_STACK_SOUND,
    XP_STACK_DUMP_TOO_SHORT,
    XP_STACK_NOT_UNWOUND,
    XP_STACK_TOO_DEEP,          // for the kernel's limit on frames
    XP_STACK_NO_FRAME_POINTERS, // only suspected, so it does not mark the stack as cut
    // The marks on chains that were unwound while recording, as in xp_chain_end.
    XP_STACK_NO_CALLER,
    XP_STACK_TOO_LARGE,
    XP_STACK_NOT_COPIED,
    XP_STACK_OVER_MAX_STACK,
    XP_STACK_FAULTS,
} xp_stack_fault;

typedef struct xp_stack {
    uint32_t count;
    uint16_t lacks_leaf;  // it starts at the caller of the sample's own location
    uint16_t cut;         // non-zero if the outermost frames are known to be missing
    uint32_t locations[]; // leaf first; empty if the sample has no call chain
} xp_stack;

typedef struct xp_thread_name {
    int32_t pid, tid;
    uint32_t comm; // the latest
} xp_thread_name;

// Location, function and stack ids start at 1.
const xp_location *xp_session_location(const xp_session *session, uint32_t id);
uint32_t xp_session_location_count(const xp_session *session);
uint32_t xp_session_function_of(xp_session *session, uint32_t location);
// Returns the location's `innermost`; follow `outer` from there to the location itself.
uint32_t xp_session_expand_inlines(xp_session *session, uint32_t location);
// Looks up every location so far, on all cores. XP_LINES finds no functions, and leaves the
// innermost position in the `file` and `line` of a location that has not been expanded.
typedef enum xp_detail { XP_NAMES, XP_LINES, XP_NAMES_AND_INLINES } xp_detail;
void xp_session_symbolise(xp_session *session, xp_detail detail);
const xp_function *xp_session_function(const xp_session *session, uint32_t id);
// Demangled; NULL for unnamed code.
const char *xp_session_function_name(xp_session *session, uint32_t id);
const xp_stack *xp_session_stack(const xp_session *session, uint32_t id);
const xp_thread_name *xp_session_thread(const xp_session *session, uint32_t id);
const char *xp_session_string(const xp_session *session, uint32_t id);
size_t xp_session_string_size(const xp_session *session, uint32_t id);
// The path of a cgroup id, or NULL.
const char *xp_session_cgroup(const xp_session *session, uint64_t id);

// What was read so far ---------------------------------------------------------------------------

enum { XP_RECORD_TYPES = 128 };

typedef struct xp_session_totals {
    uint64_t records[XP_RECORD_TYPES]; // by type; the last counts all higher ones
    uint64_t lost;                     // samples or records that the kernel dropped
    uint64_t guest_samples, unreadable_records, trace_bytes;
    uint64_t bytes_read;
    uint64_t stacks, user_stacks;           // of the samples whose stacks were resolved
    uint64_t stack_faults[XP_STACK_FAULTS]; // by xp_stack_fault
    uint64_t first_time, last_time;         // of samples
    uint64_t start_time;                    // of any record; final once the first row is delivered
    const char *damage;                     // why the input ended early, with the offset; or NULL
    const char *refusal;                    // why no result can be given; or NULL
    bool ordered_in_parts; // more had to be held for ordering than the limit allows
    bool unfinished;       // the recorder never completed the file
} xp_session_totals;

const xp_session_totals *xp_session_totals_so_far(xp_session *session);
// Reads an unread session only for its totals, and adds up the samples of each event.
void xp_session_survey(xp_session *session, uint64_t *samples_by_event);
// Has what probes could not fetch counted in this array, by event, which has to outlive the
// session.
void xp_session_count_unread(xp_session *session, xp_unread_counts *counts);
