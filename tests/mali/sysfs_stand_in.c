/* Preloaded, it makes sysfs seem to hold an RK3588's GPU, bound to the kernel's panthor driver. */
#include <dlfcn.h>
#include <fnmatch.h>
#include <glob.h>

static const char ENTRY[] = "/sys/bus/platform/drivers/panthor/fb000000.gpu/drm";

#define INTERCEPT(name, Result)                                                                    \
    int name(const char *pattern, int flags, int (*on_error)(const char *, int), Result *found) {  \
        const char *seen = fnmatch(pattern, ENTRY, FNM_PATHNAME) == 0 ? "/" : pattern;             \
        return ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(seen, flags, on_error, found);         \
    }

INTERCEPT(glob, glob_t)
INTERCEPT(glob64, glob64_t)
