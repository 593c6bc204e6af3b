#pragma once
// The layout of perf.data, beyond what linux/perf_event.h defines.

#include <linux/perf_event.h>
#include <stdint.h>

#define XP_FILE_MAGIC 0x32454c4946524550ULL // "PERFILE2" in the writer's byte order

typedef struct xp_file_section {
    uint64_t offset, size;
} xp_file_section;

// A pipe has only the first two fields.
typedef struct xp_file_header {
    uint64_t magic, size;
    uint64_t attr_size; // of one attr and the section of its ids
    xp_file_section attrs, data, event_types;
    uint64_t features[4]; // a section for each set bit follows the data
} xp_file_header;

// In xperf's files this follows the header, and then a bitmap and a table of the features known at
// the start, so that an unfinished file still has its event names and tracepoint formats.
#define XP_EARLY_FEATURES_MAGIC 0x5441454652455058ULL // "XPERFEAT"

enum { XP_PIPE_HEADER_SIZE = 16, XP_FEATURE_COUNT = 256 };

// The fields of a sample that, with sample_id_all, also end the kernel's other records.
#define XP_SAMPLE_ID_FIELDS                                                                        \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

// The fields of a sample that come first and take one word each.
#define XP_FIXED_FIELDS                                                                            \
    (XP_SAMPLE_ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)

// From Linux 6.19's header: user frames that follow their sample, and the attr's flag for that.
enum { XP_RECORD_CALLCHAIN_DEFERRED = 22, XP_ATTR_DEFER_CALLCHAIN_BIT = 38 };
#define XP_CONTEXT_USER_DEFERRED ((uint64_t)-640)

// Records that the recorder adds to the kernel's. They carry no sample id.
enum {
    XP_RECORD_ATTR = 64,
    XP_RECORD_EVENT_TYPE,
    XP_RECORD_TRACING_DATA,
    XP_RECORD_BUILD_ID,
    XP_RECORD_FINISHED_ROUND,
    XP_RECORD_ID_INDEX,
    XP_RECORD_AUXTRACE_INFO,
    XP_RECORD_AUXTRACE,
    XP_RECORD_AUXTRACE_ERROR,
    XP_RECORD_THREAD_MAP,
    XP_RECORD_CPU_MAP,
    XP_RECORD_STAT_CONFIG,
    XP_RECORD_STAT,
    XP_RECORD_STAT_ROUND,
    XP_RECORD_EVENT_UPDATE,
    XP_RECORD_TIME_CONV,
    XP_RECORD_FEATURE,
    XP_RECORD_COMPRESSED,
    XP_RECORD_FINISHED_INIT,
    XP_RECORD_COMPRESSED2,
};

enum {
    XP_FEATURE_TRACING_DATA = 1,
    XP_FEATURE_BUILD_ID,
    XP_FEATURE_HOSTNAME,
    XP_FEATURE_OSRELEASE,
    XP_FEATURE_VERSION,
    XP_FEATURE_ARCH,
    XP_FEATURE_NRCPUS,
    XP_FEATURE_CPUDESC,
    XP_FEATURE_CPUID,
    XP_FEATURE_TOTAL_MEM,
    XP_FEATURE_CMDLINE,
    XP_FEATURE_EVENT_DESC,
    XP_FEATURE_CPU_TOPOLOGY,
    XP_FEATURE_NUMA_TOPOLOGY,
    XP_FEATURE_BRANCH_STACK,
    XP_FEATURE_PMU_MAPPINGS,
    XP_FEATURE_GROUP_DESC,
    XP_FEATURE_AUXTRACE,
    XP_FEATURE_STAT,
    XP_FEATURE_CACHE,
    XP_FEATURE_SAMPLE_TIME,
    XP_FEATURE_MEM_TOPOLOGY,
    XP_FEATURE_CLOCKID,
    XP_FEATURE_DIR_FORMAT,
    XP_FEATURE_BPF_PROG_INFO,
    XP_FEATURE_BPF_BTF,
    XP_FEATURE_COMPRESSED,
    XP_FEATURE_CPU_PMU_CAPS,
    XP_FEATURE_CLOCK_DATA,
    XP_FEATURE_HYBRID_TOPOLOGY,
    XP_FEATURE_PMU_CAPS,
};

// In a build-id entry's `misc`: the byte after the id holds its length.
enum { XP_MISC_BUILD_ID_SIZE = 1 << 15 };
enum { XP_BUILD_ID_FIELD = 24, XP_EVENT_UPDATE_NAME = 2 };

// A file that is overwritten keeps its inode and that inode's generation, which has only 32 bits.
// xperf's recorder numbers the later contents in the upper half.
static inline uint32_t xp_version_in(uint64_t generation) {
    return generation >> 32;
}

static inline uint64_t xp_generation_with(uint64_t generation, uint32_t version) {
    return (uint64_t)version << 32 | (uint32_t)generation;
}

// The body of a round's mark may start with this and a 64-bit size, and hold that many bytes of
// names. Every reader passes over what such a mark holds.
#define XP_EARLY_NAMES_MAGIC 0x4d414e4652455058ULL // "XPERFNAM"
