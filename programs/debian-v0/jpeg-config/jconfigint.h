// See jconfig.h.
#define PACKAGE_NAME "libjpeg-turbo"
#define VERSION "2"
#define BUILD "optfleet"
#define INLINE inline
#define THREAD_LOCAL
#define FALLTHROUGH
#define SIZEOF_SIZE_T __SIZEOF_SIZE_T__
