#pragma once
// Servers move their code onto huge pages, and /proc/PID/maps then shows anonymous memory where the
// program's text was. The mappings of the program's other segments still say where that is.

#include <stdbool.h>

#include "capture/records.h"

// If an anonymous mapping lies where the file of a `neighbour` has code, makes it a mapping of that
// code and returns true. `tid` is a thread of their process.
bool xp_restore_moved_text(xp_mapping_body *map, const xp_mapping_body *neighbour, int tid);
