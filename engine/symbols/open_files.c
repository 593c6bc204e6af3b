// An object's binary and debug file are mapped while questions are being asked of them. They may be
// rewritten meanwhile, and a mapping also keeps a deleted file's space, so neither is trusted to
// stay or kept for long. What lasts, such as a name, is copied out. Files are found again if
// needed.
#include "base/clock.h"
#include "symbols/dwarf.h"

// A check costs a system call, so a burst of questions shares one.
enum { CHECK_NS = 200000 };
static const uint64_t IDLE_NS = 3000000000;

// Files that are no longer used, but that another thread may still be reading code from.
struct xp_retired_files {
    xp_elf *binary, *debug;
    xp_dwarf *dwarf;
    Dwarf_CFI *frames;
    struct xp_go_table *go;
    struct xp_retired_files *older;
};

static void retire_files(xp_object *object) {
    struct xp_retired_files *retired = xp_alloc(1, sizeof *retired);
    *retired = (struct xp_retired_files){object->binary, object->debug, object->dwarf,
                                         object->frames, object->go,    object->retired};
    object->retired = retired;
    object->binary = object->debug = NULL;
    object->dwarf = NULL;
    object->frames = NULL;
    object->go = NULL;
    object->opened = object->sought_debug = object->sought_dwarf = false;
    object->sought_frames = object->sought_go = false;
}

static void free_retired_files(xp_object *object) {
    while (object->retired) {
        struct xp_retired_files *retired = object->retired;
        object->retired = retired->older;
        if (retired->frames)
            dwarf_cfi_end(retired->frames);
        xp_dwarf_free(retired->dwarf);
        free(retired->go);
        xp_elf_close(retired->binary);
        xp_elf_close(retired->debug);
        free(retired);
    }
}

void xp_object_close_files(xp_object *object) {
    retire_files(object);
    free_retired_files(object);
}

typedef enum file_fate { UNCHANGED, REWRITTEN, GONE } file_fate;

static file_fate fate_of(const xp_elf *elf) {
    struct stat now;
    if (!elf || !elf->path || elf->is_copy)
        return UNCHANGED;
    if (stat(elf->path, &now) != 0 || now.st_dev != elf->status.st_dev ||
        now.st_ino != elf->status.st_ino)
        return GONE;
    return xp_same_contents(&elf->status, &now) ? UNCHANGED : REWRITTEN;
}

bool xp_object_is_rewritten(const xp_object *object) {
    return fate_of(object->binary) == REWRITTEN || fate_of(object->debug) == REWRITTEN;
}

xp_object *xp_object_enter(xp_object *object) {
    pthread_mutex_lock(&object->lock);
    if (object->askers++ > 0 || object->dso.identity.kind != XP_DSO_FILE)
        return object;
    uint64_t now = xp_monotonic_ns();
    if (now - object->checked_at >= CHECK_NS) {
        object->checked_at = now;
        if (xp_object_is_rewritten(object))
            retire_files(object);
    }
    return object;
}

void xp_object_leave(xp_object **object) {
    (*object)->askers--;
    pthread_mutex_unlock(&(*object)->lock);
}

// Reading debug info again can take long, so it stays open for as long as its file does.
static bool is_needless(const xp_object *object, uint64_t now) {
    if (!object->binary && !object->debug)
        return false;
    if (fate_of(object->binary) != UNCHANGED || fate_of(object->debug) != UNCHANGED)
        return true;
    bool is_copy = object->binary && object->binary->is_copy;
    return now > object->checked_at + IDLE_NS && (!object->dwarf || is_copy);
}

void xp_symbols_close_needless_files(xp_symbols *symbols) {
    uint64_t now = xp_monotonic_ns();
    for (size_t i = 0; i < symbols->objects.count; i++) {
        xp_object *object = symbols->objects.items[i];
        if (object->dso.identity.kind != XP_DSO_FILE || pthread_mutex_trylock(&object->lock) != 0)
            continue;
        if (is_needless(object, now))
            retire_files(object);
        free_retired_files(object);
        pthread_mutex_unlock(&object->lock);
        if (object->loaded)
            xp_background_wait(&object->prefetch);
    }
}
