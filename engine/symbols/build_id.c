// A build-id as a value.
#include "symbols/build_id.h"

#include <stdio.h>
#include <string.h>

xp_build_id xp_build_id_from(const void *bytes, size_t size) {
    xp_build_id id = {.size = size < sizeof id.bytes ? size : sizeof id.bytes};
    memcpy(id.bytes, bytes, id.size);
    return id;
}

xp_build_id_text xp_build_id_format(const xp_build_id *id) {
    xp_build_id_text text = {{0}};
    for (size_t i = 0; i < id->size && i < sizeof id->bytes; i++)
        snprintf(text.digits + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}

bool xp_build_id_equal(const xp_build_id *a, const xp_build_id *b) {
    // Older recordings pad a short id with zeros and do not give its size.
    for (size_t i = 0; i < sizeof a->bytes; i++)
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    return a->size && b->size;
}
