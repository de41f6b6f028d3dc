#include "report/formats/html.h"

#include <fmt/format.h>

#include "base/secrets.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

std::string html_element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, html_text(text));
}

std::string html_cell(const std::string& text) {
  const auto says = [&](std::string_view word) { return text.starts_with(word) || text.ends_with(word); };
  const char* tone = says("FAIL")                                                       ? "fail"
                     : says("NO VERDICT") || says("NOT RUN") || contains(text, "DRIFT") ? "warn"
                     : text.starts_with("QUARANTINED")                                  ? "held"
                     : says("PASS")                                                     ? "pass"
                                                                                        : nullptr;
  return tone == nullptr ? html_element("td", text)
                         : fmt::format(R"(<td><span class="badge {}">{}</span></td>)", tone, html_text(text));
}

struct HtmlRenderer {
  std::string operator()(const Document::Heading& heading) const {
    return html_element(fmt::format("h{}", heading.level), heading.text);
  }
  std::string operator()(const Document::Paragraph& paragraph) const {
    return html_element("p", paragraph.text);
  }
  std::string operator()(const Document::List& list) const {
    std::string out = "<ul>";
    for (const std::string& item : list.items) out += html_element("li", item);
    return out + "</ul>";
  }
  std::string operator()(const Document::Facts& facts) const {
    std::string out = "<dl>";
    for (const auto& [label, text] : facts.rows) out += html_element("dt", label) + html_element("dd", text);
    return out + "</dl>";
  }
  std::string operator()(const Document::Table& table) const {
    std::string out = R"(<div class="scroll"><table><thead><tr>)";
    for (const std::string& title : table.header) out += html_element("th", title);
    out += "</tr></thead><tbody>\n";
    for (const Strings& row : table.rows) {
      out += "<tr>";
      for (const std::string& cell : row) out += html_cell(cell);
      out += "</tr>\n";
    }
    return out + "</tbody></table></div>";
  }
  std::string operator()(const Document::Code& code) const { return html_element("pre", code.text); }
};

}  // namespace

std::string html_text(std::string_view text) {
  std::string out;
  for (const char c : redact(printable(text))) {
    switch (c) {
      case '<':
        out += "&lt;";
        break;
      case '>':
        out += "&gt;";
        break;
      case '&':
        out += "&amp;";
        break;
      case '"':
        out += "&quot;";
        break;
      case '\'':
        out += "&#39;";
        break;
      default:
        out += c;
    }
  }
  return out;
}

std::string html_fragment(const Document& document) { return html_fragment(document.blocks()); }

std::string html_fragment(std::span<const Document::Block> blocks) {
  std::string out;
  for (const Document::Block& block : blocks) out += std::visit(HtmlRenderer{}, block) + "\n";
  return out;
}

std::string html_figure(const std::string& title, const std::string& key, const std::string& body) {
  return fmt::format("<figure><figcaption><b>{}</b> {}</figcaption>{}</figure>\n", html_text(title),
                     html_text(key), body);
}

const char* tone_of(int exit_code) {
  return exit_code == kExitPass ? "pass" : exit_code == kExitFault ? "fail" : "warn";
}

const char* tone_of(const Run& run) { return run.quarantined() ? "held" : tone_of(run.exit_code()); }

}  // namespace evalbisect
