#include "samples/upkeep.h"

#include "base/clock.h"
#include "symbols/held.h"
#include "symbols/object.h"

static const uint64_t SWEEP_NS = 1000000000;

static void note_sampled_objects(xp_upkeep *upkeep, const xp_catalog *catalog) {
    // Whoever asks for stacks will want their names.
    bool loads = upkeep->expects_symbols || catalog->stacks.count > 1;
    size_t first = upkeep->locations_seen ? upkeep->locations_seen : 1;
    for (size_t id = first; id < catalog->locations.count; id++) {
        xp_dso *dso = catalog->locations.items[id].dso;
        ((xp_object *)dso)->is_sampled = true;
        if (loads && dso->identity.kind == XP_DSO_FILE)
            xp_dso_prefetch(dso);
    }
    upkeep->locations_seen = catalog->locations.count;
}

static void release_due_files(const xp_upkeep *upkeep, const xp_symbols *symbols) {
    for (size_t i = 0; i < symbols->objects.count; i++) {
        xp_object *object = symbols->objects.items[i];
        // A JIT's last samples can be placed only once its dump has been read.
        bool matters = object->is_sampled || object->dso.identity.kind == XP_DSO_JITDUMP;
        if (!matters || !xp_held_is_due(upkeep->held, &object->dso.identity))
            continue;
        if (upkeep->before_release)
            upkeep->before_release(upkeep->context, &object->dso);
        else
            xp_object_load_while_in_reach(object);
    }
    xp_held_release_due(upkeep->held);
}

void xp_keep_up(xp_upkeep *upkeep, const xp_catalog *catalog, xp_symbols *symbols,
                uint64_t bytes_read) {
    if (!upkeep->held)
        return;
    note_sampled_objects(upkeep, catalog);
    bool releases = xp_held_note_read(upkeep->held, bytes_read);
    if (releases)
        release_due_files(upkeep, symbols);
    uint64_t now = xp_monotonic_ns();
    if (releases || now - upkeep->swept_at > SWEEP_NS) {
        upkeep->swept_at = now;
        xp_symbols_close_needless_files(symbols);
    }
}
