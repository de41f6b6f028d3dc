#include "recipe/yaml/yaml.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/errors.h"
#include "support/property.h"

namespace evalbisect {
namespace {

std::string yaml_error(const std::string& text) {
  return input_error([&] { parse_yaml(text, "f.yaml"); });
}

TEST(Yaml, ExpandsAliasesAndMergeKeys) {
  const Node root = parse_yaml("a: &x {p: 1, q: 0.90}\nb:\n  <<: *x\n  p: '2'\n", "f.yaml");
  EXPECT_EQ(dump_json(root["b"].to_json()), R"({"p":"2","q":"0.90"})");
  EXPECT_EQ(root["b"]["p"].where.str(), "f.yaml:4");
}

TEST(Yaml, NamesTheLineAndTheCause) {
  EXPECT_EQ(yaml_error("a: 1\nb: 2\na: 3\n"), "f.yaml:3: the key 'a' is repeated; it is also on line 1");
  EXPECT_THAT(yaml_error("a: [x, ${PORT}]\n"), testing::HasSubstr("put quotes around"));
  EXPECT_THAT(yaml_error("a:\u00A0x\nb: 2\n"), testing::HasSubstr("line 1 has a no-break space"));
  EXPECT_THAT(yaml_error(std::string("a: 1\nb\0", 7)), testing::StartsWith("f.yaml:2: has a NUL byte"));
  EXPECT_THAT(yaml_error("```yaml\na: 1\n```\n"), testing::HasSubstr("Markdown fence"));
  EXPECT_THAT(yaml_error("a: 1\n---\nb: 2\n"), testing::StartsWith("f.yaml:3: a second YAML document"));
  EXPECT_THAT(yaml_error("a: &x [*x]\n"), testing::HasSubstr("refers to the value that contains it"));
}

TEST(Yaml, RefusesDeepNestingAndAliasBombs) {
  EXPECT_THAT(yaml_error(std::string(100, '[') + std::string(100, ']')),
              testing::HasSubstr("limit of 32 levels"));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int level = 1; level < 12; ++level)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  EXPECT_THAT(yaml_error(bomb), testing::HasSubstr("limit of 200000 values"));
}

TEST(Yaml, AnyTextParsesOrIsAnInputError) {
  EXPECT_PROPERTY([] {
    const auto text =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab :-[]{},&*!|>'\"#?<\n\t")));
    RC_ASSERT(yaml_error(text) == "(no error)" || yaml_error(text).starts_with("f.yaml"));
  });
}

TEST(Yaml, WhatIsDumpedReadsBack) {
  EXPECT_PROPERTY([] {
    const auto word = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a1 :-[{,&*~'\"#$\n")));
    const Json value{
        {"text", *word}, {"list", *rc::gen::container<Strings>(2, word)}, {"null", nullptr}, {"n", 3}};
    RC_ASSERT(dump_json(parse_yaml(dump_yaml(Node::from_json(value, {})), "f.yaml").to_json()) ==
              dump_json(value));
  });
}

TEST(Yaml, WhatTheEmitterWouldAlterReadsBackToo) {
  const auto copy = [](const Json& value) {
    return parse_yaml(dump_yaml(Node::from_json(value, {})), "f.yaml").to_json();
  };
  for (const std::string text :
       {"\uFFFF", "\uFDD0", "\U0001FFFE", "<<", "\uFEFF", "\u00A0", "\xC2\x85", "\r", "\x04", "\x7F"}) {
    const Json value{{text, text}, {"list", {"a" + text, 1}}};
    EXPECT_EQ(copy(value), value);
  }
  EXPECT_EQ(dump_yaml(parse_yaml("{a: {b: é}}", "f.yaml")), "a:\n  b: é\n");
}

TEST(Yaml, EveryEscapeGivesUtf8) {
  EXPECT_EQ(parse_yaml(R"("\_\N\xA0\L à…")", "f.yaml").text, "\u00A0\xC2\x85\u00A0\u2028 à…");
}

}  // namespace
}  // namespace evalbisect
