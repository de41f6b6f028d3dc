#include "store/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <memory>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kArchiveBlock = 64 << 10;
constexpr ptrdiff_t kDeepestEntry = 32;

// libarchive gives no name for an entry that the thread's locale cannot spell.
class Utf8Names {
 public:
  Utf8Names() : own_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), before_(uselocale(own_)) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() {
    uselocale(before_);
    if (own_ != nullptr) freelocale(own_);
  }

 private:
  locale_t own_, before_;
};

// libarchive only decodes. The files are written here, and no link is ever made, so no name can be diverted.
class Unpacker {
 public:
  Unpacker(const fs::path& file, const ArchiveLimits& limits) : file_(file), limits_(limits) {
    archive_read_support_filter_gzip(reader_.get());
    archive_read_support_format_tar(reader_.get());
    archive_read_support_format_zip(reader_.get());
    if (archive_read_open_filename(reader_.get(), file.c_str(), kArchiveBlock) != ARCHIVE_OK) damaged();
  }

  void unpack(const fs::path& into) {
    archive_entry* entry = nullptr;
    for (size_t count = 1;; ++count) {
      const int status = archive_read_next_header(reader_.get(), &entry);
      if (status == ARCHIVE_EOF) return;
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) damaged();
      if (count > limits_.entries) refuse(fmt::format("it has more than {} entries", limits_.entries));
      const fs::path name = checked_name(entry);
      const bool plain =
          archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr;
      copy_data(plain ? create(into, name) : Fd());
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const { throw InputError({file_}, why); }

  [[noreturn]] void damaged() const {
    const char* why = archive_error_string(reader_.get());
    refuse(
        fmt::format("is not a whole zip, tar or tar.gz archive: {}", why != nullptr ? why : "it is damaged"));
  }

  fs::path checked_name(archive_entry* entry) const {
    const char* text = archive_entry_pathname(entry);
    if (text == nullptr) refuse("an entry has no readable name");
    fs::path name = text;
    if (name.is_absolute() || std::ranges::find(name, "..") != name.end())
      refuse(fmt::format("the entry '{}' lies outside the archive's folder", one_line(text, 80)));
    if (std::distance(name.begin(), name.end()) > kDeepestEntry)
      refuse(fmt::format("an entry lies more than {} folders deep", kDeepestEntry));
    return name;
  }

  Fd create(const fs::path& into, const fs::path& name) const {
    try {
      fs::create_directories((into / name).parent_path());
      return open_file(into / name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    } catch (const std::system_error& error) {
      refuse(fmt::format("cannot unpack '{}': {}", one_line(name.string(), 80), error.code().message()));
    }
  }

  // Counts what really comes out, since a header may lie about the size.
  void copy_data(const Fd& target) {
    std::array<char, kArchiveBlock> block{};
    while (const la_ssize_t size = archive_read_data(reader_.get(), block.data(), block.size())) {
      throw_if_interrupted();
      if (size < 0) damaged();
      bytes_ += size;
      if (bytes_ > limits_.bytes) refuse(fmt::format("it unpacks to more than {} bytes", limits_.bytes));
      if (target) write_all(target.get(), {block.data(), static_cast<size_t>(size)}, "an unpacked file");
    }
  }

  const fs::path& file_;
  const ArchiveLimits& limits_;
  Utf8Names names_;
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
  uint64_t bytes_ = 0;
};

}  // namespace

void unpack_archive(const fs::path& file, const fs::path& into, const ArchiveLimits& limits) {
  Unpacker(file, limits).unpack(into);
}

}  // namespace evalbisect
