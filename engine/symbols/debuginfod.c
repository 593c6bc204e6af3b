#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/memory.h"

char *xp_debuginfod_fetch(const char *what, const xp_build_id *id) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    // Linking the library and its TLS stack would cost every command 4 ms.
    void *library = servers && *servers ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
    if (!library)
        return NULL;
    XP_AUTOFREE char *finder = xp_format("debuginfod_find_%s", what);
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const unsigned char *, int, char **) = dlsym(library, finder);
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin();
    if (!client)
        return NULL;
    char *path = NULL;
    int fd = find(client, id->bytes, id->size, &path);
    end(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}
