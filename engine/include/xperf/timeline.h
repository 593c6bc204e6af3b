#pragma once

// When each sample of a collector's plan was taken, and which row of the plan's hist it went to. It
// takes about six bytes a sample, where a time among the hist's keys would take a row for each.
// It is filled until the collector is first flushed, and can then be read once.
typedef struct xp_timeline xp_timeline;

xp_timeline *xp_timeline_new(void);
void xp_timeline_free(xp_timeline *self);
