#include "samples/filter.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

enum { UNDECIDED, WANTED, UNWANTED };

void xp_sieve_set(xp_sieve *sieve, const xp_filter *filter, xp_interner *strings) {
    xp_sieve_deinit(sieve);
    sieve->filter = *filter;
    for (const char *const *name = filter->comms; name && *name; name++)
        xp_map_ensure(&sieve->comms, xp_intern(strings, *name, strlen(*name)));
    sieve->by_task = filter->comms || filter->pid_count || filter->tid_count;
    sieve->by_place = filter->dsos || filter->symbols;
    sieve->first_time = filter->time_count ? UINT64_MAX : 0;
    sieve->last_time = filter->time_count ? 0 : UINT64_MAX;
    for (size_t i = 0; i < 2 * filter->time_count; i++) {
        uint64_t time = filter->times[i];
        sieve->first_time = time < sieve->first_time ? time : sieve->first_time;
        sieve->last_time = time > sieve->last_time ? time : sieve->last_time;
    }
}

void xp_sieve_deinit(xp_sieve *sieve) {
    xp_map_deinit(&sieve->comms);
    xp_map_deinit(&sieve->verdict_by_function);
}

static bool has_number(const int32_t *numbers, size_t count, int32_t number) {
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == number)
            return true;
    return count == 0;
}

static bool has_name(const char *const *names, const char *name) {
    for (const char *const *at = names; name && at && *at; at++)
        if (strcmp(*at, name) == 0)
            return true;
    return !names;
}

// By its name, or by a report's label for one of several with that name: "NAME (ORIGIN)".
static bool has_symbol(const char *const *names, xp_function function) {
    const char *name = function.symbol ? xp_dso_symbol_name(function.dso, function.symbol) : NULL;
    if (has_name(names, name))
        return true;
    size_t length = name ? strlen(name) : 0;
    for (const char *const *at = names; name && *at; at++) {
        if (strncmp(*at, name, length) != 0 || strncmp(*at + length, " (", 2) != 0)
            continue;
        uint64_t address = xp_dso_link_address(function.dso, function.symbol->start);
        XP_AUTOFREE char *by_address = xp_format("%s (%#" PRIx64 ")", name, address);
        XP_AUTOFREE char *by_origin =
            xp_format("%s (%s)", name, xp_dso_symbol_origin(function.dso, function.symbol));
        return has_name(names, by_origin) || has_name(names, by_address);
    }
    return false;
}

bool xp_sieve_has_cpu(const xp_sieve *sieve, int32_t cpu) {
    return has_number(sieve->filter.cpus, sieve->filter.cpu_count, cpu);
}

bool xp_sieve_has_time(const xp_sieve *sieve, uint64_t time) {
    for (size_t i = 0; i < sieve->filter.time_count; i++)
        if (sieve->filter.times[2 * i] <= time && time <= sieve->filter.times[2 * i + 1])
            return true;
    return false;
}

bool xp_sieve_has_task(const xp_sieve *sieve, const xp_sample *sample) {
    const xp_filter *filter = &sieve->filter;
    return (!filter->comms || xp_map_find(&sieve->comms, sample->comm)) &&
           has_number(filter->pids, filter->pid_count, sample->pid) &&
           has_number(filter->tids, filter->tid_count, sample->tid);
}

bool xp_sieve_has_place(xp_sieve *sieve, xp_catalog *catalog, uint32_t location) {
    uint32_t id = xp_catalog_function_of(catalog, location);
    xp_map_entry *verdict = xp_map_ensure(&sieve->verdict_by_function, id);
    if (verdict->number == UNDECIDED) {
        xp_function function = catalog->functions.items[id];
        const xp_dso_identity *object = &function.dso->identity;
        bool wanted = has_symbol(sieve->filter.symbols, function) &&
                      (has_name(sieve->filter.dsos, object->name) ||
                       has_name(sieve->filter.dsos, object->path));
        verdict->number = wanted ? WANTED : UNWANTED;
    }
    return verdict->number == WANTED;
}
