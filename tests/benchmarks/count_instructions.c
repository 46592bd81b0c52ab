/* A qemu plugin that prints how many instructions a one-threaded program executed. Debian ships no
 * header for plugins, so the few functions needed are declared here. */
#include <inttypes.h>
#include <stdio.h>

typedef struct Block Block;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*translated)(uint64_t, Block *));
void qemu_plugin_register_vcpu_tb_exec_cb(Block *block, void (*executed)(unsigned, void *),
                                          int flags, void *context);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*ending)(uint64_t, void *), void *context);
size_t qemu_plugin_tb_n_insns(const Block *block);
int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments);

int qemu_plugin_version = 1;
static uint64_t total;

static void executed(unsigned processor, void *length) {
    (void)processor;
    total += (uintptr_t)length;
}

static void translated(uint64_t id, Block *block) {
    (void)id;
    qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void ending(uint64_t id, void *context) {
    (void)id, (void)context;
    printf("\n%" PRIu64 "\n", total);
    (void)fflush(stdout);
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments) {
    (void)info, (void)count, (void)arguments;
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_atexit_cb(id, ending, NULL);
    return 0;
}
