//===- Characters.cpp - Any bytes, made fit to show -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Characters.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

using namespace rlx;

std::string rlx::toUtf8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

std::string rlx::getControlPicture(char control) {
  return std::string("\xE2\x90") + static_cast<char>(0x80 + control);
}

void rlx::forEachCharacter(StringRef text,
                           llvm::function_ref<void(StringRef)> visit) {
  std::string valid = toUtf8(text);
  for (StringRef rest = valid; !rest.empty();) {
    auto lead = static_cast<unsigned char>(rest.front());
    StringRef character = rest.take_front(llvm::getNumBytesForUTF8(lead));
    rest = rest.drop_front(character.size());
    if (lead < ' ' && lead != '\n' && lead != '\t')
      visit(getControlPicture(character.front()));
    else if ((character >= "\x7F" && character <= "\xC2\x9F") ||
             character == "\uFFFE" || character == "\uFFFF")
      visit("\uFFFD");
    else
      visit(character);
  }
}

std::string rlx::escapeXml(StringRef text) {
  std::string escaped;
  forEachCharacter(text, [&](StringRef character) {
    if (StringRef("&<>\"'\n\t").contains(character.front()))
      escaped += "&#" + std::to_string(character.front()) + ";";
    else
      escaped += character;
  });
  return escaped;
}
