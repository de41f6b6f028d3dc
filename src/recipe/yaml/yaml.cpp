#include "recipe/yaml/yaml.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>
#include <utility>

#include "base/unicode.h"

namespace evalbisect {
namespace {

// yaml-cpp reads the escapes \N and \_, which PyYAML writes, as single bytes that are not UTF-8.
std::string mend_escapes(std::string_view value) {
  std::string text;
  while (!value.empty()) {
    const std::string_view before = value;
    if (before[0] == '\x85' || before[0] == '\xA0') text += '\xC2';
    take_character(value);
    text += before.substr(0, before.size() - value.size());
  }
  return text;
}

// Builds from the parser's events, since yaml-cpp's own tree hides repeated keys and has no limits.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file) : file_(std::move(file)) {}

  Node take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.where = at(mark)}, anchor); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw InputError(at(mark), "an alias refers to the value that contains it");
    charge(found->second, open_.size(), at(mark));
    attach(found->second);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (contains(value, {"\0", 1})) throw InputError(at(mark), "a value holds a NUL character");
    add({.kind = Node::Kind::kScalar, .text = mend_escapes(value), .quoted = tag != "?", .where = at(mark)},
        anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    begin(Node::Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    begin(Node::Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { end(); }
  void OnMapEnd() override { end(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor = 0;
    std::optional<Node> key;
    std::map<std::string, int> key_lines;
    std::vector<Node> merged;
  };

  Position at(const YAML::Mark& mark) const { return {file_, mark.line + 1}; }

  static void check_depth(size_t depth, const Position& where) {
    if (depth > kMaxYamlDepth)
      throw InputError(where, fmt::format("nests deeper than the limit of {} levels", kMaxYamlDepth));
  }

  // Accounts for one more copy of a tree.
  void charge(const Node& node, size_t depth, const Position& where) {
    check_depth(depth, where);
    bytes_ += node.text.size() + node.key.size();
    if (++nodes_ > kMaxYamlNodes || bytes_ > 4 * kMaxYamlBytes) {
      throw InputError(
          where, fmt::format("with its aliases expanded, the file passes the limit of {} values or {} MiB",
                             kMaxYamlNodes, 4 * kMaxYamlBytes >> 20));
    }
    for (const Node& child : node.children) charge(child, depth + 1, where);
  }

  void begin(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    check_depth(open_.size() + 1, at(mark));
    open_.push_back({{.kind = kind, .where = at(mark)}, anchor});
  }

  void end() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (const Node& source : done.merged) {
      for (const Node& entry : source.entries()) {
        if (done.key_lines.emplace(entry.key, 0).second) done.node.children.push_back(entry);
      }
    }
    add(std::move(done.node), done.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    charge(anchor != 0 ? node : Node{.text = node.text}, 0, node.where);
    if (anchor != 0) anchors_[anchor] = node;
    attach(std::move(node));
  }

  void attach(Node node) {
    if (open_.empty()) {
      if (root_ && node) node.fail("a second YAML document starts here; a file holds one");
      if (node) root_ = std::move(node);
    } else if (open_.back().node.is_list()) {
      open_.back().node.children.push_back(std::move(node));
    } else if (!open_.back().key) {
      if (!node.is_scalar())
        node.fail("a key must be a word; put quotes around a value that has braces or colons");
      open_.back().key = std::move(node);
    } else {
      add_entry(open_.back(), *std::exchange(open_.back().key, std::nullopt), std::move(node));
    }
  }

  static void add_entry(Open& map, const Node& key, Node value) {
    if (key.text == "<<" && !key.quoted) {
      const std::vector<Node> sources = value.is_list() ? value.children : std::vector{value};
      map.merged.insert(map.merged.end(), sources.begin(), sources.end());
      return;
    }
    const auto [first, fresh] = map.key_lines.emplace(key.text, key.where.line);
    if (!fresh)
      key.fail(fmt::format("the key '{}' is repeated; it is also on line {}", one_line(key.text, 60),
                           first->second));
    value.key = key.text;
    value.where = key.where;
    map.node.children.push_back(std::move(value));
  }

  std::string file_;
  Node root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  size_t nodes_ = 0, bytes_ = 0;
};

// Names the usual causes, which yaml-cpp's own messages do not.
std::string syntax_hint(const std::string& text, int line) {
  const Strings lines = split(text, '\n');
  const std::string content = line >= 0 && static_cast<size_t>(line) < lines.size() ? lines[line] : "";
  if (contains(content.substr(0, content.find_first_not_of(" \t")), "\t"))
    return "; indent with spaces, not tabs";
  if (content.starts_with("```")) return "; remove the Markdown fence";
  // The parser reads on past one, and stumbles later.
  for (size_t at = 0; std::cmp_less_equal(at, line) && at < lines.size(); ++at) {
    if (contains(lines[at], kNoBreakSpace))
      return "; line " + std::to_string(at + 1) +
             " has a no-break space, which YAML does not read as a space";
  }
  if (contains(content, "${")) return "; inside [...] or {...}, put quotes around a value with ${NAME}";
  return "";
}

void emit(YAML::Emitter& out, const Node& node) {
  if (node.is_null()) {
    out << YAML::Null;
  } else if (node.is_scalar()) {
    const bool looks_typed = parse_double(node.text) || node.text == "true" || node.text == "false";
    if ((node.quoted && looks_typed) || contains(node.text, "$")) out << YAML::DoubleQuoted;
    out << node.text;
  } else if (node.is_list()) {
    if (std::ranges::all_of(node.children, &Node::is_scalar)) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Node& item : node.children) emit(out, item);
    out << YAML::EndSeq;
  } else {
    out << YAML::BeginMap;
    for (const Node& entry : node.children) emit(out << YAML::Key << entry.key << YAML::Value, entry);
    out << YAML::EndMap;
  }
}

bool reads_back_as(const std::string& text, const Json& value) {
  try {
    return parse_yaml(text, "").to_json() == value;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

Node parse_yaml(const std::string& text, const std::string& file) {
  // yaml-cpp would guess an encoding from where the NULs are.
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    throw InputError({file, line_at(text, nul)}, "has a NUL byte; save the file as UTF-8");
  }
  std::istringstream stream(text);
  TreeBuilder builder(file);
  try {
    YAML::Parser parser(stream);
    // yaml-cpp yields empty documents without end for some broken input, such as a lone comma.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > 8) throw InputError({file}, "is not one YAML document");
    }
  } catch (const YAML::Exception& error) {
    throw InputError({file, error.mark.line + 1},
                     "bad YAML: " + error.msg + syntax_hint(text, error.mark.line));
  }
  Node root = builder.take();
  if (!root) root.where = {file, 1};
  return root;
}

Node read_yaml(const fs::path& path) { return parse_yaml(decode_text(read_file(path, kMaxYamlBytes)), path); }

std::string dump_yaml(const Node& node) {
  YAML::Emitter out;
  emit(out, node);
  // The emitter alters a few texts, such as U+FFFF and the key "<<". JSON is YAML too, and alters none.
  const Json value = node.to_json();
  return (reads_back_as(out.c_str(), value) ? out.c_str() : dump_json(value, 2)) + "\n";
}

}  // namespace evalbisect
