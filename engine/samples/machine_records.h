#pragma once
// Rebuilds the recorded machine from the records that change it.

#include "samples/machine.h"

void xp_machine_init(xp_machine *machine, const xp_recording *recording,
                     const xp_symbol_options *options);
void xp_machine_deinit(xp_machine *machine);
// Returns the thread that the record renamed, if it did.
xp_thread *xp_machine_apply(xp_machine *machine, const uint8_t *record, uint64_t moment);
