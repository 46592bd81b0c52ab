/* Mesa's DRM shim has no sync files, and rusticl panics without them. Preload this before it. */
#include <fcntl.h>
#include <stdint.h>

int drmSyncobjExportSyncFile(int device, uint32_t object, int *descriptor) {
    (void)device, (void)object;
    *descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return 0;
}

int drmSyncobjImportSyncFile(int device, uint32_t object, int descriptor) {
    (void)device, (void)object, (void)descriptor;
    return 0;
}
