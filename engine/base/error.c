#include "xperf/error.h"

#include <string.h>

#include "base/memory.h"

static xp_error *make_error(int code, char *message) {
    xp_error *error = xp_alloc(1, sizeof *error);
    *error = (xp_error){code, message};
    return error;
}

xp_error *xp_error_new(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *message = xp_vformat(format, args);
    va_end(args);
    return make_error(0, message);
}

xp_error *xp_error_system(int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    XP_AUTOFREE char *action = xp_vformat(format, args);
    va_end(args);
    return make_error(code, xp_format("%s: %s", action, strerror(code)));
}

xp_error *xp_error_wrap(xp_error *error, const char *format, ...) {
    if (!error)
        return NULL;
    va_list args;
    va_start(args, format);
    XP_AUTOFREE char *context = xp_vformat(format, args);
    va_end(args);
    XP_AUTOFREE char *cause = error->message;
    error->message = xp_format("%s: %s", context, cause);
    return error;
}

void xp_error_free(xp_error *error) {
    if (error)
        free(error->message);
    free(error);
}
