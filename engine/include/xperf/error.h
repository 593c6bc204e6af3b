#pragma once

// Fallible calls return NULL on success, else an error that the caller owns.
typedef struct xp_error {
    int code; // an errno value, or 0
    char *message;
} xp_error;

xp_error *xp_error_new(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Appends the text of `code` to the message.
xp_error *xp_error_system(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Puts context in front of the message. NULL stays NULL.
xp_error *xp_error_wrap(xp_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void xp_error_free(xp_error *error);
