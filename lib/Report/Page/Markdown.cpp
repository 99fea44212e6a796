//===- Markdown.cpp - Pages as GitHub-flavoured Markdown ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/Page.h"

#include "Support/Characters.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Unicode.h"

using namespace rlx;

static bool isControl(char c) {
  return static_cast<unsigned char>(c) < ' ' || c == '\x7f';
}

/// Escapes only where it must, since reports are also read as plain text.
static bool needsEscape(StringRef before, char c, StringRef after) {
  switch (c) {
  case '_':
    return before.empty() || after.empty() || !llvm::isAlnum(before.back()) ||
           !llvm::isAlnum(after.front());
  case ':': // These two would start an automatic link.
    return after.starts_with("//");
  case '.':
    return before.ends_with_insensitive("www");
  default:
    return StringRef("\\`*[]<>|&~#$").contains(c);
  }
}

static std::string escape(StringRef text) {
  std::string escaped;
  for (auto [index, c] : llvm::enumerate(text)) {
    if (isControl(c)) {
      escaped += "&#" + std::to_string(static_cast<int>(c)) + ";";
      continue;
    }
    if (needsEscape(text.take_front(index), c, text.drop_front(index + 1)))
      escaped += '\\';
    escaped += c;
  }
  return escaped;
}

/// Nothing can be escaped within a code span, so the rest goes as plain text.
static bool fitsCodeSpan(StringRef text) {
  return !text.empty() && text.trim() == text &&
         text.find_first_of("`|\\") == StringRef::npos &&
         llvm::none_of(text, isControl);
}

static std::string render(const Text &text) {
  std::string result;
  for (const TextSpan &span : text.spans) {
    if (span.style == TextSpan::Style::Code && fitsCodeSpan(span.text))
      result += "`" + span.text + "`";
    else if (span.style == TextSpan::Style::Strong)
      result += "**" + escape(span.text) + "**";
    else
      result += escape(span.text);
  }
  return toUtf8(result);
}

/// As `render`, for text at the start of a line, where it could open a block.
static std::string renderLine(const Text &text) {
  std::string line = StringRef(render(text)).ltrim().str();
  size_t first = line.find_first_not_of("0123456789");
  StringRef rest = StringRef(line).substr(first);
  if (first == 0 ? rest.find_first_of("-+=") == 0
                 : rest.starts_with(". ") || rest.starts_with(") ") ||
                       rest == "." || rest == ")")
    line.insert(first, "\\");
  return line;
}

static void write(const Heading &heading, llvm::raw_ostream &os) {
  os << std::string(heading.level, '#') << ' ' << render(heading.text) << '\n';
}

static void write(const Paragraph &paragraph, llvm::raw_ostream &os) {
  os << renderLine(paragraph.text) << '\n';
}

static void write(const List &list, llvm::raw_ostream &os) {
  for (const Text &item : list.items)
    os << "- " << renderLine(item) << '\n';
}

static size_t displayWidth(StringRef text) {
  int width = llvm::sys::unicode::columnWidthUTF8(text);
  return width < 0 ? text.size() : width;
}

static void write(const Table &table, llvm::raw_ostream &os) {
  std::vector<std::vector<std::string>> lines(2);
  for (const Table::Column &column : table.columns) {
    lines[0].push_back(escape(column.title));
    lines[1].emplace_back(column.isNumeric ? "--:" : "---");
  }
  for (const std::vector<Text> &row : table.rows)
    llvm::append_range(lines.emplace_back(), llvm::map_range(row, render));

  // Columns are lined up if the table then still fits a terminal.
  constexpr size_t terminalWidth = 120;
  std::vector<size_t> widths(table.columns.size());
  for (const std::vector<std::string> &line : lines)
    for (auto [width, cell] : llvm::zip_equal(widths, line))
      width = std::max(width, displayWidth(cell));
  if (llvm::sum_of(widths) + 3 * widths.size() >= terminalWidth)
    llvm::fill(widths, 0);

  for (auto [index, line] : llvm::enumerate(lines)) {
    for (auto [column, width, cell] :
         llvm::zip_equal(table.columns, widths, line)) {
      std::string padding(width - std::min(width, displayWidth(cell)),
                          index == 1 ? '-' : ' ');
      os << "| " << (column.isNumeric ? padding + cell : cell + padding) << ' ';
    }
    os << "|\n";
  }
}

static void write(const Figure &, llvm::raw_ostream &) {
  llvm_unreachable("figures are left out");
}

void rlx::writeMarkdown(const Page &page, llvm::raw_ostream &os) {
  auto isText = [](const auto &block) {
    return !std::holds_alternative<Figure>(block);
  };
  llvm::interleave(
      llvm::make_filter_range(page, isText), os,
      [&](const auto &block) {
        std::visit([&](const auto &content) { write(content, os); }, block);
      },
      "\n");
}
