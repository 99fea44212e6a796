//===- Svg.cpp - A picture, drawn shape by shape --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/Svg.h"

#include "Support/Characters.h"
#include "Support/Numbers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Unicode.h"

using namespace rlx;
using llvm::formatv;

static constexpr StringLiteral styles =
#include "Rlx/Report/Figure.css.inc"
    ;

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

/// Helvetica's advances from ' ' to '~', in thousandths of the size. Arial and
/// Liberation Sans have the same.
static constexpr uint16_t advances[] = {
    278, 278, 355, 556, 556,  889, 667, 191, 333, 333, 389, 584, 278, 333,
    278, 278, 556, 556, 556,  556, 556, 556, 556, 556, 556, 556, 278, 278,
    584, 584, 584, 556, 1015, 667, 667, 722, 722, 667, 611, 778, 722, 278,
    500, 667, 556, 833, 722,  778, 667, 778, 722, 667, 611, 722, 667, 944,
    667, 667, 611, 278, 278,  278, 469, 556, 333, 556, 556, 500, 556, 556,
    278, 556, 556, 222, 222,  500, 222, 833, 556, 556, 556, 556, 333, 500,
    278, 556, 500, 722, 500,  500, 500, 334, 260, 334, 584};

static double getAdvance(const Font &font, StringRef character) {
  constexpr double monoAdvance = 0.6, boldFactor = 1.06;
  bool isAscii = character.size() == 1;
  if (!isAscii && llvm::sys::unicode::columnWidthUTF8(character) == 2)
    return font.size;
  if (!isAscii || font.face == Font::Face::Mono)
    return font.size * monoAdvance;
  return font.size * advances[std::max(character.front() - ' ', 0)] / 1000 *
         (font.face == Font::Face::Bold ? boldFactor : 1);
}

double Font::measure(StringRef text) const {
  double width = 0;
  forEachCharacter(text, [&](StringRef character) {
    width += getAdvance(*this, character);
  });
  return width;
}

std::string Font::fit(StringRef text, double width) const {
  if (measure(text) <= width)
    return text.str();
  std::string start;
  double used = measure("…");
  forEachCharacter(text, [&](StringRef character) {
    used += getAdvance(*this, character);
    if (used <= width)
      start += character;
  });
  return measure("…") <= width ? start + "…" : "";
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static std::string pixels(double length) {
  return StringRef(withDecimals(length, 2)).rtrim('0').rtrim('.').str();
}

static std::string listSpots(ArrayRef<Spot> spots) {
  auto print = [](Spot spot) { return pixels(spot.x) + "," + pixels(spot.y); };
  return llvm::join(llvm::map_range(spots, print), " ");
}

// The classes of Figure.css, in the order of the enums.
static constexpr StringRef inkNames[] = {"ink",   "muted", "rule", "blue",
                                         "green", "amber", "red",  "purple"};
static constexpr StringRef finishNames[] = {"solid", "wash", "line",
                                            "line dashed", "band"};
static constexpr StringRef faceNames[] = {"regular", "bold", "mono"};

static std::string getClasses(Paint paint) {
  return formatv("{0} {1}", inkNames[llvm::to_underlying(paint.ink)],
                 finishNames[llvm::to_underlying(paint.finish)]);
}

Svg::Svg(double width, double height, StringRef description) {
  markup = formatv(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="rlx" width="{0}" )"
      R"(height="{1}" viewBox="0 0 {0} {1}" role="img" aria-label="{2}">)"
      "\n<style>\n{3}</style>\n"
      R"(<rect class="paper" width="{0}" height="{1}"/>)"
      "\n",
      pixels(width), pixels(height), escapeXml(description), styles);
}

void Svg::describe(StringRef title, StringRef description) {
  markup += formatv("<title>{}</title>\n<desc>{}</desc>\n", escapeXml(title),
                    escapeXml(description));
}

static std::string spellRect(StringRef classes, Box box, double radius) {
  return formatv(R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}"{}/>)"
                 "\n",
                 classes, pixels(box.x), pixels(box.y), pixels(box.width),
                 pixels(box.height),
                 radius == 0 ? "" : " rx=\"" + pixels(radius) + "\"");
}

void Svg::rect(Box box, Paint paint, double radius) {
  markup += spellRect(getClasses(paint), box, radius);
}

void Svg::blank(Box box) { markup += spellRect("paper", box, 0); }

void Svg::circle(Spot centre, double radius, Paint paint) {
  markup += formatv(R"(<circle class="{}" cx="{}" cy="{}" r="{}"/>)"
                    "\n",
                    getClasses(paint), pixels(centre.x), pixels(centre.y),
                    pixels(radius));
}

void Svg::polygon(ArrayRef<Spot> corners, Paint paint) {
  markup += formatv("<polygon class=\"{}\" points=\"{}\"/>\n",
                    getClasses(paint), listSpots(corners));
}

void Svg::line(ArrayRef<Spot> spots, Paint paint) {
  markup += formatv("<polyline class=\"{}\" points=\"{}\"/>\n",
                    getClasses(paint), listSpots(spots));
}

void Svg::text(Spot at, StringRef text, Font font, Align align) {
  if (text.empty())
    return;
  double width = font.measure(text);
  double left = at.x - width * llvm::to_underlying(align) / 2;
  double baseline = at.y + 0.35 * font.size;
  markup += formatv(
      R"(<text class="{} {}" x="{}" y="{}" font-size="{}" textLength="{}" )"
      R"(lengthAdjust="spacingAndGlyphs">{}</text>)"
      "\n",
      getClasses(solid(font.ink)), faceNames[llvm::to_underlying(font.face)],
      pixels(left), pixels(baseline), pixels(font.size), pixels(width),
      escapeXml(text));
}

void Svg::group(StringRef tooltip, llvm::function_ref<void()> draw) {
  markup += "<g><title>" + escapeXml(tooltip) + "</title>\n";
  draw();
  markup += "</g>\n";
}

void Svg::item(StringRef scope, StringRef kind, StringRef id, StringRef tooltip,
               llvm::function_ref<void()> draw) {
  markup +=
      formatv(R"(<g id="{0}.{1}.{2}" data-{1}-id="{2}"><title>{3}</title>)"
              "\n",
              escapeXml(scope), kind, escapeXml(id), escapeXml(tooltip));
  draw();
  markup += "</g>\n";
}

void Svg::write(llvm::raw_ostream &os) const { os << markup << "</svg>\n"; }
