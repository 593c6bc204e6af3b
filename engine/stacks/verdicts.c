#include "stacks/verdicts.h"

#include <string.h>

#include "base/memory.h"
#include "samples/session.h"

enum { MASK_BITS = 64 };

void xp_verdicts_deinit(xp_verdicts *self) {
    free(self->all.items);
    free(self->of_frames.items);
    free(self->places);
    xp_interner_deinit(&self->subjects);
    xp_interner_deinit(&self->names);
    xp_interner_deinit(&self->outcomes);
    xp_map_deinit(&self->renamed);
    xp_map_deinit(&self->runs);
    xp_map_deinit(&self->outcome_places);
}

// Fills in a location's frames, outermost first, and returns how many they are.
static uint32_t frames_at(xp_session *session, uint32_t location, uint32_t frames[MASK_BITS]) {
    uint32_t innermost = xp_session_expand_inlines(session, location), depth = 1;
    for (uint32_t call = innermost; call != location; depth++)
        call = xp_session_location(session, call)->outer;
    for (uint32_t call = innermost, i = depth; i-- > 0;) {
        if (i < MASK_BITS)
            frames[i] = call;
        call = xp_session_location(session, call)->outer;
    }
    return depth < MASK_BITS ? depth : MASK_BITS;
}

static uint32_t verdict_for(xp_verdicts *self, uint32_t frame) {
    uint32_t function = xp_session_function_of(self->session, frame);
    const char *file = xp_session_location(self->session, frame)->file;
    uint64_t subject[] = {function, self->options.by_file ? (uintptr_t)file : 0};
    uint32_t index = xp_intern(&self->subjects, subject, sizeof subject);
    if (index == self->all.count) {
        bool inlined = xp_session_function(self->session, function)->inlined_name;
        *XP_APPEND(self->all) =
            (xp_verdict){.example = frame, .function = function, .inlined = inlined};
    }
    return index;
}

void xp_verdicts_add_location(xp_verdicts *self, uint32_t location) {
    size_t known = self->place_capacity;
    self->places =
        xp_reserve(self->places, &self->place_capacity, location + 1ULL, sizeof *self->places);
    memset(self->places + known, 0, (self->place_capacity - known) * sizeof *self->places);

    uint32_t frames[MASK_BITS] = {0};
    uint32_t depth = frames_at(self->session, location, frames);
    self->places[location] = (xp_place_verdicts){.first = self->of_frames.count, .depth = depth};
    for (uint32_t i = 0; i < depth; i++) {
        uint32_t verdict = verdict_for(self, frames[i]);
        *XP_APPEND(self->of_frames) = verdict;
    }
}

static uint32_t add_function(xp_session *session, xp_dso *dso, const char *name, bool inlined) {
    xp_catalog *catalog = &session->catalog;
    const char *kept = xp_arena_copy(&catalog->stack_bytes, name, strlen(name));
    *XP_APPEND(catalog->functions) =
        (xp_function){.dso = dso, .inlined_name = inlined ? kept : NULL, .given_name = kept};
    return catalog->functions.count - 1;
}

static xp_dso *object_of(const xp_verdicts *self, const xp_verdict *verdict) {
    return xp_session_location(self->session, verdict->example)->dso;
}

static uint64_t function_key(const xp_verdicts *self, const xp_verdict *verdict, uint32_t name) {
    return (uint64_t)name << 32 | object_of(self, verdict)->id << 1 | verdict->inlined;
}

void xp_verdicts_decide(xp_verdicts *self, uint32_t actions, const char *name) {
    xp_verdict *verdict = &self->all.items[self->decided++];
    verdict->actions = actions;
    if (!name)
        return;
    uint32_t number = xp_intern(&self->names, name, strlen(name));
    verdict->name = self->names.items[number].bytes;
    xp_map_entry *entry = xp_map_ensure(&self->renamed, function_key(self, verdict, number));
    if (!entry->number)
        entry->number =
            add_function(self->session, object_of(self, verdict), name, verdict->inlined);
    verdict->function = entry->number;
}

