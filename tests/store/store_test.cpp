#include "store/store.h"

#include <gmock/gmock.h>

#include "store/run_folder.h"
#include "support/errors.h"

namespace evalbisect {
namespace {

Run stored_run(const Store& store, const std::string& name, bool finish = true) {
  Run run{.outcome = Outcome::kPass, .name = name};
  RunWriter writer(store.folder("runs"), run);
  for (const int position : {1, 0}) writer.add(Answer{.position = position, .reply = {.text = "a\xFF"}});
  if (finish) writer.finish(run);
  return run;
}

TEST(RunStore, ListsFinishedRunsAndFollowsTheFolders) {
  const TempDir dir;
  const Store store(dir.path());
  const std::string kept = stored_run(store, "a").id;
  const std::string removed = stored_run(store, "b").dir;
  stored_run(store, "a", false);
  EXPECT_EQ(store.runs().size(), 2U);
  EXPECT_EQ(store.runs({.name = "a"}).at(0).id, kept);
  fs::remove_all(removed);
  EXPECT_EQ(store.runs().size(), 1U);
  EXPECT_EQ(store.find_run(kept.substr(kept.size() - 6)).id, kept);
  EXPECT_THAT(input_error([&] { store.find_run("2"); }), testing::HasSubstr("matches 2 runs"));
}

TEST(RunStore, ADamagedRunIsNamedAndCostsNoOther) {
  const TempDir dir;
  const Store store(dir.path());
  const fs::path damaged = stored_run(store, "a").dir;
  stored_run(store, "b");
  write_file(damaged / "run.json", R"({"run": "x", "outcome": "splendid"})");
  EXPECT_EQ(store.runs().size(), 1U);
  EXPECT_THAT(input_error([&] { load_run(damaged); }), testing::HasSubstr("run.json: damaged record"));
  write_file(damaged / "run.json", R"({"schema": 2})");
  EXPECT_THAT(input_error([&] { load_run(damaged); }), testing::HasSubstr("newer evalbisect"));
}

TEST(RunStore, AnswersComeBackInSendOrderWithoutATornLine) {
  const TempDir dir;
  const fs::path folder = stored_run(Store(dir.path()), "a", false).dir;
  write_file(folder / "answers.jsonl", read_file(folder / "answers.jsonl") + R"({"row": 3, "te)");
  const std::vector<Answer> answers = load_answers(load_run(folder));
  ASSERT_EQ(answers.size(), 2U);
  EXPECT_EQ(answers[0].position, 0);
  EXPECT_EQ(answers[0].reply.text, "a\uFFFD");
}

}  // namespace
}  // namespace evalbisect
