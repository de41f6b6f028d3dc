add_layer(base
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::git2 PkgConfig::re2 absl::strings absl::time ICU::uc
          PkgConfig::snappy PkgConfig::zstd)
