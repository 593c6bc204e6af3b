#pragma once
// Shared libraries that are loaded on first use, since linking one slows every command's start.

#include <dlfcn.h>

// NULL if it is not installed. It stays loaded.
static inline void *xp_library_open(const char *name) {
    return dlopen(name, RTLD_LAZY);
}

// A function of the library, with the type that its header declares.
#define XP_FROM_LIBRARY(library, function) ((__typeof__(function) *)dlsym(library, #function))
