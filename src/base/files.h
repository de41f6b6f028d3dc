#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace evalbisect {

namespace fs = std::filesystem;

// An owned file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { close(); }

  void close();
  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Pipe {
  Pipe();
  Fd read, write;
};

// open(2) with O_CLOEXEC. Throws std::system_error.
Fd open_file(const fs::path& path, int flags);

// Writes everything, or throws std::system_error naming `what`.
void write_all(int fd, std::string_view data, const std::string& what);

// One read(2): empty at the end of the stream, nothing when a non-blocking descriptor has no data.
std::optional<std::string> read_some(int fd);

void set_nonblocking(int fd);

// Reads a file or pipe that the user named. Throws InputError if it cannot be read or exceeds `limit` bytes.
std::string read_file(const fs::path& path, size_t limit = size_t{256} << 20);

// Reads a file that may be missing or vanish, such as one in /proc.
std::optional<std::string> try_read_file(const fs::path& path);

// Writes aside, syncs and renames, so that a reader or a crash sees the old file or the whole new one.
void write_file(const fs::path& path, std::string_view data);

// The entries of a folder, sorted; none if it is missing.
std::vector<fs::path> list_folder(const fs::path& folder);

// The earliest time there is, if the file is missing.
fs::file_time_type last_changed(const fs::path& path);

// Cuts a stream into lines in constant memory. A line over `limit` bytes loses the rest.
class LineSplitter {
 public:
  using Handler = std::function<void(std::string_view)>;
  explicit LineSplitter(size_t limit = 64 << 10) : limit_(limit) {}

  void feed(std::string_view data, const Handler& on_line);
  void finish(const Handler& on_line);  // Hands over a last line that has no newline.

 private:
  size_t limit_;
  std::string partial_;
};

// A file that grows by whole lines. Opening it cuts off a line that a crash left unfinished.
class Journal {
 public:
  explicit Journal(fs::path path);

  void append(std::string line);  // Survives the death of this process.
  void sync();                    // Survives that of the machine.

  // Calls `on_line` with each finished line; a missing file has none.
  static void read(const fs::path& path, const LineSplitter::Handler& on_line);

 private:
  fs::path path_;
  Fd fd_;
};

// An exclusive lock on a file, held until the descriptor closes or the process dies. Empty if it is taken.
Fd try_lock(const fs::path& path);

// A file in a folder that says that evalbisect made the folder and may remove it, with all that it holds.
void set_mark(const fs::path& folder);
bool has_mark(const fs::path& folder);

// A new folder that is removed with its contents.
class TempDir {
 public:
  explicit TempDir(const fs::path& parent = fs::temp_directory_path());
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace evalbisect
