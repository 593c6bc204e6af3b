// Moves what the kernel has summed into the hists, and its texts and stacks into the engine.
#include <errno.h>
#include <linux/membarrier.h>
#include <math.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "hist/rows.h"
#include "samples/session.h"
#include "sums/kernel.h"

enum { ENTRIES_IN_BATCH = 256, FULLNESS_TO_DRAIN = 8 };

// A bucket counts in 32 bits, which no machine fills in this time.
static const uint64_t longest_undrained_ns = 5000000000;
// A live session forgets the mappings of a process two seconds after its end.
static const uint64_t longest_unresolved_ns = 400000000;

// All that a hash map held, as words.
typedef struct entries {
    size_t key_words, value_words;
    uint64_t *keys, *values;
    size_t count;
} entries;

static void entries_deinit(entries *self) {
    free(self->keys);
    free(self->values);
}

static uint64_t *key_at(const entries *self, size_t index) {
    return self->keys + index * self->key_words;
}

static uint64_t *value_at(const entries *self, size_t index) {
    return self->values + index * self->value_words;
}

static entries read_map(int map, size_t key_words, size_t value_words) {
    entries self = {.key_words = key_words, .value_words = value_words};
    size_t key_room = 0, value_room = 0;
    uint32_t position = 0;
    for (int status = 0; status == 0;) {
        uint32_t count = ENTRIES_IN_BATCH;
        size_t needed = self.count + count;
        self.keys = xp_reserve(self.keys, &key_room, needed, key_words * sizeof *self.keys);
        self.values =
            xp_reserve(self.values, &value_room, needed, value_words * sizeof *self.values);
        status = bpf_map_lookup_batch(map, &position, &position, key_at(&self, self.count),
                                      value_at(&self, self.count), &count, NULL);
        self.count += status == 0 || errno == ENOENT ? count : 0; // ENOENT comes with the last
    }
    return self;
}

// Rows --------------------------------------------------------------------------------------------

static int64_t value_of_rank(uint64_t rank, xp_combine extreme) {
    return (int64_t)(rank ^ xp_rank_mask(extreme));
}

// `extras` are the row's words after its fields. Returns how many values there were.
static uint64_t fill_distribution(xp_stats *stats, uint64_t octave, int64_t sum,
                                  const uint64_t *extras) {
    const uint32_t *counts = (const uint32_t *)(extras + 2);
    int power = (int)(octave % XP_SUM_NEGATIVE_OCTAVE) - 1;
    double sign = octave & XP_SUM_NEGATIVE_OCTAVE ? -1 : 1;
    xp_weighted_value buckets[XP_SUM_BUCKETS];
    size_t used = 0;
    uint64_t total = 0;
    for (int i = 0; i < XP_SUM_BUCKETS; i++) {
        double nearest = octave ? sign * ldexp(XP_SUM_BUCKETS + i, power - XP_SUM_BUCKET_BITS) : 0;
        if (counts[i])
            buckets[used++] = (xp_weighted_value){nearest, counts[i]};
        total += counts[i];
    }
    xp_stats_add_rounded(stats, buckets, used, (double)sum,
                         (double)value_of_rank(extras[0], XP_MIN),
                         (double)value_of_rank(extras[1], XP_MAX));
    return total;
}

static void add_kernel_row(const xp_sum *sum, const uint64_t *key, const uint64_t *words) {
    xp_hist *single = xp_hist_new_like(sum->rows);
    xp_cell *cells = xp_hist_cells(single, xp_hist_append(single, key));
    cells[0].whole = words[0];
    for (uint32_t i = 1; i <= single->field_count; i++) {
        xp_combine combine = sum->combines[i - 1];
        if (combine == XP_DISTRIBUTION)
            cells[0].whole = fill_distribution(cells[i].distribution, key[single->key_count] >> 1,
                                               (int64_t)words[i], words + 1 + single->field_count);
        else
            cells[i] = xp_signed_cell(combine == XP_SUM ? (int64_t)words[i]
                                                        : value_of_rank(words[i], combine));
    }
    if (cells[0].whole)
        xp_hist_absorb(sum->rows, key, single, 0);
    xp_hist_free(single);
}

static void drain_rows(const xp_kernel_sums *kernel, uint32_t index) {
    const xp_sum *sum = &kernel->sums->sums[index];
    uint32_t key_count = sum->rows->key_count;
    XP_CLEANUP(entries_deinit)
    entries rows = read_map(kernel->row_maps[index], key_count + 1, xp_kernel_row_words(sum));
    for (size_t i = 0; i < rows.count; i++) {
        const uint64_t *key = key_at(&rows, i);
        if (key[key_count] % 2 == kernel->control->side && !kernel->stopped)
            continue;
        add_kernel_row(sum, key, value_at(&rows, i));
        bpf_map_delete_elem(kernel->row_maps[index], key);
    }
}

// Texts and stacks --------------------------------------------------------------------------------

// A program that meets a text again puts it back, so the map need only hold the recent ones.
static void drain_texts(xp_kernel_sums *kernel) {
    int map = xp_bpf_map_fd(&kernel->routines, "texts");
    size_t room = kernel->text_bytes - offsetof(xp_kernel_text, words);
    XP_CLEANUP(entries_deinit)
    entries texts = read_map(map, 1, kernel->text_bytes / sizeof(uint64_t));
    for (size_t i = 0; i < texts.count; i++) {
        const xp_kernel_text *text = (const xp_kernel_text *)value_at(&texts, i);
        uint64_t id = *key_at(&texts, i);
        if (!text->chain_count) {
            xp_sums_intern(kernel->sums, (const char *)text->words,
                           strnlen((const char *)text->words, room));
        } else if (!xp_map_find(&kernel->stacks, id) && !xp_map_find(&kernel->chains, id)) {
            void *copy = memcpy(xp_alloc(1, kernel->text_bytes), text, kernel->text_bytes);
            xp_map_ensure(&kernel->chains, id)->pointer = copy;
        }
        bpf_map_delete_elem(map, &id);
    }
}

