# The libraries that every part but the worker's LLVM needs.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)

set(cure "On Debian or Ubuntu, run deploy/install-deps.sh; README.md lists what it installs.")
if(NOT PKG_CONFIG_FOUND)
    message(FATAL_ERROR "pkg-config is missing. ${cure}")
endif()

# msgpack-c changed its pkg-config name in version 6.
pkg_search_module(MSGPACK QUIET msgpack-c msgpack)
set(OPTFLEET_MODULES libczmq libzmq ${MSGPACK_MODULE_NAME} libsodium libcjson)
pkg_check_modules(COMMON IMPORTED_TARGET ${OPTFLEET_MODULES})
pkg_check_modules(SQLITE IMPORTED_TARGET sqlite3 zlib)
pkg_check_modules(HTTP IMPORTED_TARGET libevent_extra libevent_core)
pkg_check_modules(LMDB IMPORTED_TARGET lmdb)
find_path(UTHASH_FOLDER uthash.h)
find_path(XXHASH_FOLDER xxhash.h)
if(NOT (MSGPACK_FOUND AND COMMON_FOUND AND SQLITE_FOUND AND HTTP_FOUND AND LMDB_FOUND
        AND UTHASH_FOLDER AND XXHASH_FOLDER))
    message(FATAL_ERROR "optfleet needs the headers of czmq, libzmq, msgpack-c, libsodium, cJSON, "
                        "SQLite, zlib, libevent, LMDB, uthash and xxHash, and one is missing. "
                        "${cure}")
endif()
include_directories(SYSTEM ${UTHASH_FOLDER} ${XXHASH_FOLDER})

# Only the headers: the libraries are loaded when a dataset is installed.
find_path(CURL_FOLDER curl/curl.h)
find_path(ARCHIVE_FOLDER archive_entry.h)
if(NOT (CURL_FOLDER AND ARCHIVE_FOLDER))
    message(FATAL_ERROR "optfleet needs the headers of libcurl and libarchive. ${cure}")
endif()
include_directories(SYSTEM ${CURL_FOLDER} ${ARCHIVE_FOLDER})
