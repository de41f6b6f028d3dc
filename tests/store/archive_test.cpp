#include "store/archive.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "base/process.h"
#include "support/property.h"

namespace evalbisect {
namespace {

class Archive : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder_.path() / "in/logs");
    write_file(folder_.path() / "in/run.json", "{}");
    write_file(folder_.path() / "in/logs/server.log", std::string(1000, 'x'));
    ASSERT_TRUE(run_command({{"tar", "-cf", file().string(), "in"}, {}, folder_.path()}).status.ok());
  }

  fs::path file() const { return folder_.path() / "runs.tar"; }

  TempDir folder_;
};

TEST_F(Archive, KeepsToItsLimits) {
  const TempDir into;
  EXPECT_THROW(unpack_archive(file(), into.path(), {.bytes = 1001}), InputError);
  EXPECT_THROW(unpack_archive(file(), into.path(), {.entries = 3}), InputError);
  unpack_archive(file(), into.path(), {.bytes = 1002, .entries = 4});
  EXPECT_EQ(fs::file_size(into.path() / "in/logs/server.log"), 1000);
}

TEST_F(Archive, DamageGivesAnInputErrorOrPlainFilesInsideTheFolder) {
  const std::string whole = read_file(file());
  EXPECT_PROPERTY([&] {
    std::string bytes = whole.substr(0, *rc::gen::resize(100, rc::gen::inRange<size_t>(1, 4096)));
    bytes[*rc::gen::inRange<size_t>(0, bytes.size())] = *rc::gen::arbitrary<char>();
    const TempDir outer;
    write_all(open_file(file(), O_WRONLY | O_TRUNC).get(), bytes, "the archive");
    fs::create_directory(outer.path() / "into");
    try {
      unpack_archive(file(), outer.path() / "into");
    } catch (const InputError& error) {
      RC_ASSERT(contains(error.what(), "runs.tar"));
    }
    for (const auto& entry : fs::recursive_directory_iterator(outer.path()))
      RC_ASSERT(!entry.is_symlink() && entry.path().string().starts_with((outer.path() / "into").string()));
  });
}

}  // namespace
}  // namespace evalbisect
