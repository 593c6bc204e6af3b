#pragma once
// A new task's counter starts a whole period away from its first sample. So tasks that live for
// less than a period are never sampled, however busy they keep the machine. While the target's
// tasks are that short, counters on whole CPUs stand in for theirs, and other tasks' samples are
// dropped. That takes the right to watch whole CPUs, and costs other programs a little, so it is
// done only then.

#include <linux/perf_event.h>

#include "base/output.h"
#include "xperf/recorder.h"
#include "xperf/ring.h"

// Marks a stand-in's sample on its way to the screen, which clears it.
enum { XP_MISC_FROM_STAND_IN = PERF_RECORD_MISC_EXT_RESERVED };

typedef struct xp_stand_ins xp_stand_ins;

xp_stand_ins *xp_stand_ins_new(const xp_recorder_options *options, const xp_tasks *tasks);
void xp_stand_ins_free(xp_stand_ins *self);
void xp_stand_ins_add(xp_stand_ins *self, const xp_stand_in *given);
// For each counter that they stand in for.
void xp_stand_ins_note_counter(xp_stand_ins *self, const xp_recorded_counter *counter);
// Any thread may call this one.
void xp_stand_ins_enable(xp_stand_ins *self, bool enabled);

// Whether they should take over now, rather than wait for the next round.
bool xp_stand_ins_are_due(const xp_stand_ins *self);
// For what an ordinary ring held. Drops the samples that were stood in for, and returns the new
// size.
size_t xp_stand_ins_filter(xp_stand_ins *self, char *records, size_t size);
// Adds the samples of stand-in `index`, and gives its CPU. False past the last that is at work.
bool xp_stand_ins_take(xp_stand_ins *self, size_t index, xp_output *records, int *cpu);
// Right after the rings have been emptied: takes over, or hands back.
void xp_stand_ins_end_round(xp_stand_ins *self);
xp_sampled_share xp_stand_ins_share(const xp_stand_ins *self);
