#include "bridges/search.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

#include "splice/helpers.h"

/* From the directory of the bridges to that of the bundled vendors, as they are installed. */
static const char BUNDLED[] = SPLICE_BUNDLED_VENDORS;

static SpliceStatus add_directories(SpliceEnvironment *environment, const char *list, bool required,
                                    SpliceError *error) {
    while (list && *list) {
        const size_t length = strcspn(list, ":");
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%.*s", (int)length, list);
        const SpliceStatus status =
            length ? SpliceEnvironmentAddDirectory(environment, path, error) : SPLICE_OK;
        if (required && status != SPLICE_OK) {
            return status;
        }
        list += length + (list[length] == ':');
    }
    return SPLICE_OK;
}

static void add_bundled(SpliceEnvironment *environment) {
    Dl_info self;
    const char *slash = dladdr(BUNDLED, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (slash) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%.*s/%s", (int)(slash - self.dli_fname), self.dli_fname,
                       BUNDLED);
        (void)SpliceEnvironmentAddDirectory(environment, path, NULL);
    }
}

SpliceStatus bridge_search(const char *directories, SpliceEnvironment **environment,
                           SpliceError *error) {
    SpliceEnvironment *made;
    SPLICE_TRY(SpliceEnvironmentCreate(NULL, &made, error));
    const SpliceStatus status = add_directories(made, directories, true, error);
    if (status != SPLICE_OK) {
        SpliceEnvironmentDestroy(made);
        return status;
    }
    (void)add_directories(made, getenv("SPLICE_LIBRARY_PATH"), false, NULL);
    add_bundled(made);
    *environment = made;
    return SPLICE_OK;
}

static void append(SpliceError *error, const char *first, const char *second) {
    const size_t used = strlen(error->message);
    (void)snprintf(error->message + used, sizeof error->message - used, "%s%s", first, second);
}

void bridge_list_vendors(const SpliceEnvironment *environment, SpliceError *error) {
    bool any = false;
    const SpliceLibrary *library;
    for (uint32_t i = 0; (library = SpliceEnvironmentGetLibrary(environment, i)); i++) {
        SpliceLibraryInfo info = {.struct_size = sizeof info};
        SpliceLibraryGetInfo(library, &info);
        if (info.status == SPLICE_OK) {
            append(error, any ? ", " : "; found: ", info.id);
            any = true;
        }
    }
    append(error, any ? "" : "; no vendor was found", "");
}
