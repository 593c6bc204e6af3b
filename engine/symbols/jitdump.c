// jit-PID.dump: a record for each piece of generated code, with its time, name and bytes. An
// offset in this kind of object is the place of those bytes in the file.
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "symbols/jit_file.h"

enum { MAGIC = 0x4a695444, HEADER_SIZE = 40, RECORD_PREFIX = 16, LONGEST_NAME = 1 << 16 };
enum { CODE_LOAD, CODE_MOVE };
enum { CYCLE_TIMESTAMPS = 1 };

#define SECOND 1000000000ULL

static xp_jitdump *dump_of(xp_object *object) {
    if (!object->jitdump)
        object->jitdump = xp_alloc(1, sizeof *object->jitdump);
    return object->jitdump;
}

void xp_jitdump_add(xp_object *object, uint64_t start, uint64_t size, uint64_t since,
                    uint64_t code) {
    xp_jitdump *dump = dump_of(object);
    // Threads write their records a little out of order.
    dump->latest = since > dump->latest ? since : dump->latest;
    xp_range *load = xp_ranges_add(&dump->loads, start, size, "");
    load->since = dump->latest;
    load->code = code;
    *XP_APPEND(dump->history) = load;
}

void xp_jitdump_free(xp_jitdump *dump) {
    if (!dump)
        return;
    xp_ranges_deinit(&dump->loads);
    xp_map_deinit(&dump->code_of_index);
    free(dump->history.items);
    free(dump);
}

static void read_record(xp_object *object, xp_cursor record, uint64_t position, uint64_t length) {
    xp_jitdump *dump = object->jitdump;
    const uint8_t *first = record.at;
    uint32_t type = xp_cursor_u32(&record);
    xp_cursor_u32(&record);
    uint64_t time = xp_cursor_u64(&record);
    // V8 stamps the header by another clock.
    if (!dump->history.count && time - dump->opened_at > 10 * SECOND)
        dump->opened_at = time;
    xp_cursor_take(&record, type == CODE_MOVE ? 24 : 16); // pid, tid, vma and the old address
    uint64_t start = xp_cursor_u64(&record), size = xp_cursor_u64(&record);
    uint64_t index = xp_cursor_u64(&record);
    if (type == CODE_LOAD) {
        const char *name = xp_cursor_string(&record);
        uint64_t used = record.at - first;
        if (record.overrun || size > length - used)
            return;
        xp_map_ensure(&dump->code_of_index, index)->number = position + used;
        xp_dso_add_symbol(&object->dso, position + used, size, name);
    }
    const xp_map_entry *code = xp_map_find(&dump->code_of_index, index);
    if (type <= CODE_MOVE && code && !record.overrun)
        xp_jitdump_add(object, start, size, dump->untimed ? 0 : time, code->number);
}

static bool read_header(xp_object *object, int fd) {
    xp_jitdump *dump = dump_of(object);
    uint8_t bytes[HEADER_SIZE];
    if (pread(fd, bytes, sizeof bytes, 0) != sizeof bytes)
        return false;
    dump->swapped = xp_load32(bytes) != MAGIC;
    xp_cursor header = xp_cursor_over(bytes, sizeof bytes, dump->swapped);
    uint32_t magic = xp_cursor_u32(&header);
    xp_cursor_u32(&header);
    uint32_t size = xp_cursor_u32(&header);
    xp_cursor_take(&header, 12);
    dump->opened_at = xp_cursor_u64(&header);
    dump->untimed = xp_cursor_u64(&header) & CYCLE_TIMESTAMPS;
    object->jit_read = magic == MAGIC ? size : 0;
    return object->jit_read;
}

