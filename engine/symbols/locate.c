// Finds the very binary that was recorded, and its debug file.
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <zlib.h>

#include "symbols/build_id.h"
#include "symbols/debuginfod.h"
#include "symbols/held.h"
#include "symbols/object.h"
#include "symbols/process.h"

xp_elf *xp_open_build(char *path, const xp_build_id *id) {
    xp_elf *elf = path ? xp_elf_open(path) : NULL;
    free(path);
    if (elf && xp_build_id_equal(&elf->build_id, id))
        return elf;
    xp_elf_close(elf);
    return NULL;
}

static char *build_id_path(const char *root, const char *folder, const xp_build_id *id,
                           const char *suffix) {
    xp_build_id_text text = xp_build_id_format(id);
    return xp_format("%s%s/.build-id/%.2s/%s%s", root, folder, text.digits, text.digits + 2,
                     suffix);
}

char *xp_object_cache_path(const xp_object *object, const char *member) {
    return build_id_path(object->owner->cache, "", &object->dso.identity.build_id, member);
}

bool xp_symbols_same_release(const xp_symbols *symbols) {
    const xp_symbol_options *options = &symbols->options;
    struct utsname system;
    uname(&system);
    return options->live ||
           (options->kernel_release && strcmp(options->kernel_release, system.release) == 0 &&
            (!options->arch || strcmp(options->arch, system.machine) == 0));
}

// With no build-id to go by, a file is known to have changed if it is on the recorded device but
// is another inode, or was written after it was mapped or after the recording.
static bool is_recorded_file(const xp_object *object, const xp_elf *elf) {
    enum { CLOCK_SLACK_NS = 50000000 };
    const xp_dso_identity *identity = &object->dso.identity;
    const xp_symbol_options *options = &object->owner->options;
    if (identity->build_id.size)
        return xp_build_id_equal(&elf->build_id, &identity->build_id);
    if (*options->symfs || !identity->inode || elf->status.st_dev != identity->device)
        return true;
    uint64_t changed = elf->status.st_mtim.tv_sec * 1000000000ULL + elf->status.st_mtim.tv_nsec;
    uint64_t latest =
        identity->mapped_at ? identity->mapped_at + CLOCK_SLACK_NS : options->recorded_at;
    return elf->status.st_ino == identity->inode && (!latest || changed <= latest);
}

// Takes the file over. False if it is another build.
static bool accept_binary(xp_object *object, xp_elf *elf) {
    if (elf && is_recorded_file(object, elf))
        object->binary = elf;
    else
        xp_elf_close(elf);
    return object->binary;
}

// Returns 0 or why the file will not do, with ESTALE for another build.
static int try_binary(xp_object *object, const char *path) {
    xp_elf *elf = xp_elf_open(path);
    if (!elf)
        return errno;
    return accept_binary(object, elf) ? 0 : ESTALE;
}

// The root of the process's own mount namespace, for as long as it lives.
static char *process_root(const xp_object *object) {
    return xp_path_inside(object->dso.identity.pid, "");
}

static int find_file(xp_object *object) {
    const xp_symbol_options *options = &object->owner->options;
    const char *path = object->dso.identity.path;
    if (!*options->symfs &&
        accept_binary(object, xp_held_binary(options->held, &object->dso.identity)))
        return 0;
    XP_AUTOFREE char *root = process_root(object), *inside = xp_format("%s%s", root, path);
    XP_AUTOFREE char *here = xp_format("%s%s", options->symfs, path);
    if (options->live && !*options->symfs && try_binary(object, inside) == 0)
        return 0;
    int failure = try_binary(object, here);
    bool checkable = object->dso.identity.build_id.size || options->live;
    if (!failure || !checkable || *options->symfs || try_binary(object, inside) == 0)
        return failure;
    XP_AUTOFREE char *deleted = xp_deleted_file(object->dso.identity.pid, path);
    if (deleted)
        try_binary(object, deleted);
    return failure;
}

static int find_vdso(xp_object *object) {
    const xp_dso_identity *identity = &object->dso.identity;
    xp_elf *elf = xp_elf_of_vdso();
    if (elf && (identity->build_id.size ? xp_build_id_equal(&elf->build_id, &identity->build_id)
                                        : identity->inode != XP_COMPATIBLE_VDSO &&
                                              xp_symbols_same_release(object->owner)))
        object->binary = elf;
    else
        xp_elf_close(elf);
    return ESTALE;
}

