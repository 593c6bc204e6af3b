#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The objects (programs, libraries, the kernel, JIT code) of one recording, and their names.
//
// A place in an object is an `offset`: the file offset for files and the vDSO, the offset from the
// start for kernel modules, and the recorded address itself for the kernel and for anonymous code.
// Objects load on first use. Calls on different objects may run on different threads at once.
typedef struct xp_symbols xp_symbols;

typedef struct xp_held_files xp_held_files;

typedef struct xp_build_id {
    uint8_t bytes[20], size; // size 0 when unknown
} xp_build_id;

// The strings are copied.
typedef struct xp_symbol_options {
    const char *symfs, *kallsyms, *vmlinux; // NULL for the default
    const char *arch;                       // the recording's `uname -m`, or NULL
    const char *kernel_release;             // the recording's `uname -r`, or NULL
    uint32_t recording_owner;
    bool force, live, keep_mangled;
    bool offline;         // ask no debuginfod server, whatever the environment says
    uint64_t recorded_at; // when the recording was last written, in ns since 1970; 0 if unknown
    xp_held_files *held;  // what the recorder has held open, or NULL
    xp_symbols *shared;   // reads the binaries with build-ids for several recordings; or NULL
} xp_symbol_options;

typedef enum xp_dso_kind {
    XP_DSO_UNKNOWN, // no mapping covers the address
    XP_DSO_FILE,
    XP_DSO_VDSO,
    XP_DSO_ANONYMOUS, // executable memory with no file: named by the process's perf map
    XP_DSO_JITDUMP,
    XP_DSO_DATA, // heap, stack and other memory with no file and no code
    XP_DSO_KERNEL,
    XP_DSO_MODULE,
    XP_DSO_BPF,
    XP_DSO_GUEST,   // a guest's kernel
    XP_DSO_RUNTIME, // the functions of a language, such as [python]
} xp_dso_kind;

// The `inode` of the vDSO that a 64-bit kernel gives to 32-bit processes.
enum { XP_COMPATIBLE_VDSO = 32 };

typedef struct xp_dso_identity {
    xp_dso_kind kind;
    const char *path;       // as perf prints it: /usr/bin/ls, [kernel.kallsyms], /tmp/perf-12.map
    const char *name;       // the short form: ls, [ext4], [JIT] tid 12
    xp_build_id build_id;   // from the mapping record or the file's table
    uint64_t device, inode; // the device as makedev() gives it
    uint32_t version;       // with no build-id: tells apart files with one path and inode
    int32_t pid;            // the first process seen to map it
    uint64_t mapped_at;     // and when, in ns since 1970; 0 if unknown
    uint64_t started_at;    // generated code: when its process began at the earliest, likewise
    // The kernel: a symbol and its recorded address, which undo address randomisation.
    const char *reference_symbol;
    uint64_t reference_address, recorded_end;
    const char *module; // a module, as kallsyms has it: [ext4]
} xp_dso_identity;

// The part of an object that others read; the rest follows it in memory.
typedef struct xp_dso {
    uint32_t id; // dense, from 0
    xp_dso_identity identity;
} xp_dso;

typedef struct xp_symbol {
    uint64_t start, end; // offsets
    const char *raw_name;
} xp_symbol;

typedef struct xp_source_frame {
    const char *function; // demangled; equal names within an object have equal pointers
    const char *file;     // normalised, or NULL
    uint32_t line;
} xp_source_frame;

xp_symbols *xp_symbols_new(const xp_symbol_options *options);
void xp_symbols_free(xp_symbols *symbols);
// The one object with this kind, path and build-id (or, with no build-id, device, inode and
// version).
xp_dso *xp_symbols_dso(xp_symbols *symbols, const xp_dso_identity *identity);
size_t xp_symbols_count(const xp_symbols *symbols);
// Frees the objects that `used` does not mark, by id. The others get new ids.
void xp_symbols_keep(xp_symbols *symbols, const bool *used);
// Unmaps the binaries that have changed, are gone or lie idle, for a reader that runs for long. No
// other thread may be asking questions, but for those of xp_dso_prefetch.
void xp_symbols_close_needless_files(xp_symbols *symbols);
// Names a range that has no file behind it, as KSYMBOL records do.
void xp_dso_add_symbol(xp_dso *dso, uint64_t start, uint64_t size, const char *name);

// The offset in a jitdump of the code that lay at an address at some time. Unless samples are timed
// by CLOCK_MONOTONIC, `mapped_at` is when the process mapped the dump, which ties the two clocks.
bool xp_dso_place_jit_code(xp_dso *dso, uint64_t address, uint64_t time, uint64_t mapped_at,
                           uint64_t *offset);

// Starts loading in the background; a lookup waits for it.
void xp_dso_prefetch(xp_dso *dso);
// NULL if no symbol covers the offset. The pointer is the symbol's identity.
const xp_symbol *xp_dso_find_symbol(xp_dso *dso, uint64_t offset);
// For code with no symbol: the function around it by the unwind tables, called such as gzip+0x4a20.
const xp_symbol *xp_dso_find_bounds(xp_dso *dso, uint64_t offset);
// Demangled on first use.
const char *xp_dso_symbol_name(xp_dso *dso, const xp_symbol *symbol);
// Whether someone may mean a symbol by this text: its raw name, or its name if either of the two
// only adds something in brackets to the other.
bool xp_symbol_may_be_named(xp_dso *dso, const xp_symbol *symbol, const char *text);
// Text that tells this symbol from others of its name in the object, such as its source file.
const char *xp_dso_symbol_origin(xp_dso *dso, const xp_symbol *symbol);
// The address that the linker, addr2line and a disassembler use for an offset.
uint64_t xp_dso_link_address(xp_dso *dso, uint64_t offset);
// Makes the next two calls faster for these offsets, by doing most of their work on all cores.
void xp_dso_expect_sources(xp_dso *dso, const uint64_t *offsets, size_t count);
// The source position, innermost inlined function first. Returns the count, 0 with no debug info.
size_t xp_dso_find_source(xp_dso *dso, uint64_t offset, xp_source_frame *frames, size_t capacity);
// The innermost position alone, with no function, which is far less work. The file may be NULL.
xp_source_frame xp_dso_find_line(xp_dso *dso, uint64_t offset);
// The machine code at an offset, or NULL where those bytes are not to be had. They lie in a mapped
// file, so use or copy them at once.
const uint8_t *xp_dso_code(xp_dso *dso, uint64_t offset, uint64_t size);
// Why names may be missing, with the cure; NULL if nothing is known to be wrong.
const char *xp_dso_problem(xp_dso *dso);
