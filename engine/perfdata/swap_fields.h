#pragma once
// Turns fields that a machine of the other byte order wrote into ours, in place. Each call moves
// the cursor past what it has turned.

#include "base/cursor.h"

// Returns the value.
uint64_t xp_swap_field(xp_cursor *cursor, size_t size);
void xp_swap_words(xp_cursor *cursor, uint64_t count);
// Fields by their size in bytes. '-' skips eight bytes, and '*' repeats the last size to the end.
void xp_swap_layout(xp_cursor *cursor, const char *layout);
// The other byte order also allots bit fields from the other end. Widths count up from '0', so '@'
// is 16; the fields after those listed are single bits.
void xp_swap_bit_fields(xp_cursor *cursor, const char *widths);
// The attr has room for every field that we know.
void xp_swap_attr(uint8_t *attr);
