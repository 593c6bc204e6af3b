#include <string.h>

#include "symbols/dwarf.h"
#include "symbols/jit_file.h"
#include "symbols/stored.h"
#include "symbols/unwind_rule.h"

// What is written for one object. Its strings go first, but are known last.
typedef struct writer {
    xp_object *object;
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

static xp_map_entry *sorted_entries(const xp_map *map) {
    xp_map_entry *entries = xp_alloc(map->count + 1, sizeof *entries);
    if (map->count)
        memcpy(entries, map->items, map->count * sizeof *entries);
    qsort(entries, map->count, sizeof *entries, by_key);
    return entries;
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
    for (size_t i = 0; i < object->kept.count; i++) {
        const xp_symbol *symbol = xp_dso_find_symbol(&object->dso, object->kept.items[i].key);
        if (symbol)
            xp_map_ensure(&used, precedence(object, symbol))->pointer = (void *)symbol;
    }
    XP_AUTOFREE xp_map_entry *symbols = sorted_entries(&used);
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

static void expect_sources(xp_object *object) {
    XP_AUTOFREE uint64_t *offsets = xp_alloc(object->kept.count, sizeof *offsets);
    size_t count = 0;
    for (size_t i = 0; i < object->kept.count; i++)
        if (object->kept.items[i].number)
            offsets[count++] = object->kept.items[i].key;
    xp_dso_expect_sources(&object->dso, offsets, count);
}

static void put_sources(writer *to) {
    expect_sources(to->object);
    XP_AUTOFREE xp_map_entry *places = sorted_entries(&to->object->kept);
    uint64_t last = 0;
    for (size_t i = 0; i < to->object->kept.count; i++) {
        xp_source_frame frames[UINT8_MAX];
        size_t count = places[i].number ? xp_dso_find_source(&to->object->dso, places[i].key,
                                                             frames, XP_LENGTH(frames))
                                        : 0;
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
    XP_AUTOFREE xp_map_entry *uses = sorted_entries(&to->object->rule_at);
    uint64_t last = 0;
    for (size_t i = 0; i < to->object->rule_at.count; i++)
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
    for (size_t i = 0; i < to->object->kept.count; i++) {
        const xp_symbol *symbol =
            xp_dso_find_symbol(&to->object->dso, to->object->kept.items[i].key);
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

static void put_identity(xp_output *out, const xp_dso_identity *identity) {
    size_t start = begin_chunk(out, XP_CHUNK_OBJECT);
    xp_stored_put(out, identity->kind, 4);
    xp_stored_put(out, identity->device, 8);
    xp_stored_put(out, identity->inode, 8);
    xp_stored_put(out, identity->build_id.size, 1);
    xp_put(out, identity->build_id.bytes, identity->build_id.size);
    xp_put(out, identity->path, strlen(identity->path) + 1);
    end_chunk(out, start);
}

static void put_object(xp_output *out, xp_object *object) {
    static const struct {
        uint32_t tag;
        void (*put)(writer *to);
    } parts[] = {{XP_CHUNK_SYMBOLS, put_symbols},     {XP_CHUNK_SOURCES, put_sources},
                 {XP_CHUNK_RULES, put_rules},         {XP_CHUNK_RULE_USES, put_rule_uses},
                 {XP_CHUNK_JIT_LOADS, put_jit_loads}, {XP_CHUNK_SEGMENTS, put_segments},
                 {XP_CHUNK_PROBLEM, put_problem}};
    writer to = {.object = object};
    xp_output_init(&to.chunks, -1);
    xp_output_init(&to.strings, -1);
    xp_put_char(&to.strings, '\0');
    for (size_t i = 0; i < XP_LENGTH(parts); i++) {
        size_t start = begin_chunk(&to.chunks, parts[i].tag);
        parts[i].put(&to);
        end_chunk(&to.chunks, start);
    }
    put_identity(out, &object->dso.identity);
    size_t start = begin_chunk(out, XP_CHUNK_STRINGS);
    xp_put(out, to.strings.bytes, to.strings.size);
    end_chunk(out, start);
    xp_put(out, to.chunks.bytes, to.chunks.size);
    xp_output_deinit(&to.chunks);
    xp_output_deinit(&to.strings);
    xp_map_deinit(&to.string_at);
}

void xp_dso_keep(xp_dso *dso, uint64_t offset, bool with_source) {
    xp_map_ensure(&((xp_object *)dso)->kept, offset)->number |= with_source;
}

bool xp_dso_has_packaged_source(xp_dso *dso) {
    xp_object *object = (xp_object *)dso;
    XP_HOLD(&object->lock);
    xp_object_open(object);
    const xp_elf *debug =
        object->binary && !xp_elf_has_dwarf(object->binary) ? xp_object_debug_file(object) : NULL;
    return debug && strstr(debug->path, "/usr/lib/debug/");
}

typedef struct storing {
    xp_object **objects;
    xp_output *parts;
} storing;

static void store_object(void *context, size_t job, unsigned worker) {
    (void)worker;
    const storing *all = context;
    xp_object *object = all->objects[job];
    xp_dso_kind kind = object->dso.identity.kind;
    xp_output_init(&all->parts[job], -1);
    // The records themselves name BPF programs.
    if (object->kept.count && kind != XP_DSO_UNKNOWN && kind != XP_DSO_DATA && kind != XP_DSO_BPF)
        put_object(&all->parts[job], object);
}

xp_error *xp_symbols_store(xp_symbols *symbols, int fd, bool in_records) {
    size_t count = symbols->objects.count;
    XP_AUTOFREE xp_output *parts = xp_alloc(count + 1, sizeof *parts);
    xp_parallel_for(count, xp_worker_count(), store_object,
                    &(storing){symbols->objects.items, parts});
    xp_output all;
    xp_output_init(&all, -1);
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size)
            xp_put(&all, parts[i].bytes, parts[i].size);
        xp_output_deinit(&parts[i]);
    }
    xp_error *error = all.size ? xp_stored_append(fd, &all, in_records) : NULL;
    xp_output_deinit(&all);
    return error;
}
