#pragma once
// What /proc says of a live process.

#include <stdbool.h>
#include <stdint.h>

// What is needed of a process with generated code, also once it has gone.
typedef struct xp_jit_process {
    int64_t user;        // or -1
    uint64_t started_at; // in ns since 1970, or 0
} xp_jit_process;

// The number by which it knows itself, in its innermost pid namespace.
int32_t xp_inner_pid(int32_t pid);
// The user that it runs as, or -1.
int64_t xp_process_user(int32_t pid);
// When it began, in ns since 1970; or 0.
uint64_t xp_process_start(int32_t pid);
// False once all its threads have ended, even if its parent has yet to wait for it.
bool xp_process_is_running(int32_t pid);
// Whether it maps a file that has this path, or had it until it was deleted.
bool xp_process_maps(int32_t pid, const char *path);
// Whether this is what the kernel calls memory with no file behind it.
bool xp_is_anonymous_memory(const char *path);

// The caller frees these paths.

// A way to the file that it sees at an absolute path, in its own mount namespace.
char *xp_path_inside(int32_t pid, const char *path);
// A way to a file that it has mapped but that has since been deleted or replaced; or NULL.
char *xp_deleted_file(int32_t pid, const char *path);
