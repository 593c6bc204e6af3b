#pragma once
// The recorder's side of the unwinding stage. In each round it adds what its rings hold, and takes
// what is ready. A record waits for one round, since the mappings and stack memory that came before
// it may lie in a ring that was read earlier.

#include "base/output.h"
#include "capture/runtime_set.h"
#include "capture/sample_layouts.h"
#include "capture/stack_rings.h"
#include "xperf/writer.h"

xp_unwinding *xp_unwinding_new(const xp_unwinding_options *options);
void xp_unwinding_free(xp_unwinding *unwinding);
// `hints` is the BPF map of xp_stack_hint.
void xp_unwinding_send_hints(xp_unwinding *unwinding, int hints);
// Before each run of the recorder's thread. `held` may be NULL.
void xp_unwinding_start(xp_unwinding *unwinding, xp_held_files *held);
const xp_sample_layouts *xp_unwinding_layouts(const xp_unwinding *unwinding);
xp_runtime_set *xp_unwinding_runtimes(xp_unwinding *unwinding);
// How long a round may last now.
uint64_t xp_unwinding_round_ms(const xp_unwinding *unwinding, uint64_t usual);
// Readable when a round is due because much stack memory waits.
int xp_unwinding_fd(const xp_unwinding *unwinding);
// For a record that describes what was there before the recording. `unwinding` is an xp_unwinding.
void xp_unwinding_observe(void *unwinding, const void *record);

void xp_unwinding_add(xp_unwinding *unwinding, const char *records, size_t size, int cpu);
// Appends the records that are ready, in time order; with `all`, every one.
void xp_unwinding_take(xp_unwinding *unwinding, bool all, xp_output *records);
// As in xp_unwinding_keep_newest; 0 if samples are not kept.
uint64_t xp_unwinding_newest_bytes(const xp_unwinding *unwinding);
bool xp_unwinding_keeps_newest(const xp_unwinding *unwinding);
// The samples that a CPU has kept, oldest first. They stay.
const char *xp_unwinding_newest(xp_unwinding *unwinding, int cpu, size_t *size);
// Appends the samples that a CPU has kept. True if older ones were dropped.
bool xp_unwinding_take_newest(xp_unwinding *unwinding, int cpu, xp_output *records);
// Writes the names of runtimes' frames that the samples taken since the last call need. With kept
// samples, that is done only `for_snapshot`.
void xp_unwinding_put_names(xp_unwinding *unwinding, xp_writer *writer, bool for_snapshot);
// Forgets what has ended since the last call, which should be seconds ago.
void xp_unwinding_sweep(xp_unwinding *unwinding);

// Takes a sample from capture/stopped_threads.h, on any thread.
// It is unwound and written in the recorder's next rounds.
void xp_unwinding_add_stopped(xp_unwinding *unwinding, xp_stack_copy *sample);
