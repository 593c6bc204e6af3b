#include "symbols/process.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "xperf/file.h"

int32_t xp_inner_pid(int32_t pid) {
    XP_AUTOFREE char *path = xp_format("/proc/%d/status", pid);
    XP_AUTOFREE char *status = xp_read_regular(path, &(size_t){0});
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return pid;
    *strchrnul(line + 1, '\n') = '\0';
    return strtol(strrchr(line, '\t'), NULL, 10);
}

int64_t xp_process_user(int32_t pid) {
    XP_AUTOFREE char *process = xp_format("/proc/%d", pid);
    xp_file_status status;
    return xp_file_status_of(process, &status) ? (int64_t)status.owner : -1;
}

char *xp_path_inside(int32_t pid, const char *path) {
    return xp_format("/proc/%d/root%s", pid, path);
}

static bool led_to(const char *link, const char *path) {
    char target[PATH_MAX] = "";
    size_t length = strlen(path);
    return readlink(link, target, sizeof target - 1) > 0 && strncmp(target, path, length) == 0 &&
           (!target[length] || strcmp(target + length, " (deleted)") == 0);
}

char *xp_deleted_file(int32_t pid, const char *path) {
    // Anyone may open their own process's program; its other files take privilege.
    char *link = xp_format("/proc/%d/exe", pid), *rest;
    if (led_to(link, path))
        return link;
    XP_AUTOFREE char *folder = xp_format("/proc/%d/map_files", pid);
    XP_AUTOFREE char *names = xp_list_folder(folder);
    for (char *name = names ? strtok_r(names, "/", &rest) : NULL; name;
         name = strtok_r(NULL, "/", &rest)) {
        free(link);
        link = xp_format("%s/%s", folder, name);
        if (led_to(link, path))
            return link;
    }
    free(link);
    return NULL;
}
