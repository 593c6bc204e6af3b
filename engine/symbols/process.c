#include "symbols/process.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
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

uint64_t xp_process_start(int32_t pid) {
    enum { FIELDS_AFTER_NAME = 20 };
    XP_AUTOFREE char *path = xp_format("/proc/%d/stat", pid);
    XP_AUTOFREE char *line = xp_read_regular(path, &(size_t){0});
    const char *field = line ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    return xp_boot_time_ns() + strtoull(field, NULL, 10) * (1000000000 / sysconf(_SC_CLK_TCK));
}

bool xp_process_is_running(int32_t pid) {
    enum { LINKS_WITH_ONE_THREAD = 3 };
    XP_AUTOFREE char *tasks = xp_format("/proc/%d/task", pid);
    struct stat status;
    if (stat(tasks, &status) != 0)
        return false;
    if (status.st_nlink > LINKS_WITH_ONE_THREAD)
        return true;
    XP_AUTOFREE char *program = xp_format("/proc/%d/exe", pid);
    char first_byte;
    return readlink(program, &first_byte, 1) >= 0 || errno != ENOENT;
}

bool xp_process_maps(int32_t pid, const char *path) {
    XP_AUTOFREE char *maps_path = xp_format("/proc/%d/maps", pid);
    XP_AUTOFREE char *maps = xp_read_regular(maps_path, &(size_t){0});
    XP_AUTOFREE char *present = xp_format("%s\n", path);
    XP_AUTOFREE char *deleted = xp_format("%s (deleted)\n", path);
    return maps && (strstr(maps, present) || strstr(maps, deleted));
}

bool xp_is_anonymous_memory(const char *path) {
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[stack",
                                           "[heap]", "/SYSV",     "[anon:"};
    for (size_t i = 0; i < XP_LENGTH(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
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
