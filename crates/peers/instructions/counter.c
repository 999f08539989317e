/* A QEMU plugin that prints how many instructions a program with one thread has executed. */

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Debian ships no header for plugins, so these declare the little that is used. */
struct block;
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);

int qemu_plugin_version = 1;
static uintmax_t executed;

static void add(unsigned cpu, void *length) { executed += (uintptr_t)length; }

static void watch(uint64_t id, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, add, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void print(uint64_t id, void *unused) {
    printf("%ju\n", executed);
    fflush(stdout);
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, watch);
    qemu_plugin_register_atexit_cb(id, print, NULL);
    return 0;
}
