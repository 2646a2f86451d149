// See jconfig.h.
#define JVERSION "6b"
#define JCOPYRIGHT "see LICENSE.md and README.ijg in libjpeg-turbo"
#define JCOPYRIGHT_SHORT JCOPYRIGHT
