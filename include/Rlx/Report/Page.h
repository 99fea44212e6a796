//===- Page.h - A report, before it has a markup --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_PAGE_H
#define RLX_REPORT_PAGE_H

#include "Rlx/Report/Svg.h"

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace rlx {

/// A run of text. It is never markup: writers escape all of it.
struct TextSpan {
  /// The last three are verdicts, which HTML tints and Markdown leaves plain.
  enum class Style : uint8_t { Plain, Code, Strong, Good, Caution, Bad };
  Style style;
  std::string text;
};

/// Converts from strings, and joins with `+`.
struct Text {
  Text() = default;
  Text(std::string plain) : spans{{TextSpan::Style::Plain, std::move(plain)}} {}
  Text(const char *plain) : Text(std::string(plain)) {}
  Text(StringRef plain) : Text(plain.str()) {}
  Text(TextSpan span) : spans{std::move(span)} {}

  Text &operator+=(const Text &more) {
    spans.insert(spans.end(), more.spans.begin(), more.spans.end());
    return *this;
  }
  friend Text operator+(Text text, const Text &more) { return text += more; }

  /// Without styles.
  std::string str() const {
    std::string plain;
    for (const TextSpan &span : spans)
      plain += span.text;
    return plain;
  }

  std::vector<TextSpan> spans;
};

inline Text code(StringRef text) {
  return TextSpan{TextSpan::Style::Code, text.str()};
}
inline Text strong(StringRef text) {
  return TextSpan{TextSpan::Style::Strong, text.str()};
}

/// Each of `names` as code, with commas between.
template <typename Range>
Text codeList(const Range &names) {
  Text text;
  for (StringRef name : names)
    text += (text.spans.empty() ? "" : ", ") + code(name);
  return text;
}

struct Heading {
  unsigned level;
  Text text;
};

struct Paragraph {
  Text text;
};

struct List {
  std::vector<Text> items;
};

struct Table {
  struct Column {
    Column(const char *title, bool isNumeric = false)
        : title(title), isNumeric(isNumeric) {}
    /// For a title that nothing else keeps alive.
    Column(std::string own, bool isNumeric)
        : isNumeric(isNumeric),
          storage(std::make_shared<std::string>(std::move(own))) {
      title = *storage;
    }
    StringRef title;
    bool isNumeric;

  private:
    std::shared_ptr<std::string> storage;
  };
  std::vector<Column> columns;
  std::vector<std::vector<Text>> rows;
};

/// A column whose cells are aligned right.
inline Table::Column numeric(const char *title) { return {title, true}; }

/// A section of pictures, which Markdown leaves out, title and all.
struct Figure {
  struct View {
    std::string name;
    /// Called only by a writer that shows it, so what it refers to must outlive
    /// the page.
    std::function<Svg()> draw;
  };
  std::string title;
  Text caption;
  /// The reader sees one at a time.
  std::vector<View> views;
};

using Page = std::vector<std::variant<Heading, Paragraph, List, Table, Figure>>;

/// A heading, and the table or a word that it is empty.
inline void addTable(Page &page, unsigned level, Text title, Table table) {
  page.emplace_back(Heading{level, std::move(title)});
  if (table.rows.empty())
    page.emplace_back(Paragraph{"None."});
  else
    page.emplace_back(std::move(table));
}

/// GitHub-flavoured Markdown.
void writeMarkdown(const Page &page, llvm::raw_ostream &os);
/// One file that loads nothing else.
void writeHtml(const Page &page, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_REPORT_PAGE_H
