#include "samples/stack_skid.h"

#include "base/cursor.h"

// The skid lasts for a few calls at most, and for a few instructions after a return.
enum { MOST_CALLS = 3, AFTER_RETURN = 128, LONGEST_SCAN = 1 << 16 };

typedef struct function {
    xp_place place;
    const xp_symbol *symbol; // NULL if it has no name
} function;

static bool is_in_kernel(uint64_t address) {
    return (int64_t)address < 0;
}

static function function_at(xp_resolver *resolver, const xp_sample *sample, uint64_t address) {
    unsigned mode = is_in_kernel(address) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    function found = {xp_place_of(resolver, sample, mode, address, &(xp_validity){0}), NULL};
    found.symbol = xp_dso_find_symbol(found.place.dso, found.place.offset);
    if (!found.symbol)
        found.symbol = xp_dso_find_bounds(found.place.dso, found.place.offset);
    return found;
}

static bool is_stub(xp_dso *dso, uint64_t offset) {
    const xp_symbol *symbol = xp_dso_find_symbol(dso, offset);
    return symbol && symbol->start == offset && strstr(symbol->raw_name, "@plt");
}

// Whether the x86 code before `end` in `caller` has a direct call to `callee`. For a callee in
// another object, any call to a stub will do.
static bool calls_within(function caller, uint64_t end, uint64_t length, function callee) {
    enum { CALL = 0xe8, CALL_SIZE = 5 };
    if (!caller.symbol)
        return false;
    uint64_t start = end - caller.symbol->start > length ? end - length : caller.symbol->start;
    const uint8_t *code = xp_dso_code(caller.place.dso, start, end - start);
    for (uint64_t at = 0; code && at + CALL_SIZE <= end - start; at++) {
        if (code[at] != CALL)
            continue;
        uint64_t target = start + at + CALL_SIZE + (int32_t)xp_load32(code + at + 1);
        if (caller.place.dso == callee.place.dso ? target == callee.symbol->start
                                                 : is_stub(caller.place.dso, target))
            return true;
    }
    return false;
}

static bool calls(function caller, function callee) {
    if (caller.place.dso != callee.place.dso)
        return calls_within(caller, caller.place.offset, AFTER_RETURN, callee);
    return caller.symbol && calls_within(caller, caller.symbol->end, LONGEST_SCAN, callee);
}

xp_skid xp_measure_skid(xp_resolver *resolver, const xp_sample *sample, const xp_frames *frames) {
    uint32_t count = frames->stack->count, first = 0;
    function sampled = function_at(resolver, sample, sample->ip);
    // The program went on into the kernel.
    while (first < count && is_in_kernel(frames->addresses[first]) && !is_in_kernel(sample->ip))
        first++;
    if (!sampled.symbol || first == count ||
        is_in_kernel(frames->addresses[first]) != is_in_kernel(sample->ip))
        return (xp_skid){first, false};
    for (uint32_t i = first; i < count && i <= first + MOST_CALLS; i++)
        if (function_at(resolver, sample, frames->addresses[i]).symbol == sampled.symbol)
            return (xp_skid){i + 1, false};
    // The sampled function has returned: to where the interrupt landed, or to one of its callers.
    for (uint32_t i = first; i < count && i <= first + MOST_CALLS; i++)
        if (calls(function_at(resolver, sample, frames->addresses[i]), sampled))
            return (xp_skid){i, false};
    return (xp_skid){first + 1, true};
}
