#include <string.h>

#include "symbols/dwarf.h"
#include "symbols/jit_file.h"
#include "symbols/stored.h"
#include "symbols/unwind_rule.h"

// One part of what is stored of an object. Its strings go first, but are known last.
typedef struct writer {
    xp_object *object;
    size_t first_place, first_rule_use; // the earlier ones are left out
    xp_map *sent_symbols;               // unless NULL: those to leave out, which grows
    bool with_lines;
    xp_output chunks, strings;
    xp_map string_at; // by pointer
} writer;

static size_t begin_chunk(xp_output *out, uint32_t tag) {
    xp_stored_put(out, tag, 8);
    return out->size;
}

static void end_chunk(xp_output *out, size_t start) {
    uint32_t size = htole32(out->size - start);
    memcpy(out->bytes + start - sizeof size, &size, sizeof size);
}

static void put_text(writer *to, const char *text) {
    xp_map_entry *known = xp_map_ensure(&to->string_at, (uintptr_t)text);
    if (text && !known->number) {
        known->number = to->strings.size;
        xp_put(&to->strings, text, strlen(text) + 1);
    }
    xp_stored_put(&to->chunks, known->number, 4);
}

static int by_key(const void *left, const void *right) {
    const xp_map_entry *a = left, *b = right;
    return XP_COMPARE(a->key, b->key);
}

// The `map->count - first` latest entries.
static xp_map_entry *sorted_entries(const xp_map *map, size_t first) {
    size_t count = map->count - first;
    xp_map_entry *entries = xp_alloc(count + 1, sizeof *entries);
    if (count)
        memcpy(entries, map->items + first, count * sizeof *entries);
    qsort(entries, count, sizeof *entries, by_key);
    return entries;
}

static bool is_news(writer *to, const xp_symbol *symbol) {
    if (!symbol || !to->sent_symbols)
        return symbol;
    return xp_map_ensure(to->sent_symbols, (uintptr_t)symbol)->number++ == 0;
}

static uint64_t hash_name(xp_object *object, const xp_symbol *symbol) {
    const char *name = xp_dso_symbol_name(&object->dso, symbol);
    return xp_hash_bytes(name, strlen(name));
}

// Where symbols overlap the reader takes the last, so inner and newer ones go later.
static uint64_t precedence(const xp_object *object, const xp_symbol *symbol) {
    if (xp_table_holds(&object->table, symbol))
        return (const xp_table_entry *)symbol - object->table.items;
    if (xp_table_holds(&object->stubs, symbol))
        return object->table.count + ((const xp_table_entry *)symbol - object->stubs.items);
    return object->table.count + object->stubs.count + ((const xp_range *)symbol)->order;
}

static void put_symbols(writer *to) {
    xp_object *object = to->object;
    xp_map used = {0}, bearers = {0};
    const xp_map *places = &object->unstored.places;
    for (size_t i = to->first_place; i < places->count; i++) {
        const xp_symbol *symbol = xp_dso_find_symbol(&object->dso, places->items[i].key);
        if (is_news(to, symbol))
            xp_map_ensure(&used, precedence(object, symbol))->pointer = (void *)symbol;
    }
    XP_AUTOFREE xp_map_entry *symbols = sorted_entries(&used, 0);
    for (size_t i = 0; i < used.count; i++)
        xp_map_ensure(&bearers, hash_name(object, symbols[i].pointer))->number++;
    for (size_t i = 0; i < used.count; i++) {
        const xp_symbol *symbol = symbols[i].pointer;
        bool ambiguous = xp_map_ensure(&bearers, hash_name(object, symbol))->number > 1;
        xp_stored_put(&to->chunks, symbol->start, 8);
        xp_stored_put(&to->chunks, symbol->end - symbol->start, 8);
        put_text(to, symbol->raw_name);
        put_text(to, ambiguous ? xp_dso_symbol_origin(&object->dso, symbol) : NULL);
    }
    xp_map_deinit(&used);
    xp_map_deinit(&bearers);
}

static void put_bounds(writer *to) {
    xp_dso *dso = &to->object->dso;
    const xp_map *places = &to->object->unstored.places;
    XP_CLEANUP(xp_map_deinit) xp_map written = {0};
    for (size_t i = to->first_place; i < places->count; i++) {
        uint64_t offset = places->items[i].key;
        const xp_symbol *bounds =
            xp_dso_find_symbol(dso, offset) ? NULL : xp_dso_find_bounds(dso, offset);
        if (!is_news(to, bounds) || xp_map_ensure(&written, bounds->start)->number++)
            continue;
        xp_stored_put(&to->chunks, bounds->start, 8);
        xp_stored_put(&to->chunks, bounds->end - bounds->start, 8);
    }
}

static void expect_sources(xp_object *object) {
    const xp_map *places = &object->unstored.places;
    XP_AUTOFREE uint64_t *offsets = xp_alloc(places->count, sizeof *offsets);
    for (size_t i = 0; i < places->count; i++)
        offsets[i] = places->items[i].key;
    xp_dso_expect_sources(&object->dso, offsets, places->count);
}

