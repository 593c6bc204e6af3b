#pragma once
// What the files that read a probed binary share.

#include <elfutils/libdw.h>

#include "symbols/object.h"
#include "xperf/probed_file.h"

struct xp_probed_file {
    struct btf *btf; // the kernel has this, and nothing else but `members`
    xp_symbols *symbols;
    xp_object *object;
    xp_symbol_table aliases; // every name, where the object's table has one for each address
    Dwarf_CFI *frames;
    struct {
        const char **items;
        size_t count, capacity;
    } needed;
    struct {
        xp_usdt_note *items;
        size_t count, capacity;
    } notes;
    struct { // a type's id is one more than its index
        Dwarf_Die *items;
        size_t count, capacity;
    } types;
    struct {
        xp_member *items;
        size_t count, capacity;
    } members;
};

// Fills in a note, with addresses for offsets, from the body of an NT_STAPSDT note. `base` is where
// the file's .stapsdt.base section is, or 0.
bool xp_usdt_note_parse(xp_cursor body, size_t word_size, uint64_t base, xp_usdt_note *note);

xp_type xp_btf_describe(const xp_probed_file *file, uint32_t id);
void xp_btf_add_members(xp_probed_file *file, uint32_t id);

// The list that has just been put in `members`, which is never NULL.
static inline const xp_member *xp_listed_members(xp_probed_file *file, size_t *count) {
    *count = file->members.count;
    *XP_APPEND(file->members) = (xp_member){0};
    return file->members.items;
}
