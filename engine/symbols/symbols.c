// The set of objects of one recording.
#include <string.h>

#include "symbols/dwarf.h"
#include "symbols/jit_file.h"
#include "xperf/binary.h"

static const char *keep(xp_symbols *symbols, const char *text) {
    return text ? xp_intern_string(&symbols->strings, text) : NULL;
}

xp_symbols *xp_symbols_new(const xp_symbol_options *options) {
    xp_symbols *symbols = xp_alloc(1, sizeof *symbols);
    pthread_mutex_init(&symbols->lock, NULL);
    pthread_mutex_init(&symbols->listing_lock, NULL);
    symbols->options = *options;
    symbols->options.symfs = keep(symbols, options->symfs ? options->symfs : "");
    symbols->options.kallsyms = keep(symbols, options->kallsyms);
    symbols->options.vmlinux = keep(symbols, options->vmlinux);
    symbols->options.arch = keep(symbols, options->arch);
    symbols->options.kernel_release = keep(symbols, options->kernel_release);

    const char *chosen = getenv("PERF_BUILDID_DIR");
    const char *home = *symbols->options.symfs ? symbols->options.symfs : getenv("HOME");
    XP_AUTOFREE char *usual = xp_format("%s/.debug", home ? home : "");
    symbols->cache = keep(symbols, chosen ? chosen : usual);
    return symbols;
}

static void free_object(xp_object *object) {
    xp_object_close_files(object);
    xp_object_unload(object);
    xp_interner_deinit(&object->rules);
    xp_map_deinit(&object->rule_at);
    free(object->segments.items);
    free(object->text);
    if (object->ranges)
        xp_ranges_deinit(object->ranges);
    free(object->ranges);
    xp_jitdump_free(object->jitdump);
    xp_interner_deinit(&object->runtime_functions);
    xp_stored_free(object->stored);
    xp_map_deinit(&object->unstored.places);
    xp_map_deinit(&object->unstored.sent_symbols);
    xp_interner_deinit(&object->strings);
    free(object);
}

void xp_symbols_free(xp_symbols *symbols) {
    if (!symbols)
        return;
    symbols->closing = true; // makes a prefetch give up
    for (size_t i = 0; i < symbols->objects.count; i++)
        xp_background_wait(&symbols->objects.items[i]->prefetch);
    for (size_t i = 0; i < symbols->objects.count; i++)
        free_object(symbols->objects.items[i]);
    free(symbols->objects.items);
    free(symbols->kernel_listing);
    free(symbols->module_listing);
    free(symbols->stored);
    xp_index_deinit(&symbols->stored_index);
    xp_index_deinit(&symbols->index);
    xp_interner_deinit(&symbols->strings);
    free(symbols);
}

bool xp_same_identity(const xp_dso_identity *a, const xp_dso_identity *b) {
    if (a->kind != b->kind || strcmp(a->path, b->path) != 0)
        return false;
    if (a->build_id.size || b->build_id.size)
        return xp_build_id_equal(&a->build_id, &b->build_id);
    return a->device == b->device && a->inode == b->inode && a->version == b->version;
}

uint64_t xp_hash_identity(const xp_dso_identity *identity) {
    uint64_t version = identity->build_id.size ? xp_load32(identity->build_id.bytes)
                                               : identity->inode + identity->version;
    return xp_hash_mix(xp_hash_bytes(identity->path, strlen(identity->path)), version);
}

// Its strings follow it in memory, so that they go when it does.
static xp_object *new_object(uint32_t id, const xp_dso_identity *identity) {
    xp_dso dso = {id, *identity};
    const char **texts[] = {&dso.identity.path, &dso.identity.name, &dso.identity.module,
                            &dso.identity.reference_symbol};
    size_t size = sizeof(xp_object);
    for (size_t i = 0; i < XP_LENGTH(texts); i++)
        size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    xp_object *object = xp_alloc(1, size);
    char *copy = (char *)(object + 1);
    for (size_t i = 0; i < XP_LENGTH(texts); i++) {
        const char *text = *texts[i];
        if (text) {
            *texts[i] = copy;
            copy = stpcpy(copy, text) + 1;
        }
    }
    object->dso = dso;
    return object;
}

// Only a build-id says that two recordings had the same code. A kernel's names follow its address.
static xp_object *reader_for(xp_object *object) {
    const xp_dso_identity *identity = &object->dso.identity;
    xp_symbols *shared = object->owner->options.shared;
    if (!shared || !identity->build_id.size || identity->kind == XP_DSO_JITDUMP)
        return object;
    xp_dso *same = xp_symbols_dso(shared, identity);
    return same->identity.reference_address == identity->reference_address ? (xp_object *)same
                                                                           : object;
}

xp_dso *xp_symbols_dso(xp_symbols *symbols, const xp_dso_identity *identity) {
    XP_HOLD(&symbols->lock);
    uint64_t hash = xp_hash_identity(identity);
    uint32_t id;
    for (xp_probe probe = xp_index_probe(&symbols->index, hash); xp_probe_next(&probe, &id);)
        if (xp_same_identity(&symbols->objects.items[id]->dso.identity, identity))
            return &symbols->objects.items[id]->dso;

    xp_object *object = new_object(symbols->objects.count, identity);
    object->owner = symbols;
    object->reader = reader_for(object);
    pthread_mutexattr_t recursive; // one question about an object may ask another
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&object->lock, &recursive);
    if (identity->kind == XP_DSO_KERNEL)
        symbols->kernel = object;
    bool of_kernel = identity->kind == XP_DSO_KERNEL || identity->kind == XP_DSO_MODULE;
    if (!of_kernel || (!symbols->options.kallsyms && !symbols->options.vmlinux))
        xp_object_restore(object);
    *XP_APPEND(symbols->objects) = object;
    xp_index_insert(&symbols->index, hash, object->dso.id);
    return &object->dso;
}

size_t xp_symbols_count(const xp_symbols *symbols) {
    return symbols->objects.count;
}

void xp_symbols_keep(xp_symbols *symbols, const bool *used) {
    size_t count = symbols->objects.count;
    for (size_t id = 0; id < count; id++)
        xp_background_wait(&symbols->objects.items[id]->prefetch);
    xp_index_deinit(&symbols->index);
    symbols->objects.count = 0;
    for (size_t id = 0; id < count; id++) {
        xp_object *object = symbols->objects.items[id];
        if (!used[id]) {
            free_object(object);
            continue;
        }
        object->dso.id = symbols->objects.count;
        symbols->objects.items[symbols->objects.count++] = object;
        xp_index_insert(&symbols->index, xp_hash_identity(&object->dso.identity), object->dso.id);
    }
}
