#include "worker/run/syscalls.h"

#include "common/base/memory.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined(__AARCH64EL__)
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_ARCH 0
#endif

enum { X32_CALLS = 0x40000000, SOCKET_TYPE_MASK = 0xf, NO_CALL = X32_CALLS - 1 };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES)
#define IF(test, value) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1)
#define UNLESS(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0)
#define REFUSE_CALL(number) IF(BPF_JEQ, number), REFUSE

bool syscalls_can_filter(void) {
    return OWN_ARCH != 0 && prctl(PR_GET_SECCOMP) >= 0;
}

static bool install(struct sock_filter *steps, size_t count) {
    // Without the flag, older kernels slow the process down to guard it against speculation.
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &(struct sock_fprog){(unsigned short)count, steps}) == 0;
}

// A call must pass both filters. IF and UNLESS govern the one step after them.
bool syscalls_filter(bool refuse_truncate) {
    // clang-format off
    struct sock_filter own[] = {
        LOAD(arch),
        IF(BPF_JEQ, AUDIT_ARCH_I386), ALLOW,
        UNLESS(OWN_ARCH), REFUSE,
        LOAD(nr),
        IF(BPF_JGE, X32_CALLS), REFUSE,
        REFUSE_CALL(SYS_socket),
        REFUSE_CALL(SYS_io_uring_setup),
        REFUSE_CALL(SYS_add_key),
        REFUSE_CALL(SYS_request_key),
        REFUSE_CALL(SYS_keyctl),
        REFUSE_CALL(refuse_truncate ? SYS_truncate : NO_CALL),
        UNLESS(SYS_socketpair), ALLOW,
        LOAD(args[1]), // a datagram socket could still send to any address
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, SOCKET_TYPE_MASK),
        IF(BPF_JEQ, SOCK_STREAM), ALLOW,
        IF(BPF_JEQ, SOCK_SEQPACKET), ALLOW,
        REFUSE,
    };
    struct sock_filter of_i386[] = { // for programs built with -m32
        LOAD(arch),
        UNLESS(AUDIT_ARCH_I386), ALLOW,
        LOAD(nr),
        REFUSE_CALL(102), // socketcall
        REFUSE_CALL(359), // socket
        REFUSE_CALL(360), // socketpair
        REFUSE_CALL(425), // io_uring_setup
        REFUSE_CALL(286), // add_key
        REFUSE_CALL(287), // request_key
        REFUSE_CALL(288), // keyctl
        REFUSE_CALL(refuse_truncate ? 92 : NO_CALL),  // truncate
        REFUSE_CALL(refuse_truncate ? 193 : NO_CALL), // truncate64
        ALLOW,
    };
    // clang-format on
    return install(own, COUNT_OF(own)) && install(of_i386, COUNT_OF(of_i386));
}