// A function that keeps its name is one with those that were given it, as `parse` is with what
// used to be `parse.cold`.
static void join_namesakes(xp_verdicts *self, xp_verdict *verdict, const char *name) {
    uint32_t number;
    if (!xp_interner_find(&self->names, name, strlen(name), &number))
        return;
    const xp_map_entry *entry = xp_map_find(&self->renamed, function_key(self, verdict, number));
    if (entry)
        verdict->function = entry->number;
}

// Folding joins frames whatever their objects. Recursion stays within one, but may be inlined.
static uint32_t run_of(xp_verdicts *self, const xp_verdict *verdict, const char *name) {
    bool folds = verdict->actions & XP_SHAPE_FOLD;
    if (!folds && !(self->options.collapse_recursion && name))
        return 0;
    const xp_dso *dso = object_of(self, verdict);
    name = name ? name : dso->identity.name;
    uint64_t number = xp_intern(&self->names, name, strlen(name));
    const xp_map_entry *run = xp_map_ensure(&self->runs, number << 32 | (folds ? 0 : dso->id + 1));
    return run - self->runs.items + 1;
}

void xp_verdicts_settle(xp_verdicts *self) {
    for (; self->settled < self->decided; self->settled++) {
        xp_verdict *verdict = &self->all.items[self->settled];
        const char *name = xp_session_function_name(self->session, verdict->function);
        if (name && !verdict->name)
            join_namesakes(self, verdict, name);
        verdict->run = run_of(self, verdict, name);
    }
}

static bool is_unchanged(const xp_verdicts *self, uint32_t location, const uint32_t *frames,
                         uint64_t mask) {
    for (uint32_t i = 0; i < self->places[location].depth; i++) {
        uint32_t function = xp_session_location(self->session, frames[i])->function;
        if (!(mask >> i & 1) || xp_verdict_at(self, location, i)->function != function)
            return false;
    }
    return true;
}

// The outermost frame that is kept becomes the new location, and the others are inlined there.
static uint32_t add_outcome(xp_verdicts *self, uint32_t location, uint64_t mask) {
    uint32_t frames[MASK_BITS] = {0};
    uint32_t depth = frames_at(self->session, location, frames);
    if (is_unchanged(self, location, frames, mask))
        return location;
    xp_catalog *catalog = &self->session->catalog;
    uint32_t outcome = catalog->locations.count, outer = 0;
    for (uint32_t i = 0; i < depth; i++) {
        if (!(mask >> i & 1))
            continue;
        xp_location copy = catalog->locations.items[frames[i]];
        copy.function = xp_verdict_at(self, location, i)->function;
        copy.outer = outer;
        copy.innermost = outer = catalog->locations.count;
        *XP_APPEND(catalog->locations) = copy;
    }
    catalog->locations.items[outcome].innermost = outer;
    return outcome;
}

uint32_t xp_verdicts_outcome(xp_verdicts *self, uint32_t location, uint64_t mask) {
    xp_place_verdicts *place = &self->places[location];
    if (place->last_mask != mask) {
        uint64_t pair[] = {location, mask};
        xp_map_entry *entry =
            xp_map_ensure(&self->outcome_places, xp_intern(&self->outcomes, pair, sizeof pair));
        if (!entry->number)
            entry->number = add_outcome(self, location, mask);
        place->last_mask = mask;
        place->last_result = entry->number;
    }
    return place->last_result;
}

uint32_t xp_verdicts_nowhere(xp_verdicts *self) {
    if (!self->nowhere) {
        xp_catalog *catalog = &self->session->catalog;
        xp_dso *unknown = self->session->machine.unknown;
        uint32_t function = add_function(self->session, unknown, "[hidden]", false);
        self->nowhere = catalog->locations.count;
        *XP_APPEND(catalog->locations) =
            (xp_location){.dso = unknown, .function = function, .innermost = self->nowhere};
    }
    return self->nowhere;
}
