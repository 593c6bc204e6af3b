#include "xperf/data_source.h"

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/memory.h"
#include "base/output.h"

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

void xp_data_source_put(xp_output *output, uint64_t source) {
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