static void find_by_build_id(xp_object *object) {
    static const char *const members[] = {"/elf", "/vdso", ""};
    const xp_build_id *id = &object->dso.identity.build_id;
    for (size_t i = 0; !object->binary && i < XP_LENGTH(members); i++)
        object->binary = xp_open_build(xp_object_cache_path(object, members[i]), id);
    if (!object->binary)
        object->binary = xp_open_build(xp_debuginfod_fetch(object, XP_SERVED_BINARY, id), id);
}

static void explain_missing(xp_object *object, int failure) {
    const xp_dso_identity *identity = &object->dso.identity;
    if (identity->kind == XP_DSO_VDSO && identity->inode == XP_COMPATIBLE_VDSO)
        xp_object_complain(object, "xperf has no copy of the vDSO of 32-bit processes");
    else if (identity->kind == XP_DSO_VDSO)
        xp_object_complain(object, "it belongs to another kernel; report where it was recorded, "
                                   "or copy ~/.debug from there");
    else if (failure == ESTALE)
        xp_object_complain(object, "the file has changed since it was recorded; put the recorded "
                                   "build under a folder and pass that as --symfs");
    else if (failure == ENOENT)
        xp_object_complain(object, "the file is not on this machine; put the recorded build under "
                                   "a folder and pass that as --symfs");
    else
        xp_object_complain(object, "the file cannot be read: %s", strerror(failure));
}

void xp_object_open(xp_object *object) {
    xp_dso_kind kind = object->dso.identity.kind;
    if (kind == XP_DSO_KERNEL && object->owner->options.vmlinux)
        xp_object_load(object);
    if (object->opened || (kind != XP_DSO_FILE && kind != XP_DSO_VDSO && kind != XP_DSO_MODULE))
        return;
    object->opened = true;
    int failure = kind == XP_DSO_VDSO ? find_vdso(object) : find_file(object);
    if (!object->binary && object->dso.identity.build_id.size)
        find_by_build_id(object);
    const xp_elf *layout = object->binary ? object->binary : xp_object_debug_file(object);
    if (!layout && !object->loaded)
        explain_missing(object, failure);
    if (layout && !object->segments.count)
        xp_segments_read(&object->segments, layout);
}

xp_elf *xp_object_debug_by_build_id(xp_object *object, const xp_build_id *id) {
    const xp_symbols *owner = object->owner;
    XP_AUTOFREE char *root = process_root(object);
    xp_elf *elf =
        xp_open_build(build_id_path(owner->options.symfs, "/usr/lib/debug", id, ".debug"), id);
    if (!elf)
        elf = xp_open_build(build_id_path(owner->cache, "", id, "/debug"), id);
    if (!elf && !*owner->options.symfs)
        elf = xp_open_build(build_id_path(root, "/usr/lib/debug", id, ".debug"), id);
    if (!elf)
        elf = xp_open_build(xp_debuginfod_fetch(object, XP_SERVED_DEBUG_FILE, id), id);
    return elf;
}

static bool is_linked_file(const xp_elf *debug, const xp_elf *binary, uint32_t checksum) {
    if (binary->build_id.size)
        return xp_build_id_equal(&debug->build_id, &binary->build_id) &&
               debug->status.st_ino != binary->status.st_ino;
    size_t size;
    const char *bytes = elf_rawfile(debug->handle, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

static xp_elf *follow_debuglink(const xp_object *object) {
    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(object->binary->handle, &checksum);
    const char *path = object->dso.identity.path, *slash = strrchr(path, '/');
    if (!name || !slash)
        return NULL;
    XP_AUTOFREE char *own_root = process_root(object);
    const char *symfs = object->owner->options.symfs;
    const char *const places[][3] = {
        {symfs, "", ""}, {symfs, "", "/.debug"}, {symfs, "/usr/lib/debug", ""}, {own_root, "", ""}};
    for (size_t i = 0; i < XP_LENGTH(places); i++) {
        XP_AUTOFREE char *candidate = xp_format("%s%s%.*s%s/%s", places[i][0], places[i][1],
                                                (int)(slash - path), path, places[i][2], name);
        xp_elf *debug = xp_elf_open(candidate);
        if (debug && is_linked_file(debug, object->binary, checksum))
            return debug;
        xp_elf_close(debug);
    }
    return NULL;
}

xp_elf *xp_object_debug_file(xp_object *object) {
    if (object->sought_debug)
        return object->debug;
    object->sought_debug = true;
    const xp_build_id *id =
        object->binary ? &object->binary->build_id : &object->dso.identity.build_id;
    if (object->binary)
        object->debug = follow_debuglink(object);
    if (!object->debug && id->size)
        object->debug = xp_object_debug_by_build_id(object, id);
    return object->debug;
}
