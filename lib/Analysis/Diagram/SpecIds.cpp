//===- SpecIds.cpp - The ids of the parts of our own specs ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SpecIds.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace rlx;

/// Ids in a spec are a stored format and labels are not. A label that has been
/// reworded therefore gets its id from the words that it had in release 0.1.
static StringRef getWordsOfId(StringRef label) {
  return llvm::StringSwitch<StringRef>(label)
      .Case("Count tokens", "Count rows")
      .Case("Find the group scores", "Find the groups' merits")
      .Case("Find the routing scores", "Find the merits")
      .Case("Find the softmax sum", "Find the total")
      .Case("Find the sum of squares", "Find the squares")
      .Case("Initialise", "Clear")
      .Case("Invert softmax sums", "Invert the totals")
      .Case("Place the tokens", "Place own rows")
      .Case("Reduce partial sums", "Add the sums")
      .Case("S = Q K^T", "Score Q by K")
      .Case("Share partial sums", "Share the sums")
      .Case("Stage O", "Lay out O")
      .Case("Stage accumulators", "Lay out sums")
      .Case("Store the maximum", "Store it")
      .Case("accumulators", "sums")
      .Case("chosen experts", "choices")
      .Case("group scores", "groups' merits")
      .Case("operand tiles", "tiles")
      .Case("output tile", "strips")
      .Case("routing scores", "merits")
      .Case("row scales", "factors")
      .Case("softmax max and sum", "tops and totals")
      .Case("softmax sum", "total")
      .Case("sum of squares", "squares")
      .Default(label);
}

std::string rlx::getIdStem(StringRef label) {
  std::string stem;
  for (char c : getWordsOfId(label))
    if (llvm::isAlnum(c) || (!stem.empty() && stem.back() != '-'))
      stem += llvm::isAlnum(c) ? llvm::toLower(c) : '-';
  return stem;
}
