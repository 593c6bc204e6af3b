#pragma once
// The files that a recording's processes have mapped, kept within reach until their names have been
// read. A file may be deleted or overwritten once it has run, or vanish with its mount namespace.
//
// Holding a file must not harm the workload, so a file is held only while some process maps it, and
// then until the reader has passed its last samples. One that was only just written is copied into
// memory instead, since it is the kind that is soon deleted or written again.
//
// The recorder tells the set what happens, and one reader tells it how far it has come. Any thread
// may call. A NULL set holds nothing.

#include "symbols/elf_file.h"
#include "symbols/process.h"

xp_held_files *xp_held_new(void);
// The set lasts until it has been freed once more than it has been shared.
xp_held_files *xp_held_share(xp_held_files *held);
void xp_held_free(xp_held_files *held);

// For the recorder ------------------------------------------------------------------------------

// Holds what lies behind an executable mapping, given its `pid`, `path`, and `build_id` or `inode`.
// Where there was no build-id, this fills in the file's, or failing that its `version`. For memory
// with no file it holds the folder of the perf map, which may be written as late as the exit.
void xp_held_add(xp_held_files *held, xp_dso_identity *mapped, bool is_new_mapping);
// A child maps what its parent did, until it calls exec.
void xp_held_note_fork(xp_held_files *held, int32_t pid, int32_t parent);
void xp_held_note_exec(xp_held_files *held, int32_t pid);
void xp_held_note_exit(xp_held_files *held, int32_t pid);
// Ends a round, after which the recording has `size` bytes. With `follows_processes` it also looks
// now and then for exits that were never noted, and for libraries that have been unloaded.
void xp_held_end_round(xp_held_files *held, uint64_t size, bool follows_processes);

// For the reader --------------------------------------------------------------------------------

// The reader has dealt with this many bytes. Returns whether that makes any file due for release.
// Until the first call, files are released without waiting for a reader.
bool xp_held_note_read(xp_held_files *held, uint64_t size);
bool xp_held_is_due(xp_held_files *held, const xp_dso_identity *identity);
void xp_held_release_due(xp_held_files *held);

// Both give NULL if nothing is held for it.
xp_elf *xp_held_binary(xp_held_files *held, const xp_dso_identity *identity);
// A path, which the caller frees, to a jitdump or a perf map.
char *xp_held_jit_file(xp_held_files *held, const xp_dso_identity *identity);

// What was learnt of a process with generated code while it lived.
xp_jit_process xp_held_jit_process(xp_held_files *held, int32_t pid);
