#include "base/mainline.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/process.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

//  a - b - c - merge - d     main
//   \   \     /
//    \   side
//     open
class BranchyRepository : public testing::Test {
 protected:
  std::string git(const Strings& arguments) const {
    Strings argv{"git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    const CommandResult result = run_command({argv, {}, dir.path()});
    EXPECT_TRUE(result.status.ok()) << result.error;
    return std::string(trim(result.output));
  }

  std::string commit(const std::string& name) const {
    write_file(dir.path() / name, name + "\n");
    git({"add", name});
    git({"commit", "-qm", name + "\n\nbody"});
    return git({"rev-parse", "HEAD"});
  }

  void SetUp() override {
    git({"init", "-qb", "main"});
    a = commit("a");
    b = commit("b");
    git({"checkout", "-qb", "open", a});
    open = commit("open.txt");
    git({"checkout", "-qb", "side", b});
    side = commit("side.txt");
    git({"checkout", "-q", "main"});
    c = commit("c");
    git({"merge", "-q", "--no-ff", "-m", "merge", "side"});
    merge = git({"rev-parse", "HEAD"});
    d = commit("d");
  }

  TempDir dir;
  std::string a, b, c, d, side, open, merge;
};

TEST_F(BranchyRepository, ReadsHistoryFromALinkedWorktree) {
  git({"worktree", "add", "-q", "--detach", "linked"});
  const Repository repository(dir.path() / "linked");
  EXPECT_EQ(repository.resolve(c.substr(0, 7)), c);
  EXPECT_THROW(repository.resolve("nope"), InputError);
  EXPECT_THAT(repository.parents(merge), ElementsAre(c, side));
  EXPECT_THAT(repository.first_parent_range(b, d), ElementsAre(c, merge, d));
  EXPECT_THAT(repository.first_parent_range(side, d), ElementsAre(c, merge, d));
  EXPECT_THROW(repository.first_parent_range(open, d), InputError);
  EXPECT_THAT(repository.changed_paths(merge), ElementsAre("side.txt"));
  EXPECT_EQ(repository.changed_lines(a, 100), "a\n");
  EXPECT_EQ(repository.subject(d), "d");
}

TEST_F(BranchyRepository, AHeadsBaseIsWhereItLeftTheBranchEvenOnceMerged) {
  const Repository repository(dir.path());
  const Mainline mainline(repository);
  EXPECT_THAT(mainline.commits(), ElementsAre(a, b, c, merge, d));
  EXPECT_EQ(mainline.place_fork(open).position, 0);
  EXPECT_EQ(mainline.place_fork(side).position, 1);
  EXPECT_EQ(mainline.place_fork(c.substr(0, 8)).position, 2);
  EXPECT_THAT(mainline.place_fork("eeeeeee", "42").remedy, HasSubstr("git fetch origin pull/42/head"));
}

TEST_F(BranchyRepository, AShallowClonesHistoryEndsWhereItWasCut) {
  git({"clone", "-q", "--depth=4", "file://" + dir.path().string(), "shallow"});
  const Repository repository(dir.path() / "shallow");
  EXPECT_EQ(repository.merge_base(c, side), b);
  EXPECT_TRUE(repository.is_ancestor(side, d));
  EXPECT_THAT(repository.changed_paths(b), testing::IsEmpty());
  const Mainline mainline(repository);
  EXPECT_THAT(mainline.commits(), ElementsAre(b, c, merge, d));
  EXPECT_THAT(mainline.place(a).remedy, HasSubstr("--unshallow"));
}

}  // namespace
}  // namespace evalbisect
