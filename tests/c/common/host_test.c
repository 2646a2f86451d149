#include "common/os/host.h"

#include "common/os/file.h"
#include "tests/c/check.h"

#include <ftw.h>
#include <stdio.h>

typedef struct {
    const char *files[6][2];
    uint64_t cores; // of 64
    uint64_t bytes; // of 9000
} layout_t;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void check_layout(layout_t layout) {
    char root[] = "/tmp/optfleet-test-XXXXXX";
    CHECK(mkdtemp(root));
    for (size_t i = 0; i < COUNT_OF(layout.files) && layout.files[i][0]; i++) {
        char *path =
            text_format("%s/%s%s", root, i == 0 ? "" : "sys/fs/cgroup/", layout.files[i][0]);
        err_t err;
        CHECK_OK(file_make_parents(path, &err), err);
        CHECK_OK(file_write(path, slice_of(layout.files[i][1]), &err), err);
        free(path);
    }
    CHECK_EQUAL(host_limit_cores(root, 64), layout.cores);
    CHECK_EQUAL(host_limit_memory(root, 9000), layout.bytes);
    CHECK_EQUAL(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void the_tightest_group_above_counts_and_part_of_a_core_rounds_up(void) {
    check_layout((layout_t){{{"proc/self/cgroup", "0::/job/step\n"},
                             {"job/step/cpu.max", "max 100000\n"},
                             {"job/cpu.max", "250000 100000\n"},
                             {"job/step/memory.max", "5000\n"},
                             {"job/memory.max", "4000\n"}},
                            3,
                            4000});
}

static void a_containers_own_root_counts(void) {
    check_layout((layout_t){
        {{"proc/self/cgroup", "0::/\n"}, {"cpu.max", "50000 100000\n"}, {"memory.max", "2000\n"}},
        1,
        2000});
}

static void version_one_counts(void) {
    check_layout((layout_t){
        {{"proc/self/cgroup", "5:cpuset:/x\n4:memory:/slurm/job\n2:cpu,cpuacct:/job\n0::/\n"},
         {"cpu/job/cpu.cfs_quota_us", "400000\n"},
         {"cpu/job/cpu.cfs_period_us", "100000\n"},
         {"cpu/cpu.cfs_quota_us", "-1\n"},
         {"cpu/cpu.cfs_period_us", "100000\n"},
         {"memory/slurm/memory.limit_in_bytes", "3000\n"}},
        4,
        3000});
}

static void no_limit_changes_nothing(void) {
    check_layout((layout_t){{{0}}, 64, 9000});
    check_layout((layout_t){{{"proc/self/cgroup", "0::/\n"}, {"memory.max", "max\n"}}, 64, 9000});
}

TEST_MAIN(TEST(the_tightest_group_above_counts_and_part_of_a_core_rounds_up),
          TEST(a_containers_own_root_counts), TEST(version_one_counts),
          TEST(no_limit_changes_nothing))
