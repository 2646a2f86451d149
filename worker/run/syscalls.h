// A seccomp filter for the ways to the user's data that Landlock leaves open: sockets, io_uring,
// which can make sockets, and the kernel's key rings.
#ifndef WORKER_RUN_SYSCALLS_H
#define WORKER_RUN_SYSCALLS_H

#include <stdbool.h>

// False without seccomp, and on processors other than x86-64 and AArch64.
bool syscalls_can_filter(void);

// Makes those calls fail with EACCES, and truncate() too if asked, in this process and all that it
// starts. A connected pair of stream sockets is still allowed. Needs no_new_privs.
bool syscalls_filter(bool refuse_truncate);

#endif
