//===- Reading.cpp - What the readers of quantizers share -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Reading.h"

using namespace rlx;

size_t Reading::choose(const Field &field, ArrayRef<StringRef> names) {
  size_t index = field.isText()
                     ? llvm::find(names, field.text()) - names.begin()
                     : names.size();
  if (index == names.size())
    reject(field);
  return index % names.size();
}

void Reading::doubt(const Field &value, const Twine &detail) {
  StringRef path = value.getPath();
  std::string name = path.substr(path.rfind('.') + 1).str();
  if (value.isText())
    name += "=" + abbreviate(value.text());
  config.findings.ask(
      {QuestionKind::Quantization, name, detail.str(), "quantization"});
}

void Reading::addTarget(StringRef entry, const Field &place,
                        std::optional<Scheme> scheme) {
  targets.add(entry, place, schemes.size());
  schemes.push_back(std::move(scheme));
}

Element Reading::readInteger(const Field &bits) {
  bits.positiveNumber();
  std::optional<Element> integer = parseElement("int" + bits.spelling());
  if (!integer)
    reject(bits);
  return integer.value_or(Element::Int8);
}

NumberFormat rlx::spelled(StringRef format) {
  return llvm::cantFail(NumberFormat::parse(format));
}

NumberFormat rlx::withScale(NumberFormat format, Element scale) {
  if (format.getScaleElement() != scale)
    format.scale = scale;
  return format;
}

NumberFormat rlx::readGrouped(Element element, const Field &size) {
  int64_t group = size ? size.integer(-1, limits::dimension) : -1;
  return group < 1 ? NumberFormat{element, Scaling::Channel}
                   : NumberFormat{element, Scaling::Group, 1, group};
}

NumberFormat rlx::readBlock(Element element, const Field &block) {
  std::vector<Field> sizes = block.items();
  if (sizes.size() == 2)
    return {element, Scaling::Block, sizes[0].integer(1, limits::dimension),
            sizes[1].integer(1, limits::dimension)};
  block.expected("two sizes, such as [128, 128]");
  return {element, Scaling::Tensor};
}

NumberFormat rlx::asActivation(NumberFormat format) {
  if (format.scaling == Scaling::Block)
    return {format.element, Scaling::Group, 1, format.tileColumns};
  if (format.scaling == Scaling::Channel)
    format.scaling = Scaling::Token;
  format.zeroPoint = ZeroPoint::None;
  return format;
}
