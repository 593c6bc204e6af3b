#pragma once
// Turns the records that a machine of the other byte order wrote into ours, in place.

#include "perfdata/header.h"

// Raw payloads and stack dumps stay as they are: only their readers know their layout.
void xp_swap_record(const xp_header *header, uint8_t *record, size_t size);
