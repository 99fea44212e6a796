//===- Svg.h - A picture, drawn shape by shape ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_SVG_H
#define RLX_REPORT_SVG_H

#include "Rlx/Support/LLVM.h"

#include <string>

namespace rlx {

/// In pixels from the top left corner.
struct Spot {
  double x, y;
};

struct Box {
  double x, y, width, height;

  static Box around(Spot centre, double width, double height) {
    return {centre.x - width / 2, centre.y - height / 2, width, height};
  }
  double right() const { return x + width; }
  double bottom() const { return y + height; }
  bool overlaps(const Box &other) const {
    return x < other.right() && other.x < right() && y < other.bottom() &&
           other.y < bottom();
  }
  bool contains(const Box &other) const {
    return x <= other.x && other.right() <= right() && y <= other.y &&
           other.bottom() <= bottom();
  }
};

/// Each has a light and a dark value. All but `Rule` are legible as text.
enum class Ink : uint8_t {
  Text,
  Muted,
  Rule,
  Blue,
  Green,
  Amber,
  Red,
  Purple,
};

struct Paint {
  /// A wash is an outline with a fill so pale that text can lie on it.
  enum class Finish : uint8_t { Solid, Wash, Line, Dashed, Band };
  Ink ink;
  Finish finish;
};

inline Paint solid(Ink ink) { return {ink, Paint::Finish::Solid}; }
inline Paint wash(Ink ink) { return {ink, Paint::Finish::Wash}; }
inline Paint stroke(Ink ink) { return {ink, Paint::Finish::Line}; }

inline Paint dashed(Ink ink) { return {ink, Paint::Finish::Dashed}; }
/// Barely darker than the paper.
inline Paint band() { return {Ink::Muted, Paint::Finish::Band}; }

struct Font {
  enum class Face : uint8_t { Regular, Bold, Mono };
  double size = 13;
  Face face = Face::Regular;
  Ink ink = Ink::Text;

  /// An estimate, to which `Svg::text` holds the text in any typeface.
  double measure(StringRef text) const;
  double getLineHeight() const { return size * 1.3; }
  /// `text`, cut short with an ellipsis if it is wider than `width`.
  std::string fit(StringRef text, double width) const;
};

/// Later shapes cover earlier ones. No string that it takes is markup.
class Svg {
public:
  enum class Align : uint8_t { Left, Centre, Right };

  /// `description` stands for the picture in a screen reader.
  Svg(double width, double height, StringRef description);

  /// For a picture that is a file of its own.
  void describe(StringRef title, StringRef description);

  void rect(Box box, Paint paint, double radius = 0);
  /// Covers what is there with paper.
  void blank(Box box);
  void circle(Spot centre, double radius, Paint paint);
  void polygon(ArrayRef<Spot> corners, Paint paint);
  void line(ArrayRef<Spot> spots, Paint paint);
  void line(ArrayRef<Spot> spots, Ink ink) { line(spots, stroke(ink)); }
  /// One line, whose middle is at the height of `at`.
  void text(Spot at, StringRef text, Font font = {}, Align align = Align::Left);
  /// Gives a tooltip to all that `draw` adds.
  void group(StringRef tooltip, llvm::function_ref<void()> draw);

  /// A group with `data-KIND-id="ID"`, and an id that `scope` makes unique in a
  /// page.
  void item(StringRef scope, StringRef kind, StringRef id, StringRef tooltip,
            llvm::function_ref<void()> draw);

  /// An element that is also a whole file: it brings its own styles.
  void write(llvm::raw_ostream &os) const;

private:
  std::string markup;
};

} // namespace rlx

#endif // RLX_REPORT_SVG_H
