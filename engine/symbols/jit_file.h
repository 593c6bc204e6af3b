#pragma once
// Opens the files in which a JIT names its code. They lie in folders where anyone may write.

#include "symbols/object.h"

// The number by which a live process knows itself, in its innermost pid namespace.
int32_t xp_inner_pid(int32_t pid);
// Opens `path`, as the object's process sees it, if its owner is one to trust. Returns -1
// otherwise. Needs the object's lock.
int xp_open_jit_file(xp_object *object, const char *path, const char *path_inside);
