// Tells one build of a program from another, where version numbers are equal.
#ifndef COMMON_OS_BUILD_ID_H
#define COMMON_OS_BUILD_ID_H

#include "common/base/digest.h"

// A digest of the running executable and of the LLVM libraries that it has loaded, if any. It is
// the same on every host that runs copies of those files.
digest_t build_id_of_process(void);

#endif