static void read_records(xp_object *object, int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    XP_AUTOFREE uint8_t *bytes = xp_resize(NULL, LONGEST_NAME, 1);
    while (object->jit_read + RECORD_PREFIX <= (uint64_t)status.st_size) {
        ssize_t got = pread(fd, bytes, 1024, object->jit_read);
        xp_cursor prefix = xp_cursor_over(bytes, got > 0 ? got : 0, object->jitdump->swapped);
        uint32_t type = xp_cursor_u32(&prefix), length = xp_cursor_u32(&prefix);
        if (length < RECORD_PREFIX || object->jit_read + length > (uint64_t)status.st_size)
            break;
        if (type == CODE_LOAD && got == 1024 && !memchr(bytes + 56, 0, got - 56))
            got = pread(fd, bytes, LONGEST_NAME, object->jit_read);
        if (type <= CODE_MOVE && got > 0)
            read_record(object, xp_cursor_over(bytes, got < length ? got : length, prefix.swap),
                        object->jit_read, length);
        object->jit_read += length;
    }
}

void xp_read_jitdump(xp_object *object, int fd) {
    if (object->jit_read || read_header(object, fd))
        read_records(object, fd);
}

typedef struct sorted_numbers {
    uint64_t *items;
    size_t count, capacity;
} sorted_numbers;

static int compare_numbers(const void *left, const void *right) {
    return XP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void add_kept_places(sorted_numbers *numbers, const xp_object *object) {
    for (size_t i = 0; i < object->unstored.places.count; i++)
        *XP_APPEND(*numbers) = object->unstored.places.items[i].key;
}

static void sort_numbers(sorted_numbers *numbers) {
    if (numbers->count)
        qsort(numbers->items, numbers->count, sizeof *numbers->items, compare_numbers);
}

static size_t first_from(const sorted_numbers *numbers, uint64_t least) {
    size_t low = 0, high = numbers->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (numbers->items[middle] < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Those that were placed in the dump, perhaps in older code, and those that were not.
static sorted_numbers sampled_addresses(const xp_object *object) {
    sorted_numbers offsets = {0}, addresses = {0};
    add_kept_places(&offsets, object);
    sort_numbers(&offsets);
    for (size_t i = 0; i < object->jitdump->history.count; i++) {
        const xp_range *load = object->jitdump->history.items[i];
        uint64_t size = load->symbol.end - load->symbol.start;
        for (size_t at = first_from(&offsets, load->code);
             at < offsets.count && offsets.items[at] - load->code < size; at++)
            *XP_APPEND(addresses) = load->symbol.start + (offsets.items[at] - load->code);
    }
    free(offsets.items);
    for (size_t i = 0; i < object->owner->objects.count; i++) {
        const xp_object *other = object->owner->objects.items[i];
        if (other->dso.identity.kind == XP_DSO_ANONYMOUS &&
            other->dso.identity.pid == object->dso.identity.pid)
            add_kept_places(&addresses, other);
    }
    sort_numbers(&addresses);
    return addresses;
}

void xp_jitdump_keep_late_code(xp_object *object) {
    xp_object_load_while_in_reach(object);
    if (!object->jitdump)
        return;
    sorted_numbers addresses = sampled_addresses(object);
    for (size_t i = 0; i < object->jitdump->history.count; i++) {
        const xp_range *load = object->jitdump->history.items[i];
        size_t at = first_from(&addresses, load->symbol.start);
        if (at < addresses.count && addresses.items[at] < load->symbol.end)
            xp_map_ensure(&object->unstored.places, load->code);
    }
    free(addresses.items);
}

bool xp_dso_place_jit_code(xp_dso *dso, uint64_t address, uint64_t time, uint64_t mapped_at,
                           uint64_t *offset) {
    xp_object *object = (xp_object *)dso;
    XP_HOLD(&object->lock);
    if (!object->stored)
        xp_object_read_jit_file(object);
    const xp_jitdump *dump = dump_of(object);
    if (mapped_at)
        time += dump->opened_at - mapped_at;
    const xp_range *load = xp_ranges_find(&dump->loads, address, time);
    if (!load) // code can run before its record is written
        load = xp_ranges_find(&dump->loads, address, time + SECOND / 10);
    if (load)
        *offset = load->code + (address - load->symbol.start);
    return load;
}
