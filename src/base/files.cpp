#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/hash.h"

namespace evalbisect {
namespace {

constexpr const char* kMark = ".made-by-evalbisect";
constexpr size_t kLongestJournalLine = size_t{128} << 20;

// Reads to the end, or to a little past `limit` bytes.
std::string read_up_to(int fd, size_t limit) {
  std::string content;
  const off_t size = lseek(fd, 0, SEEK_END);
  if (size > 0 && lseek(fd, 0, SEEK_SET) == 0) content.reserve(std::min<size_t>(size, limit));
  while (content.size() <= limit) {
    const auto block = read_some(fd);
    if (!block || block->empty()) break;
    content += *block;
  }
  return content;
}

}  // namespace

void Fd::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot create a pipe");
  read = Fd(ends[0]);
  write = Fd(ends[1]);
}

Fd open_file(const fs::path& path, int flags) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!fd) throw_errno("cannot open " + path.string());
  return fd;
}

void write_all(int fd, std::string_view data, const std::string& what) {
  while (!data.empty()) {
    const ssize_t written = write(fd, data.data(), data.size());
    if (written < 0 && errno != EINTR) throw_errno("cannot write " + what);
    if (written > 0) data.remove_prefix(written);
  }
}

std::optional<std::string> read_some(int fd) {
  std::array<char, 65536> buffer;  // Filled by read().
  for (;;) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count >= 0) return std::string(buffer.data(), count);
    if (errno == EAGAIN) return std::nullopt;
    if (errno != EINTR) throw_errno("cannot read");
  }
}

void set_nonblocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

std::string read_file(const fs::path& path, size_t limit) {
  try {
    if (fs::is_directory(path)) throw InputError({path}, "is a folder, not a file");
    const Fd fd = open_file(path, O_RDONLY);
    const bool too_large = fs::is_regular_file(path) && fs::file_size(path) > limit;
    std::string content = too_large ? "" : read_up_to(fd.get(), limit);
    if (too_large || content.size() > limit) {
      throw InputError({path}, fmt::format("is larger than the limit of {} MiB", limit >> 20));
    }
    return content;
  } catch (const std::system_error& error) {
    throw InputError({path}, "cannot be read: " + error.code().message());
  }
}

std::optional<std::string> try_read_file(const fs::path& path) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  try {
    return read_up_to(fd.get(), size_t{1} << 30);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

void write_file(const fs::path& path, std::string_view data) {
  if (const auto status = fs::symlink_status(path); fs::exists(status) && !fs::is_regular_file(status)) {
    // A device, pipe or link, such as /dev/stdout: renaming would replace it.
    write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), data, path);
    return;
  }
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  const fs::path aside = path.string() + "." + random_hex(8) + ".tmp";
  try {
    const Fd fd = open_file(aside, O_WRONLY | O_CREAT | O_EXCL);
    write_all(fd.get(), data, path);
    if (fdatasync(fd.get()) != 0) throw_errno("cannot write " + path.string());
    fs::rename(aside, path);
  } catch (...) {
    unlink(aside.c_str());
    throw;
  }
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::error_code missing;
  std::vector<fs::path> entries(fs::directory_iterator(folder, missing), {});
  std::ranges::sort(entries);
  return entries;
}

fs::file_time_type last_changed(const fs::path& path) {
  std::error_code missing;
  return fs::last_write_time(path, missing);
}

void LineSplitter::feed(std::string_view data, const Handler& on_line) {
  for (size_t end = data.find('\n'); end != std::string_view::npos; end = data.find('\n')) {
    const std::string_view piece = data.substr(0, std::min(end, limit_ - partial_.size()));
    if (partial_.empty()) {
      on_line(piece);
    } else {
      on_line(std::exchange(partial_, {}).append(piece));
    }
    data.remove_prefix(end + 1);
  }
  partial_.append(data.substr(0, limit_ - partial_.size()));
}

void LineSplitter::finish(const Handler& on_line) {
  if (!partial_.empty()) on_line(std::exchange(partial_, {}));
}

Journal::Journal(fs::path path) : path_(std::move(path)), fd_(open_file(path_, O_RDWR | O_CREAT | O_APPEND)) {
  off_t end = lseek(fd_.get(), 0, SEEK_END);
  const off_t size = end;
  for (char last = 0; end > 0 && pread(fd_.get(), &last, 1, end - 1) == 1 && last != '\n';) --end;
  if (end != size && ftruncate(fd_.get(), end) != 0) throw_errno("cannot repair " + path_.string());
}

void Journal::append(std::string line) {
  line += '\n';
  write_all(fd_.get(), line, path_);
}

void Journal::sync() {
  if (fdatasync(fd_.get()) != 0) throw_errno("cannot write " + path_.string());
}

void Journal::read(const fs::path& path, const LineSplitter::Handler& on_line) {
  if (!fs::exists(path)) return;
  const Fd fd = open_file(path, O_RDONLY);
  LineSplitter lines(kLongestJournalLine);
  for (auto block = read_some(fd.get()); block && !block->empty(); block = read_some(fd.get())) {
    lines.feed(*block, on_line);
  }
}

Fd try_lock(const fs::path& path) {
  Fd fd = open_file(path, O_RDWR | O_CREAT);
  if (flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (errno != EWOULDBLOCK) throw_errno("cannot lock " + path.string());
  return {};
}

void set_mark(const fs::path& folder) { open_file(folder / kMark, O_WRONLY | O_CREAT | O_NOFOLLOW); }

bool has_mark(const fs::path& folder) { return !fs::is_symlink(folder) && fs::exists(folder / kMark); }

TempDir::TempDir(const fs::path& parent) {
  std::string pattern = parent / "evalbisect-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot create a folder in " + parent.string());
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace evalbisect