static uint32_t resolve_chain(xp_session *session, const xp_kernel_text *chain) {
    bool in_kernel = chain->words[0] == PERF_CONTEXT_KERNEL;
    xp_sample sample = {.type = PERF_RECORD_SAMPLE,
                        .misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                        .pid = (int32_t)chain->pid,
                        .tid = (int32_t)chain->tid,
                        .time = chain->time,
                        .moment = chain->time,
                        .ip = chain->words[1],
                        .chain = (const uint8_t *)chain->words,
                        .chain_count = chain->chain_count};
    xp_resolver *resolver = xp_session_resolver(session, 0);
    xp_resolve_thread(resolver, &sample);
    xp_resolve_ip(resolver, &sample);
    return xp_session_stack_of(session, &sample);
}

static void resolve_chains(xp_kernel_sums *kernel, xp_session *session) {
    for (size_t i = 0; i < kernel->chains.count; i++) {
        xp_map_entry chain = kernel->chains.items[i];
        xp_map_ensure(&kernel->stacks, chain.key)->number = resolve_chain(session, chain.pointer);
        free(chain.pointer);
    }
    xp_map_deinit(&kernel->chains);
}

uint32_t xp_kernel_sums_stack(xp_kernel_sums *kernel, xp_session *session, int64_t id) {
    resolve_chains(kernel, session);
    const xp_map_entry *entry = xp_map_find(&kernel->stacks, id);
    return entry ? entry->number : 0;
}

// Spans -------------------------------------------------------------------------------------------

static entries read_spans(const xp_kernel_sums *kernel, uint32_t index) {
    const xp_span_set *set = &kernel->sums->span_sets[index];
    if (set->by_thread)
        return (entries){0};
    return read_map(kernel->span_sets[index].map, set->key_count, 1 + set->kept_count);
}

// Spans that never end would fill the map, and leave no room for those that do.
static void evict_old_spans(const xp_kernel_sums *kernel, uint32_t index) {
    xp_span_set *set = &kernel->sums->span_sets[index];
    XP_CLEANUP(entries_deinit) entries spans = read_spans(kernel, index);
    if (!spans.count || spans.count < set->limit - set->limit / 4)
        return;
    XP_AUTOFREE uint64_t *times = xp_alloc(spans.count, sizeof *times);
    for (size_t i = 0; i < spans.count; i++)
        times[i] = *value_at(&spans, i);
    uint64_t earliest_kept = xp_start_of_newer_half(times, spans.count);
    for (size_t i = 0; i < spans.count; i++)
        if (*value_at(&spans, i) < earliest_kept)
            set->counts.evicted +=
                !bpf_map_delete_elem(kernel->span_sets[index].map, key_at(&spans, i));
}

void xp_take_open_spans(xp_kernel_sums *kernel) {
    for (uint32_t index = 0; index < kernel->sums->span_set_count; index++) {
        XP_CLEANUP(entries_deinit) entries spans = read_spans(kernel, index);
        for (size_t i = 0; i < spans.count; i++) {
            uint64_t span[XP_SUM_SLOTS];
            memcpy(span, key_at(&spans, i), spans.key_words * sizeof *span);
            memcpy(span + spans.key_words, value_at(&spans, i), spans.value_words * sizeof *span);
            xp_open_spans_add(&kernel->sums->open[index], span);
        }
    }
}

// Draining ----------------------------------------------------------------------------------------

// Returns once no program can still be adding to the rows of the other side.
static void change_sides(xp_kernel_sums *kernel) {
    enum { AMPLE_MICROSECONDS = 20000 };
    kernel->control->side = !kernel->control->side;
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0) // it waits for RCU's readers
        usleep(AMPLE_MICROSECONDS);
}

// The chains of the last drain come first, since by now the session has seen their mappings. Texts
// come after rows, so that every id in a row is known.
void xp_kernel_sums_drain(xp_kernel_sums *kernel, xp_session *session) {
    xp_sums *sums = kernel->sums;
    if (kernel->drained_since_poll && !kernel->stopped)
        return;
    kernel->drained_since_poll = true;
    resolve_chains(kernel, session);
    kernel->drained_at = xp_monotonic_ns();
    kernel->rows_at_drain = kernel->control->new_rows;
    kernel->texts_at_drain = kernel->control->new_texts;
    if (!kernel->stopped)
        change_sides(kernel);
    for (uint32_t i = 0; i < sums->sum_count; i++)
        drain_rows(kernel, i);
    drain_texts(kernel);
    for (uint32_t i = 0; i < sums->span_set_count && !kernel->stopped; i++)
        evict_old_spans(kernel, i);
}

void xp_kernel_sums_poll(xp_kernel_sums *kernel, xp_session *session) {
    uint64_t age = xp_monotonic_ns() - kernel->drained_at;
    uint64_t rows = kernel->control->new_rows - kernel->rows_at_drain;
    uint64_t texts = kernel->control->new_texts - kernel->texts_at_drain;
    bool is_due = age > (kernel->has_stacks ? longest_unresolved_ns : longest_undrained_ns) ||
                  texts * FULLNESS_TO_DRAIN > kernel->text_limit;
    for (uint32_t i = 0; i < kernel->sums->sum_count; i++)
        is_due |= rows * FULLNESS_TO_DRAIN > kernel->sums->sums[i].limit;
    if (is_due)
        xp_kernel_sums_drain(kernel, session);
    kernel->drained_since_poll = false;
}
