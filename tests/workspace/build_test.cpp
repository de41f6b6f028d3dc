#include "workspace/build.h"

#include <gtest/gtest.h>

namespace evalbisect {
namespace {

TreeEntry tracked(const std::string& path, const std::string& id) { return {"100644", id, path}; }

std::string key_of(const BuildSpec& spec, const std::string& commit, const std::vector<TreeEntry>& entries,
                   const std::string& patch = "") {
  return identify_build(spec, patch, commit, entries).key;
}

TEST(BuildKey, FollowsTheInputsAlone) {
  const BuildSpec spec{.command = "make", .inputs = {"csrc/**"}};
  const std::string key = key_of(spec, "a", {tracked("csrc/x/k.cu", "1"), tracked("serve.py", "1")});
  EXPECT_EQ(key, key_of(spec, "b", {tracked("csrc/x/k.cu", "1"), tracked("serve.py", "2")}));
  EXPECT_NE(key, key_of(spec, "b", {tracked("csrc/x/k.cu", "2"), tracked("serve.py", "1")}));
  EXPECT_NE(key, key_of(spec, "b", {tracked("csrc/y/k.cu", "1"), tracked("serve.py", "1")}));
  EXPECT_NE(key, key_of(spec, "b", {{"100755", "1", "csrc/x/k.cu"}}));
}

TEST(BuildKey, FollowsTheCommandItsVariablesAndThePatch) {
  const std::vector entries{tracked("k.c", "1")};
  const std::string key = key_of({.command = "make", .inputs = {"*.c"}}, "a", entries);
  EXPECT_NE(key, key_of({.command = "make all", .inputs = {"*.c"}}, "a", entries));
  EXPECT_NE(key, key_of({.command = "make", .inputs = {"*.c"}, .env = {{"ARCH", "gfx942"}}}, "a", entries));
  EXPECT_NE(key, key_of({.command = "make", .inputs = {"*.c"}}, "a", entries, "a patch"));
}

TEST(BuildKey, IsTheCommitWhenNoInputMatches) {
  const std::vector entries{tracked("csrc/k.cu", "1")};
  for (const BuildSpec& spec :
       {BuildSpec{.command = "make"}, BuildSpec{.command = "make", .inputs = {"crsc/**"}}}) {
    EXPECT_NE(key_of(spec, "a", entries), key_of(spec, "b", entries));
  }
}

TEST(BuildInput, MayBeAFolderOrLieInASubmodule) {
  EXPECT_TRUE(is_build_input({.inputs = {"./csrc/"}}, "csrc/a/k.cu"));
  EXPECT_FALSE(is_build_input({.inputs = {"csrc"}}, "csrc2/k.cu"));
  EXPECT_TRUE(is_build_input({.inputs = {"third_party/cutlass/include/**"}}, "third_party/cutlass", true));
  EXPECT_TRUE(is_build_input({.inputs = {"**/*.cu"}}, "third_party/cutlass", true));
  EXPECT_FALSE(is_build_input({.inputs = {"csrc/**"}}, "third_party/cutlass", true));
}

TEST(IncrementalBuild, IsUnsafeAfterARemovedInputOrAChangedMakefile) {
  const BuildSpec spec{.inputs = {"*.c", "Makefile"}};
  const std::vector before{tracked("Makefile", "1"), tracked("a.c", "1"), tracked("notes", "1")};
  EXPECT_FALSE(
      outdates_silently(spec, before, {tracked("Makefile", "1"), tracked("a.c", "2"), tracked("b.c", "1")}));
  EXPECT_TRUE(outdates_silently(spec, before, {tracked("Makefile", "1")}));
  EXPECT_TRUE(outdates_silently(spec, before, {tracked("Makefile", "2"), tracked("a.c", "1")}));
}

}  // namespace
}  // namespace evalbisect