static void put_sources(writer *to) {
    if (!to->with_lines)
        return;
    expect_sources(to->object);
    XP_AUTOFREE xp_map_entry *places = sorted_entries(&to->object->unstored.places, 0);
    uint64_t last = 0;
    for (size_t i = 0; i < to->object->unstored.places.count; i++) {
        xp_source_frame frames[UINT8_MAX];
        size_t count =
            xp_dso_find_source(&to->object->dso, places[i].key, frames, XP_LENGTH(frames));
        if (!count)
            continue;
        xp_stored_put(&to->chunks, places[i].key - last, 8);
        xp_stored_put(&to->chunks, count, 1);
        last = places[i].key;
        for (size_t j = 0; j < count; j++) {
            put_text(to, frames[j].function);
            put_text(to, frames[j].file);
            xp_stored_put(&to->chunks, frames[j].line, 4);
        }
    }
}

static void put_value_rule(xp_output *out, xp_value_rule rule) {
    xp_stored_put(out, rule.kind, 1);
    xp_stored_put(out, rule.base, 1);
    xp_stored_put(out, rule.offset, 4);
}

static void put_rules(writer *to) {
    xp_output *out = &to->chunks;
    if (to->first_rule_use == to->object->rule_at.count)
        return;
    for (size_t i = 0; i < to->object->rules.count; i++) {
        const xp_unwind_rule *rule = (const void *)to->object->rules.items[i].bytes;
        xp_stored_put(out, rule->flags, 1);
        put_value_rule(out, rule->cfa);
        xp_stored_put(out, rule->cfa_addend, 4);
        put_value_rule(out, rule->return_address);
        size_t count_at = out->size;
        xp_stored_put(out, 0, 1);
        for (unsigned number = 0; number < XP_REGISTER_COUNT; number++)
            if (rule->registers[number].kind != XP_UNCHANGED) {
                xp_stored_put(out, number, 1);
                put_value_rule(out, rule->registers[number]);
                out->bytes[count_at]++;
            }
    }
}

static void put_rule_uses(writer *to) {
    XP_AUTOFREE xp_map_entry *uses = sorted_entries(&to->object->rule_at, to->first_rule_use);
    uint64_t last = 0;
    for (size_t i = 0; i < to->object->rule_at.count - to->first_rule_use; i++)
        if (uses[i].number) {
            xp_stored_put(&to->chunks, uses[i].key - last, 8);
            xp_stored_put(&to->chunks, uses[i].number - 1, 4);
            last = uses[i].key;
        }
}

static void put_jit_loads(writer *to) {
    const xp_jitdump *dump = to->object->jitdump;
    if (!dump)
        return;
    xp_map used = {0};
    for (size_t i = 0; i < to->object->unstored.places.count; i++) {
        const xp_symbol *symbol =
            xp_dso_find_symbol(&to->object->dso, to->object->unstored.places.items[i].key);
        if (symbol)
            xp_map_ensure(&used, symbol->start);
    }
    xp_stored_put(&to->chunks, dump->opened_at, 8);
    for (size_t i = 0; i < dump->history.count; i++) {
        const xp_range *load = dump->history.items[i];
        if (!xp_map_find(&used, load->code))
            continue;
        xp_stored_put(&to->chunks, load->symbol.start, 8);
        xp_stored_put(&to->chunks, load->symbol.end - load->symbol.start, 8);
        xp_stored_put(&to->chunks, load->since, 8);
        xp_stored_put(&to->chunks, load->code, 8);
    }
    xp_map_deinit(&used);
}

static void put_segments(writer *to) {
    const xp_segments *segments = &to->object->segments;
    for (size_t i = 0; i < segments->count; i++) {
        xp_stored_put(&to->chunks, segments->items[i].offset, 8);
        xp_stored_put(&to->chunks, segments->items[i].address, 8);
        xp_stored_put(&to->chunks, segments->items[i].size, 8);
    }
}

static void put_problem(writer *to) {
    put_text(to, to->object->problem);
}

static void put_process_start(writer *to) {
    if (to->object->dso.identity.kind == XP_DSO_ANONYMOUS)
        xp_stored_put(&to->chunks, xp_jit_process_start(to->object), 8);
}

static void put_identity(xp_output *out, const xp_dso_identity *identity) {
    size_t start = begin_chunk(out, XP_CHUNK_OBJECT);
    xp_stored_put(out, identity->kind, 4);
    xp_stored_put(out, identity->device, 8);
    xp_stored_put(out, identity->inode, 8);
    xp_stored_put(out, identity->build_id.size, 1);
    xp_put(out, identity->build_id.bytes, identity->build_id.size);
    xp_put(out, identity->path, strlen(identity->path) + 1);
    xp_stored_put(out, identity->version, 4);
    end_chunk(out, start);
}

