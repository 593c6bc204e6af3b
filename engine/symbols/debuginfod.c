#include "symbols/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/library.h"

char *xp_debuginfod_fetch(xp_served_file which, const xp_build_id *id) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    void *library = servers && *servers ? xp_library_open(DEBUGINFOD_SONAME) : NULL;
    debuginfod_client *client = library ? XP_FROM_LIBRARY(library, debuginfod_begin)() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    int fd = (which == XP_SERVED_BINARY ? XP_FROM_LIBRARY(library, debuginfod_find_executable)
                                        : XP_FROM_LIBRARY(library, debuginfod_find_debuginfo))(
        client, id->bytes, id->size, &path);
    XP_FROM_LIBRARY(library, debuginfod_end)(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}
