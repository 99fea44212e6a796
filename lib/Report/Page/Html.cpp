//===- Html.cpp - Pages as self-contained HTML ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/Page.h"

#include "Support/Characters.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SHA256.h"

using namespace rlx;
using llvm::formatv;

static constexpr StringLiteral styles =
#include "Rlx/Report/Page.css.inc"
    ;
static constexpr StringLiteral script =
#include "Rlx/Report/Page.js.inc"
    ;

static std::string render(const TextSpan &span) {
  std::string text = escapeXml(span.text);
  switch (span.style) {
  case TextSpan::Style::Plain:
    return text;
  case TextSpan::Style::Code:
    return "<code>" + text + "</code>";
  case TextSpan::Style::Strong:
    return "<strong>" + text + "</strong>";
  case TextSpan::Style::Good:
    return "<mark class=\"good\">" + text + "</mark>";
  case TextSpan::Style::Caution:
    return "<mark class=\"caution\">" + text + "</mark>";
  case TextSpan::Style::Bad:
    return "<mark class=\"bad\">" + text + "</mark>";
  }
  llvm_unreachable("unknown style");
}

static std::string render(const Text &text) {
  std::string html;
  for (const TextSpan &span : text.spans)
    html += render(span);
  return html;
}

namespace {
/// Writes blocks, and notes the sections among them.
class BlockWriter {
public:
  explicit BlockWriter(llvm::raw_ostream &os) : os(os) {}

  void write(ArrayRef<Page::value_type> blocks) {
    for (const auto &block : blocks)
      std::visit([&](const auto &content) { write(content); }, block);
  }

  std::vector<std::string> sectionLinks;

private:
  void write(const Heading &heading);
  void write(const Paragraph &paragraph);
  void write(const List &list);
  void write(const Table &table);
  void write(const Figure &figure);
  std::string makeAnchor(StringRef title);

  llvm::raw_ostream &os;
  llvm::StringSet<> anchors;
  /// Of the last heading, which names the tables and switches under it.
  std::string anchor;
};
} // namespace

std::string BlockWriter::makeAnchor(StringRef title) {
  std::string stem = "s";
  for (char c : "-" + title.lower())
    if (llvm::isAlnum(c) || stem.back() != '-')
      stem += llvm::isAlnum(c) ? c : '-';
  std::string unique = stem;
  for (unsigned copy = 2; !anchors.insert(unique).second; ++copy)
    unique = stem + "-" + std::to_string(copy);
  return unique;
}

void BlockWriter::write(const Heading &heading) {
  // What follows a colon is a result, which would make links go stale.
  std::string topic = StringRef(heading.text.str()).split(": ").first.str();
  anchor = makeAnchor(topic);
  os << formatv("<h{0} id=\"{1}\">{2}</h{0}>\n", heading.level, anchor,
                render(heading.text));
  if (heading.level == 2)
    sectionLinks.push_back(
        formatv("<a href=\"#{}\">{}</a>", anchor, escapeXml(topic)));
}

void BlockWriter::write(const Paragraph &paragraph) {
  os << "<p>" << render(paragraph.text) << "</p>\n";
}

void BlockWriter::write(const List &list) {
  os << "<ul>\n";
  for (const Text &item : list.items)
    os << "<li>" << render(item) << "</li>\n";
  os << "</ul>\n";
}

void BlockWriter::write(const Table &table) {
  // More columns than this cannot fit a laptop, so they scroll and wrap less.
  constexpr size_t mostFittingColumns = 12;
  bool isWide = table.columns.size() > mostFittingColumns;
  size_t longestUnbroken = isWide ? 40 : 20;

  os << formatv("<div class=\"table{}\" role=\"group\" aria-labelledby=\"{}\">"
                "<table>\n<thead><tr>",
                isWide ? " wide" : "", anchor);
  for (const Table::Column &column : table.columns)
    os << "<th scope=\"col\"" << (column.isNumeric ? " class=\"number\">" : ">")
       << escapeXml(column.title) << "</th>";
  os << "</tr></thead>\n<tbody>\n";
  for (const std::vector<Text> &row : table.rows) {
    os << "<tr>";
    for (auto [column, cell] : llvm::zip_equal(table.columns, row)) {
      if (column.isNumeric)
        os << "<td class=\"number\">";
      else if (cell.str().size() > longestUnbroken)
        os << "<td class=\"prose\">";
      else
        os << "<td>";
      os << render(cell) << "</td>";
    }
    os << "</tr>\n";
  }
  os << "</tbody></table></div>\n";
}

void BlockWriter::write(const Figure &figure) {
  write(Heading{2, figure.title});
  os << "<figure>\n";
  // Radio buttons, since they switch without a script and by keyboard.
  for (auto [index, view] : llvm::enumerate(figure.views)) {
    if (figure.views.size() > 1)
      os << formatv(
          "<label><input type=\"radio\" name=\"{0}\" value=\"{1}\"{2}>"
          "{1}</label>\n",
          anchor, escapeXml(view.name), index == 0 ? " checked" : "");
    os << "<div class=\"view\">\n";
    view.draw().write(os);
    os << "</div>\n";
  }
  os << "<figcaption>" << render(figure.caption)
     << "</figcaption>\n</figure>\n";
}

static void writeHead(const Page &page, llvm::raw_ostream &os) {
  const Heading *title =
      page.empty() ? nullptr : std::get_if<Heading>(&page.front());
  os << formatv(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>
{}</style>
</head>
)",
                llvm::encodeBase64(
                    llvm::SHA256::hash(llvm::arrayRefFromStringRef(script))),
                escapeXml(title ? title->text.str() : "RLX"), styles);
}

static bool startsSection(const Page::value_type &block) {
  const auto *heading = std::get_if<Heading>(&block);
  return heading ? heading->level > 1 : std::holds_alternative<Figure>(block);
}

void rlx::writeHtml(const Page &page, llvm::raw_ostream &os) {
  constexpr size_t fewestSectionsListed = 4;
  std::string body;
  llvm::raw_string_ostream bodyStream(body);
  BlockWriter writer(bodyStream);
  ArrayRef verdict = ArrayRef(page).take_until(startsSection);

  writeHead(page, os);
  writer.write(verdict);
  os << "<body>\n<header>\n" << std::exchange(body, "") << "</header>\n";
  writer.write(ArrayRef(page).drop_front(verdict.size()));
  if (writer.sectionLinks.size() >= fewestSectionsListed)
    os << "<nav aria-label=\"Contents\">\n"
       << llvm::join(writer.sectionLinks, "\n") << "\n</nav>\n";
  os << "<main>\n"
     << body << "</main>\n<script>" << script
     << "</script>\n</body>\n</html>\n";
}
