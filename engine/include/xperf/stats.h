#pragma once
#include <stddef.h>

// Running statistics with a distribution in bounded memory.
typedef struct xp_stats xp_stats;

xp_stats *xp_stats_new(void);
void xp_stats_free(xp_stats *stats);
// Ignores NaN and infinities.
void xp_stats_add(xp_stats *stats, double value);
// `n` values in the bucket of `value`.
typedef struct xp_weighted_value {
    double value, n;
} xp_weighted_value;

// Adds values of which only the buckets, the sum and the extremes are known.
void xp_stats_add_rounded(xp_stats *stats, const xp_weighted_value *values, size_t count,
                          double sum, double min, double max);
// The result does not depend on the order or grouping of merges.
void xp_stats_merge(xp_stats *stats, const xp_stats *other);
// Scales every value's weight, which leaves the mean and the quantiles as they were.
void xp_stats_decay(xp_stats *stats, double factor);
// Within 1% of the true value; NaN when empty.
double xp_stats_quantile(const xp_stats *stats, double q);

typedef struct xp_summary {
    double n, sum, mean, min, max, stddev, last; // NaN where there are too few values
} xp_summary;

void xp_stats_summarise(const xp_stats *stats, xp_summary *summary);

// Values from `low` to `high`; the end nearer zero is included. A power of two spans 128 buckets.
typedef struct xp_bucket {
    double low, high, n;
} xp_bucket;

// The buckets that hold anything, in ascending order. Free them with xp_free.
xp_bucket *xp_stats_buckets(const xp_stats *stats, size_t *count);