static void put_part(xp_output *out, writer to) {
    static const struct {
        uint32_t tag;
        void (*put)(writer *to);
    } parts[] = {
        {XP_CHUNK_SYMBOLS, put_symbols},
        {XP_CHUNK_SOURCES, put_sources},
        {XP_CHUNK_RULES, put_rules},
        {XP_CHUNK_RULE_USES, put_rule_uses},
        {XP_CHUNK_JIT_LOADS, put_jit_loads},
        {XP_CHUNK_SEGMENTS, put_segments},
        {XP_CHUNK_BOUNDS, put_bounds},
        {XP_CHUNK_PROBLEM, put_problem},
        {XP_CHUNK_PROCESS_START, put_process_start},
    };
    xp_output_init(&to.chunks, -1);
    xp_output_init(&to.strings, -1);
    xp_put_char(&to.strings, '\0');
    for (size_t i = 0; i < XP_LENGTH(parts); i++) {
        size_t start = begin_chunk(&to.chunks, parts[i].tag);
        parts[i].put(&to);
        end_chunk(&to.chunks, start);
    }
    put_identity(out, &to.object->dso.identity);
    size_t start = begin_chunk(out, XP_CHUNK_STRINGS);
    xp_put(out, to.strings.bytes, to.strings.size);
    end_chunk(out, start);
    xp_put(out, to.chunks.bytes, to.chunks.size);
    xp_output_deinit(&to.chunks);
    xp_output_deinit(&to.strings);
    xp_map_deinit(&to.string_at);
}

void xp_dso_keep(xp_dso *dso, uint64_t offset) {
    xp_dso_kind kind = dso->identity.kind;
    // The records themselves name BPF programs.
    if (kind != XP_DSO_UNKNOWN && kind != XP_DSO_DATA && kind != XP_DSO_BPF &&
        kind != XP_DSO_RUNTIME)
        xp_map_ensure(&((xp_object *)dso)->unstored.places, offset);
}

void xp_symbols_load_kept(xp_symbols *symbols) {
    for (size_t i = 0; i < symbols->objects.count; i++) {
        xp_object *object = symbols->objects.items[i];
        if (!object->loaded && object->unstored.places.count &&
            object->dso.identity.kind == XP_DSO_FILE)
            xp_object_load_while_in_reach(object);
    }
}

void xp_symbols_store_new_names(xp_symbols *symbols, xp_output *chunks) {
    for (size_t i = 0; i < symbols->objects.count; i++) {
        xp_object *object = symbols->objects.items[i];
        xp_unstored *unstored = &object->unstored;
        // A jitdump is read from the recording or from its file, never from both.
        if (unstored->sent_places == unstored->places.count ||
            object->dso.identity.kind == XP_DSO_JITDUMP)
            continue;
        put_part(chunks, (writer){object, unstored->sent_places, unstored->sent_rule_uses,
                                  .sent_symbols = &unstored->sent_symbols});
        unstored->sent_places = unstored->places.count;
        unstored->sent_rule_uses = object->rule_at.count;
    }
}

static bool has_packaged_source(xp_object *object) {
    XP_ASK(object);
    xp_object_open(object);
    const xp_elf *debug =
        object->binary && !xp_elf_has_dwarf(object->binary) ? xp_object_debug_file(object) : NULL;
    return debug && strstr(debug->path, "/usr/lib/debug/");
}

void xp_dso_store_early(xp_dso *dso, xp_output *chunks) {
    xp_object *object = (xp_object *)dso;
    bool is_binary = dso->identity.kind == XP_DSO_FILE;
    if (is_binary && !object->unstored.places.count)
        return;
    xp_object_load_while_in_reach(object);
    if (!is_binary || has_packaged_source(object))
        return;
    put_part(chunks, (writer){object, .with_lines = true});
    xp_map_deinit(&object->unstored.places);
    xp_map_deinit(&object->unstored.sent_symbols);
    object->unstored.sent_places = 0;
    XP_ASK(object);
    xp_object_close_files(object);
    xp_object_unload(object);
}

typedef struct storing {
    xp_object **objects;
    xp_output *parts;
    bool with_packaged_lines;
} storing;

static void store_object(void *context, size_t job, unsigned worker) {
    (void)worker;
    const storing *all = context;
    xp_object *object = all->objects[job];
    xp_output_init(&all->parts[job], -1);
    if (!object->unstored.places.count)
        return;
    xp_object_load_while_in_reach(object);
    bool with_lines = all->with_packaged_lines || !has_packaged_source(object);
    put_part(&all->parts[job], (writer){object, .with_lines = with_lines});
}

void xp_symbols_store_rest(xp_symbols *symbols, bool with_packaged_lines, xp_output *chunks) {
    size_t count = symbols->objects.count;
    for (size_t i = 0; i < count; i++)
        if (symbols->objects.items[i]->dso.identity.kind == XP_DSO_JITDUMP)
            xp_jitdump_keep_late_code(symbols->objects.items[i]);
    XP_AUTOFREE xp_output *parts = xp_alloc(count + 1, sizeof *parts);
    xp_parallel_for(count, xp_worker_count(), store_object,
                    &(storing){symbols->objects.items, parts, with_packaged_lines});
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size)
            xp_put(chunks, parts[i].bytes, parts[i].size);
        xp_output_deinit(&parts[i]);
    }
}
