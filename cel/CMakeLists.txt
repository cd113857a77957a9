pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
muster_library(cel muster_base PkgConfig::PCRE2)
