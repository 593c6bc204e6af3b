#pragma once
// A pipe that never keeps its writer waiting: what the reader has yet to take queues in memory.

#include <stdbool.h>
#include <stddef.h>

typedef struct xp_relay xp_relay;

// Takes over the writing end of a pipe.
xp_relay *xp_relay_new(int fd);
void xp_relay_put(xp_relay *relay, const void *bytes, size_t size);
// Passes on what is queued, closes the pipe and frees the relay. False if the reader fell so far
// behind that the rest was dropped.
bool xp_relay_close(xp_relay *relay);
