// In place of what libjpeg-turbo 2's CMake would write: 8-bit samples, no SIMD, Huffman coding
// only.
#define JPEG_LIB_VERSION 62
#define BITS_IN_JSAMPLE 8
#define MEM_SRCDST_SUPPORTED 1
#define HAVE_STDDEF_H 1
#define HAVE_STDLIB_H 1
