#include "workspace/outputs.h"

#include <gtest/gtest.h>

#include "workspace/workspace.h"

namespace evalbisect {
namespace {

class Outputs : public testing::Test {
 protected:
  Outputs() {
    write_file(tree / "src/k.c", "source");
    write_file(tree / ".git/HEAD", "head");
    write_file(tree / "src/k.o", "object");
    write_file(tree / "out/server", "binary");
    fs::create_symlink("server", tree / "out/link");
  }

  TempDir scratch;
  fs::path tree = scratch.path() / "tree";
  fs::path copy = scratch.path() / "copy";
  std::set<std::string> own{".git", "src/k.c"};
};

TEST_F(Outputs, AreRestoredExactlyWithTheirTimes) {
  const auto built = fs::last_write_time(tree / "out/server") - std::chrono::hours(1);
  fs::last_write_time(tree / "out/server", built);
  EXPECT_EQ(save_outputs(tree, own, copy, {}).files, 3);
  write_file(tree / "out/server", "halfed");  // The same size.
  write_file(tree / "src/jit/kernel.so", "written by a server");
  fs::remove(tree / "src/k.o");

  restore_outputs(tree, own, copy);
  EXPECT_EQ(read_file(tree / "out/link"), "binary");
  EXPECT_EQ(fs::last_write_time(tree / "out/server"), built);
  EXPECT_EQ(read_file(tree / "src/k.o"), "object");
  EXPECT_FALSE(fs::exists(tree / "src/jit"));
}

TEST_F(Outputs, CanAllBeRemovedWithoutTouchingGitsPaths) {
  restore_outputs(tree, own, {});
  EXPECT_FALSE(fs::exists(tree / "out") || fs::exists(tree / "src/k.o"));
  EXPECT_TRUE(fs::exists(tree / "src/k.c") && fs::exists(tree / ".git/HEAD"));
}

TEST_F(Outputs, NeverReplaceAFileThatTheCommitTracks) {
  save_outputs(tree, own, copy, {});
  own.insert("out/server");
  write_file(tree / "out/server", "tracked now");
  restore_outputs(tree, own, copy);
  EXPECT_EQ(read_file(tree / "out/server"), "tracked now");
}

TEST_F(Outputs, AreTiedToTheirTreeByAPathInThem) {
  EXPECT_FALSE(save_outputs(tree, own, copy, {}).name_the_tree);
  write_file(tree / "out/server", std::string(65530, '\0') + (tree / "out").string());  // Across two reads.
  EXPECT_TRUE(save_outputs(tree, own, scratch.path() / "second", copy).name_the_tree);
  EXPECT_EQ(fs::hard_link_count(copy / "src/k.o"), 2);
  EXPECT_EQ(read_file(copy / "out/server"), "binary");
}

TEST(JitCaches, AreEvictedUnlessInUse) {
  const TempDir root;
  const JitCache held = claim_jit_cache(root.path(), "held");
  for (int i = 0; i < 60; ++i) EXPECT_NE(claim_jit_cache(root.path(), std::to_string(i)).dir, held.dir);
  EXPECT_TRUE(fs::exists(held.dir));
  EXPECT_LE(std::distance(fs::directory_iterator(root.path() / "jit"), {}), 34);
}

}  // namespace
}  // namespace evalbisect
