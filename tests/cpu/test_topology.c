/* The choice of threads, on imitations of /proc and /sys. */
#include <ftw.h>
#include <sys/stat.h>

#include "cpu/topology.h"
#include "support.h"

static char root[] = "/tmp/splice-topology-XXXXXX";

SPLICE_PRINTF(2, 3) static void put(const char *text, const char *format, ...) {
    char path[256];
    const int start = snprintf(path, sizeof path, "%s/", root);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(path + start, sizeof path - (size_t)start, format, arguments);
    va_end(arguments);
    for (char *slash = strchr(path + start, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static CpuTopology with_mask(unsigned mask) {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    for (unsigned core = 0; core < 8; core++) {
        if (mask >> core & 1) {
            CPU_SET(core, &allowed);
        }
    }
    return cpu_topology(root, &allowed);
}

static void test_without_files(void) {
    CHECK(with_mask(0x3f).threads == 6 && with_mask(0x30).cores[0] == 4);
    CHECK(with_mask(0).threads == 1 && with_mask(1).cache_size == 256 << 10);
}

static void test_three_clusters(void) {
    static const char *const capacities[] = {"280", "280", "280", "280",
                                             "855", "855", "855", "1024"};
    for (int core = 0; core < 8; core++) {
        put(capacities[core], "sys/devices/system/cpu/cpu%d/cpu_capacity", core);
        put("1\n", "sys/devices/system/cpu/cpu%d/cache/index0/level", core);
        put("64K\n", "sys/devices/system/cpu/cpu%d/cache/index0/size", core);
        put("2\n", "sys/devices/system/cpu/cpu%d/cache/index2/level", core);
        put(core == 7 ? "1024K\n" : "128K\n", "sys/devices/system/cpu/cpu%d/cache/index2/size",
            core);
    }
    const CpuTopology all = with_mask(0xff);
    CHECK(all.threads == 4 && all.core_count == 8 && all.cache_size == 1 << 20);
    CHECK(all.cores[0] == 7 && all.cores[1] == 4 && all.cores[4] == 0);
    CHECK(with_mask(0x1f).threads == 1);
    CHECK(with_mask(0x07).threads == 3 && with_mask(0x07).cache_size == 128 << 10);
}

static void test_quotas(void) {
    put("1:name=other:/elsewhere\n0::/outer/inner\n", "proc/self/cgroup");
    put("max 100000\n", "sys/fs/cgroup/outer/inner/cpu.max");
    put("-1\n", "sys/fs/cgroup/cpu/cpu.cfs_quota_us");
    put("100000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us");
    CHECK(with_mask(0xff).threads == 4);
    put("250000 100000\n", "sys/fs/cgroup/outer/inner/cpu.max");
    CHECK(with_mask(0xff).threads == 3);
    put("100000 50000\n", "sys/fs/cgroup/outer/cpu.max");
    CHECK(with_mask(0xff).threads == 2);
    put("30000\n", "sys/fs/cgroup/cpu/cpu.cfs_quota_us");
    CHECK(with_mask(0xff).threads == 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void) {
    CHECK(mkdtemp(root));
    test_without_files();
    test_three_clusters();
    test_quotas();
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
