/* When preloaded, makes /dev/dri seem present or absent, as HAS_DRI says. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int access(const char *name, int type) {
    if (strcmp(name, "/dev/dri") == 0) {
        name = HAS_DRI ? "/" : "";
    }
    return faccessat(AT_FDCWD, name, type, 0);
}
