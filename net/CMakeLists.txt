pkg_check_modules(NET REQUIRED IMPORTED_TARGET GLOBAL libuv libcurl>=7.83 libmicrohttpd gnutls json-c)
muster_library(net muster_base PkgConfig::NET)
