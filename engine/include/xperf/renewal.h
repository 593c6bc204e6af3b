#pragma once
#include "xperf/session.h"

// For a reader in time order on a live source, which meets new things without end. Between two
// batches it names those that it still uses. They get new ids, and the rest is freed.
typedef struct xp_id_list {
    uint32_t *ids; // each is replaced by its new id
    size_t count;
} xp_id_list;

typedef struct xp_used_ids {
    xp_id_list locations; // no inlined calls: expand their locations again afterwards
    xp_id_list functions, stacks, threads;
    xp_id_list objects; // the pointer to an object stays the same
} xp_used_ids;

// Whether the session has doubled since it was last renewed.
bool xp_session_wants_renewal(const xp_session *session);
// All string ids become invalid.
void xp_session_renew(xp_session *session, const xp_used_ids *used);

// As xp_session_locate, but one location serves for a whole object, unless `by_symbol` and it has
// any. Data addresses differ in every process, so a location for each would never stop growing.
uint32_t xp_session_locate_roughly(xp_session *session, const xp_sample *sample, uint64_t address,
                                   bool by_symbol);
