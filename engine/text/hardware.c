// What hardware adds to a sample: branches, registers, and the source of data.
#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "text/printer.h"

static void put_branch_end(xp_printer *printer, uint32_t fields, const xp_sample *row,
                           uint64_t address, xp_output *output) {
    bool is_plain = fields & XP_LINE_BRSTACK;
    uint32_t location =
        is_plain && !(fields & XP_LINE_DSO) ? 0 : xp_session_locate(printer->session, row, address);
    if (!is_plain && fields & XP_LINE_BRSTACKSYM) {
        xp_print_symbol(printer, location, true, output);
    } else {
        const xp_location *place =
            is_plain ? NULL : xp_session_location(printer->session, location);
        if (place && place->dso->identity.kind == XP_DSO_KERNEL)
            address -= place->dso->identity.reference_address;
        else if (place && place->dso->identity.kind != XP_DSO_UNKNOWN)
            address = place->offset;
        xp_put(output, "0x", 2);
        xp_put_number(output, address, 16, 0, ' ');
    }
    xp_print_object(printer, location, fields, output);
}

static void put_branch_flags(uint64_t flags, xp_output *output) {
    enum { EXTENDED_TYPE = 15 };
    static const char *const types[] = {"",         "COND", "UNCOND",  "IND",    "CALL",
                                        "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
                                        "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX"};
    static const char *const extended_types[16] = {
        "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5"};
    static const char *const speculations[] = {"-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
                                               "SPEC_CORRECT_PATH"};
    unsigned type = flags >> 20 & 15;
    const char *name = type == EXTENDED_TYPE ? extended_types[flags >> 26 & 15] : types[type];
    xp_put(
        output,
        (char[]){'/', "-MPP"[flags & 3], '/', "-X"[flags >> 2 & 1], '/', "-A"[flags >> 3 & 1], '/'},
        7);
    xp_put_number(output, flags >> 4 & 0xffff, 10, 0, ' ');
    xp_put_char(output, '/');
    xp_put_string(output, name ? name : "");
    xp_put_char(output, '/');
    xp_put_string(output, speculations[flags >> 24 & 3]);
    xp_put_char(output, ' ');
}

void xp_print_branches(xp_printer *printer, uint32_t fields, const xp_sample *row,
                       xp_output *output) {
    bool by_name = !(fields & XP_LINE_BRSTACK) && fields & XP_LINE_BRSTACKSYM;
    for (uint32_t i = 0; i < row->branch_count; i++) {
        // perf runs the first name into whatever stands before it.
        xp_put_repeated(output, ' ', !by_name);
        put_branch_end(printer, fields, row, row->branches[i].from, output);
        xp_put_char(output, '/');
        put_branch_end(printer, fields, row, row->branches[i].to, output);
        put_branch_flags(row->branches[i].flags, output);
    }
}

void xp_print_registers(const xp_printer *printer, const uint8_t *values, uint64_t mask,
                        unsigned abi, xp_output *output) {
    if (!values || !abi)
        return;
    xp_put_format(output, " ABI:%u ", abi);
    for (; mask; mask &= mask - 1, values += sizeof(uint64_t)) {
        const char *name = printer->options.register_names[__builtin_ctzll(mask)];
        xp_put_format(output, "%5s:0x%llx ", name ? name : "unknown",
                      (unsigned long long)xp_load64(values));
    }
}

// The names of the set bits. False if there were none.
static bool put_alternatives(xp_output *output, uint64_t bits, const char *const *names,
                             size_t count) {
    bool any = false;
    for (size_t i = 0; i < count; i++)
        if (bits >> i & 1 && names[i]) {
            xp_put_format(output, "%s%s", any ? " or " : "", names[i]);
            any = true;
        }
    return any;
}

