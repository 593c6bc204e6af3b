#pragma once
// What /proc says of a live process.

#include <stdint.h>

// The number by which it knows itself, in its innermost pid namespace.
int32_t xp_inner_pid(int32_t pid);
// The user that it runs as, or -1.
int64_t xp_process_user(int32_t pid);

// The caller frees these paths.

// A way to the file that it sees at an absolute path, in its own mount namespace.
char *xp_path_inside(int32_t pid, const char *path);
// A way to a file that it has mapped but that has since been deleted or replaced; or NULL.
char *xp_deleted_file(int32_t pid, const char *path);
