#include "report/formats/document.h"

#include <algorithm>

#include "base/secrets.h"
#include "base/unicode.h"
#include "report/formats/columns.h"

namespace evalbisect {
namespace {

std::string inline_text(const std::string& text) { return one_line(redact(text), 2000); }

std::vector<Strings> inline_cells(std::vector<Strings> rows) {
  for (Strings& row : rows) std::ranges::transform(row, row.begin(), inline_text);
  return rows;
}

std::string code_text(const Document::Code& code) {
  const std::string text = printable(redact(code.text));
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

struct TextRenderer {
  std::string operator()(const Document::Heading& heading) const { return inline_text(heading.text) + "\n"; }
  std::string operator()(const Document::Paragraph& paragraph) const {
    return inline_text(paragraph.text) + "\n";
  }
  std::string operator()(const Document::List& list) const {
    std::string out;
    for (const std::string& item : list.items) out += "  - " + inline_text(item) + "\n";
    return out;
  }
  std::string operator()(const Document::Facts& facts) const {
    std::vector<Strings> rows;
    rows.reserve(facts.rows.size());
    for (const auto& [label, text] : facts.rows) rows.push_back({label, text});
    return align_columns(inline_cells(std::move(rows)));
  }
  std::string operator()(const Document::Table& table) const {
    std::vector<Strings> rows{table.header};
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
    return fit_table(inline_cells(std::move(rows)), kTableWidth);
  }
  std::string operator()(const Document::Code& code) const {
    return "    " + replace_all(code_text(code), "\n", "\n    ") + "\n";
  }
};

std::string markdown_text(const std::string& raw) {
  const std::string text = inline_text(raw);
  const auto is_word = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  const size_t after_digits = text.find_first_not_of("0123456789");
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool starts_block = (at == 0 && contains("#+-=", {&c, 1})) ||
                              (at == after_digits && at > 0 && (c == '.' || c == ')') && !is_word(at + 1));
    if (c == '<' || c == '>' || c == '&') {
      out += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
    } else if (c == '@') {
      out += "@&#8203;";  // A zero-width space: GitHub would notify whoever is named.
    } else if (starts_block || contains("\\`*[]|~$", {&c, 1}) ||
               (c == '_' && !(is_word(at - 1) && is_word(at + 1)))) {
      out += {'\\', c};
    } else {
      out += c;
    }
  }
  return out;
}

struct MarkdownRenderer {
  static std::string row(const Strings& cells) {
    std::string out = "|";
    for (const std::string& cell : cells) out += " " + markdown_text(cell) + " |";
    return out + "\n";
  }

  std::string operator()(const Document::Heading& heading) const {
    return std::string(heading.level, '#') + " " + markdown_text(heading.text) + "\n";
  }
  std::string operator()(const Document::Paragraph& paragraph) const {
    return markdown_text(paragraph.text) + "\n";
  }
  std::string operator()(const Document::List& list) const {
    std::string out;
    for (const std::string& item : list.items) out += "- " + markdown_text(item) + "\n";
    return out;
  }
  std::string operator()(const Document::Facts& facts) const {
    std::string out;
    for (const auto& [label, text] : facts.rows)
      out += "- **" + markdown_text(label) + ":** " + markdown_text(text) + "\n";
    return out;
  }
  std::string operator()(const Document::Table& table) const {
    std::string out = row(table.header) + "|";
    for (size_t i = 0; i < table.header.size(); ++i) out += " --- |";
    out += "\n";
    for (const Strings& cells : table.rows) out += row(cells);
    return out;
  }
  std::string operator()(const Document::Code& code) const {
    const std::string text = code_text(code);
    size_t longest = 2;
    size_t run = 0;
    for (const char c : text) longest = std::max(longest, run = c == '`' ? run + 1 : 0);
    const std::string fence(longest + 1, '`');
    return fence + "\n" + text + "\n" + fence + "\n";
  }
};

}  // namespace

template <class Kind>
Kind& Document::last_or_new() {
  if (blocks_.empty() || !std::holds_alternative<Kind>(blocks_.back())) blocks_.emplace_back(Kind{});
  return std::get<Kind>(blocks_.back());
}

Document& Document::heading(std::string text, int level) {
  blocks_.emplace_back(Heading{std::move(text), level});
  return *this;
}

Document& Document::paragraph(std::string text) {
  blocks_.emplace_back(Paragraph{std::move(text)});
  return *this;
}

Document& Document::item(std::string text) {
  last_or_new<List>().items.push_back(std::move(text));
  return *this;
}

Document& Document::fact(std::string label, std::string text) {
  if (!text.empty()) last_or_new<Facts>().rows.emplace_back(std::move(label), std::move(text));
  return *this;
}

Document& Document::table(Strings header, std::vector<Strings> rows) {
  blocks_.emplace_back(Table{std::move(header), std::move(rows)});
  return *this;
}

Document& Document::code(std::string text) {
  blocks_.emplace_back(Code{std::move(text)});
  return *this;
}

Document& Document::append(const Document& other, int deeper) {
  for (const Block& block : other.blocks_) {
    if (auto* added = std::get_if<Heading>(&blocks_.emplace_back(block))) added->level += deeper;
  }
  return *this;
}

std::string Document::text() const {
  std::string out;
  const Block* previous = nullptr;
  for (const Block& block : blocks_) {
    // What a heading or a sentence introduces follows it with no gap.
    const bool is_prose = std::holds_alternative<Heading>(block) || std::holds_alternative<Paragraph>(block);
    const bool introduced = previous != nullptr && !std::holds_alternative<Heading>(block) &&
                            (std::holds_alternative<Heading>(*previous) ||
                             (std::holds_alternative<Paragraph>(*previous) && !is_prose));
    if (previous != nullptr && !introduced) out += "\n";
    out += std::visit(TextRenderer{}, block);
    previous = &block;
  }
  return out;
}

std::string Document::markdown() const {
  Strings parts;
  for (const Block& block : blocks_) parts.push_back(std::visit(MarkdownRenderer{}, block));
  return join(parts, "\n");
}

std::string short_commit(const std::string& commit) {
  const bool is_hash = commit.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash ? commit.substr(0, 10) : commit;
}

}  // namespace evalbisect
