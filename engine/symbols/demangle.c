#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

#include "base/memory.h"

char *xp_demangle(const char *name, bool with_parameters) {
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    // "@plt" and symbol versions are not part of the mangling.
    const char *suffix = strchrnul(name, '@');
    XP_AUTOFREE char *mangled = xp_format("%.*s", (int)(suffix - name), name);
    XP_AUTOFREE char *plain =
        cplus_demangle(mangled, DMGL_AUTO | (with_parameters ? DMGL_PARAMS | DMGL_ANSI : 0));
    return plain ? xp_format("%s%s", plain, suffix) : NULL;
}