static void put_level(xp_output *output, uint64_t source) {
    static const char *const bits[] = {NULL,
                                       NULL,
                                       NULL,
                                       "L1",
                                       "LFB/MAB",
                                       "L2",
                                       "L3",
                                       "Local RAM",
                                       "Remote RAM (1 hop)",
                                       "Remote RAM (2 hops)",
                                       "Remote Cache (1 hop)",
                                       "Remote Cache (2 hops)",
                                       "I/O",
                                       "Uncached"};
    static const char *const numbers[16] = {
        NULL,  "L1",       "L2",  "L3",  "L4",        "L2 MHB",  "Memory-side Cache",
        "L0",  "Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
        "PMEM"};
    static const char *const hops[8] = {NULL, "core, same node ", "node, same socket ",
                                        "socket, same board ", "board "};
    uint64_t level = source >> PERF_MEM_LVL_SHIFT;
    const char *name = numbers[source >> PERF_MEM_LVLNUM_SHIFT & 15];
    const char *distance = hops[source >> PERF_MEM_HOPS_SHIFT & 7];
    if (name) {
        xp_put_format(output, "%s%s%s", source >> PERF_MEM_REMOTE_SHIFT & 1 ? "Remote " : "",
                      distance ? distance : "", name);
    } else if (!put_alternatives(output, level, bits, XP_LENGTH(bits))) {
        xp_put_string(output, "N/A");
        return;
    }
    xp_put_string(output, level & PERF_MEM_LVL_HIT    ? " hit"
                          : level & PERF_MEM_LVL_MISS ? " miss"
                                                      : " ");
}

static void put_data_source(xp_output *output, uint64_t source) {
    static const char *const operations[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC", "No"};
    static const char *const snoops[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    static const char *const tlbs[] = {"N/A", NULL, NULL, "L1", "L2", "Walker", "Fault"};
    xp_put_format(output, "%16llx |OP %s|LVL ", (unsigned long long)source,
                  operations[__builtin_ctzll(source | 32)]);
    put_level(output, source);

    xp_put_string(output, "|SNP ");
    uint64_t snoop = (source >> PERF_MEM_SNOOP_SHIFT & 31) | (source >> PERF_MEM_SNOOPX_SHIFT & 3)
                                                                 << 5;
    if (!put_alternatives(output, snoop, snoops, XP_LENGTH(snoops)))
        xp_put_string(output, "N/A");

    xp_put_string(output, "|TLB ");
    uint64_t tlb = source >> PERF_MEM_TLB_SHIFT, lock = source >> PERF_MEM_LOCK_SHIFT;
    if (!put_alternatives(output, tlb, tlbs, XP_LENGTH(tlbs)))
        xp_put_string(output, "N/A");
    xp_put_format(output, "%s%s|LCK %s|BLK ", tlb & PERF_MEM_TLB_HIT ? " hit" : "",
                  tlb & PERF_MEM_TLB_MISS ? " miss" : "",
                  lock & PERF_MEM_LOCK_NA       ? "N/A"
                  : lock & PERF_MEM_LOCK_LOCKED ? "Yes"
                                                : "No");

    static const char *const blocks[] = {" N/A", " Data", " Addr", " Data Addr"};
    uint64_t block = source >> PERF_MEM_BLK_SHIFT;
    xp_put_string(output, blocks[block & PERF_MEM_BLK_NA ? 0 : block >> 1 & 3]);
}

void xp_print_data_source(uint64_t source, size_t *width, xp_output *output) {
    enum { LONGEST = 1024 };
    xp_output_room(output, LONGEST); // so that the size only grows
    size_t start = output->size;
    put_data_source(output, source);
    size_t length = output->size - start;
    *width = length > *width ? length : *width;
    xp_put_repeated(output, ' ', *width - length);
}

void xp_print_page_size(uint64_t size, xp_output *output) {
    const char *unit = "BKMGT";
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    if (size)
        xp_put_format(output, " %u%c", (unsigned)size, *unit);
    else
        xp_put_string(output, " N/A");
}
