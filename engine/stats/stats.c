#include "xperf/stats.h"

#include <math.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"

// A bucket is a double cut to 7 bits of mantissa: under 1% wide, and exact for integers below 256.
enum { DROPPED_BITS = 52 - 7 };

// Twice a double's precision. Sums of integers are exact, so merges agree in any order, and the
// variance of large, close values survives the subtraction.
typedef struct wide {
    double high, low;
} wide;

struct xp_stats {
    double n, min, max, last;
    wide sum, squares;
    xp_map weights; // the bits of a double, by bucket
};

static wide exact_sum(double a, double b) {
    double high = a + b, part = high - a;
    return (wide){high, (a - (high - part)) + (b - part)};
}

static wide wide_add(wide a, wide b) {
    wide sum = exact_sum(a.high, b.high);
    return exact_sum(sum.high, sum.low + (a.low + b.low));
}

static wide wide_scale(wide a, double factor) {
    double high = a.high * factor;
    return (wide){high, fma(a.high, factor, -high) + a.low * factor};
}

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double value_of(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void add_weight(xp_stats *stats, uint64_t bucket, double weight) {
    xp_map_entry *entry = xp_map_find(&stats->weights, bucket);
    if (!entry)
        entry = xp_map_ensure(&stats->weights, bucket);
    entry->number = bits_of(value_of(entry->number) + weight);
}

xp_stats *xp_stats_new(void) {
    xp_stats *stats = xp_alloc(1, sizeof *stats);
    *stats = (xp_stats){.min = INFINITY, .max = -INFINITY};
    return stats;
}

void xp_stats_free(xp_stats *stats) {
    if (stats)
        xp_map_deinit(&stats->weights);
    free(stats);
}

static void widen(xp_stats *stats, double min, double max) {
    stats->min = min < stats->min ? min : stats->min;
    stats->max = max > stats->max ? max : stats->max;
}

void xp_stats_add(xp_stats *stats, double value) {
    if (!isfinite(value))
        return;
    value += 0.0; // -0 shares the bucket of 0
    stats->n++;
    stats->last = value;
    widen(stats, value, value);
    stats->sum = wide_add(stats->sum, (wide){value, 0});
    stats->squares = wide_add(stats->squares, wide_scale((wide){value, 0}, value));
    add_weight(stats, bits_of(value) >> DROPPED_BITS, 1);
}

void xp_stats_add_rounded(xp_stats *stats, const xp_weighted_value *values, size_t count,
                          double sum, double min, double max) {
    double n = 0, rounded_sum = 0, spread = 0;
    for (size_t i = 0; i < count; i++) {
        n += values[i].n;
        rounded_sum += values[i].n * values[i].value;
        add_weight(stats, bits_of(values[i].value) >> DROPPED_BITS, values[i].n);
    }
    if (n == 0)
        return;
    // The rounded values spread about their mean much as the true ones do about theirs.
    for (size_t i = 0; i < count; i++)
        spread += values[i].n * pow(values[i].value - rounded_sum / n, 2);
    stats->n += n;
    stats->last = max;
    widen(stats, min, max);
    stats->sum = wide_add(stats->sum, (wide){sum, 0});
    stats->squares = wide_add(stats->squares, wide_scale((wide){sum, 0}, sum / n));
    stats->squares = wide_add(stats->squares, (wide){spread, 0});
}

void xp_stats_merge(xp_stats *stats, const xp_stats *other) {
    if (other->n == 0)
        return;
    stats->n += other->n;
    stats->last = other->last;
    widen(stats, other->min, other->max);
    stats->sum = wide_add(stats->sum, other->sum);
    stats->squares = wide_add(stats->squares, other->squares);
    for (size_t i = 0; i < other->weights.count; i++)
        add_weight(stats, other->weights.items[i].key, value_of(other->weights.items[i].number));
}

void xp_stats_decay(xp_stats *stats, double factor) {
    if (stats->n * factor <= 0) {
        xp_map_deinit(&stats->weights);
        *stats = (xp_stats){.min = INFINITY, .max = -INFINITY};
        return;
    }
    stats->n *= factor;
    stats->sum = wide_scale(stats->sum, factor);
    stats->squares = wide_scale(stats->squares, factor);
    for (size_t i = 0; i < stats->weights.count; i++) {
        xp_map_entry *entry = &stats->weights.items[i];
        entry->number = bits_of(value_of(entry->number) * factor);
    }
}

static int compare_buckets(const void *left, const void *right) {
    const xp_bucket *a = left, *b = right;
    return XP_COMPARE(a->low, b->low);
}

xp_bucket *xp_stats_buckets(const xp_stats *stats, size_t *count) {
    *count = stats->weights.count;
    xp_bucket *buckets = xp_alloc(*count + 1, sizeof *buckets);
    for (size_t i = 0; i < *count; i++) {
        const xp_map_entry *entry = &stats->weights.items[i];
        double near = value_of(entry->key << DROPPED_BITS);
        double far = value_of((entry->key + 1) << DROPPED_BITS);
        buckets[i] = (xp_bucket){fmin(near, far), fmax(near, far), value_of(entry->number)};
    }
    qsort(buckets, *count, sizeof *buckets, compare_buckets);
    return buckets;
}

double xp_stats_quantile(const xp_stats *stats, double q) {
    if (stats->n == 0 || isnan(q))
        return NAN;
    if (q <= 0 || q >= 1)
        return q <= 0 ? stats->min : stats->max;
    size_t count, at = 0;
    XP_AUTOFREE xp_bucket *buckets = xp_stats_buckets(stats, &count);
    // The nearest rank, with slack for the rounding of products such as 0.07 * 100.
    double rank = q * stats->n * (1 - 1e-12), seen = buckets[0].n;
    while (seen < rank && at + 1 < count)
        seen += buckets[++at].n;
    double value = buckets[at].low < 0 ? buckets[at].high : buckets[at].low;
    return fmin(fmax(value, stats->min), stats->max);
}

static double sample_deviation(const xp_stats *stats) {
    if (stats->n <= 1)
        return NAN;
    if (stats->min == stats->max)
        return 0;
    wide less_square_of_sum =
        wide_add(wide_scale(stats->sum, -stats->sum.high), wide_scale(stats->sum, -stats->sum.low));
    wide spread = wide_add(wide_scale(stats->squares, stats->n), less_square_of_sum);
    return spread.high < 0 ? 0 : sqrt(spread.high / (stats->n * (stats->n - 1)));
}

void xp_stats_summarise(const xp_stats *stats, xp_summary *summary) {
    if (stats->n == 0) {
        *summary = (xp_summary){.mean = NAN, .min = NAN, .max = NAN, .stddev = NAN, .last = NAN};
        return;
    }
    *summary = (xp_summary){.n = stats->n,
                            .sum = stats->sum.high,
                            .mean = stats->sum.high / stats->n,
                            .min = stats->min,
                            .max = stats->max,
                            .stddev = sample_deviation(stats),
                            .last = stats->last};
}
