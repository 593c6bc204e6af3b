// One input, read both as a jitdump and as a perf map.
#include <unistd.h>

#include "base/memory.h"
#include "fuzz.h"
#include "xperf/symbols.h"

enum { NO_SUCH_PROCESS = 5000000 };

static void look_up(xp_dso *dso, uint64_t address) {
    uint64_t offset = address;
    if (dso->identity.kind == XP_DSO_JITDUMP &&
        !xp_dso_place_jit_code(dso, address, address * 1000, address % 2, &offset))
        return;
    const xp_symbol *symbol = xp_dso_find_symbol(dso, offset);
    if (symbol) {
        xp_dso_symbol_name(dso, symbol);
        xp_dso_symbol_origin(dso, symbol);
        xp_dso_code(dso, symbol->start, symbol->end - symbol->start);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const uint64_t addresses[] = {0, 0x10000, 0x10011, 0x10100, 0x20005, UINT64_MAX};
    static const xp_dso_kind kinds[] = {XP_DSO_JITDUMP, XP_DSO_ANONYMOUS};
    int fd = memory_file((xp_bytes){bytes, size});
    XP_AUTOFREE char *path = xp_format("/proc/self/fd/%d", fd);
    xp_symbols *symbols = xp_symbols_new(&(xp_symbol_options){.offline = true});
    for (size_t i = 0; i < XP_LENGTH(kinds); i++) {
        xp_dso_identity identity = {kinds[i], path, "code", .pid = NO_SUCH_PROCESS};
        xp_dso *dso = xp_symbols_dso(symbols, &identity);
        for (size_t j = 0; j < XP_LENGTH(addresses); j++)
            look_up(dso, addresses[j]);
    }
    xp_symbols_free(symbols);
    close(fd);
    return 0;
}
