//===- Signatures.cpp - Interned trees of labels --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Signatures.h"

#include "FastHash.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;
using llvm::SaturatingAdd;

namespace {
/// What a hint asks of a tree. An op that is cut off is not part of it.
enum Feature : uint8_t {
  // Of any op in the tree.
  HasExperts = 1,
  HasAttention = 2,
  HasMatmul = 4,
  HasActivatedLinear = 8,
  // Of the root.
  IsLinear = 16,
  IsActivatedLinear = 32,
  IsResidualLinear = 64,
};
} // namespace

static std::string quoteIfNeeded(StringRef label) {
  if (!label.empty() && !label.starts_with("$") &&
      label.find_first_of("(),\" ") == StringRef::npos)
    return label.str();
  std::string quoted = "\"";
  for (char c : label) {
    if (c == '"' || c == '\\')
      quoted += '\\';
    quoted += c;
  }
  return quoted + "\"";
}

Signatures::Signatures(ArrayRef<Label> labels) : labels(labels), table(256) {
  for (const Label &label : labels) {
    texts.push_back(quoteIfNeeded(label.text));
    entries.push_back({.label = static_cast<LabelId>(entries.size()),
                       .length = texts.back().size()});
  }
}

uint8_t Signatures::findFeatures(LabelId label,
                                 ArrayRef<SignatureId> operands) const {
  unsigned direct = 0;
  bool hasBias = false;
  for (SignatureId operand : operands)
    direct |= entries[operand].features;
  // A third operand of a sum is where it is written.
  for (SignatureId operand : operands.take_front(2)) {
    Role role = labels[entries[operand].label].role;
    hasBias |= role == Role::Weight || role == Role::Constant;
  }
  unsigned features = direct & (IsLinear - 1);
  Role role = labels[label].role;
  if (role == Role::Experts)
    features |= HasExperts;
  if (role == Role::Attention)
    features |= HasAttention;
  if (role == Role::Matmul)
    features |= HasMatmul | IsLinear;
  if (role == Role::Activation && (direct & IsLinear))
    features |= HasActivatedLinear | IsActivatedLinear;
  // What is added may be a bias even so, if it came as an argument.
  if (role == Role::Add && (direct & IsLinear))
    features |= IsLinear;
  if (role == Role::Add && !hasBias &&
      (direct & (IsLinear | IsActivatedLinear)))
    features |= IsResidualLinear;
  return features;
}

Hint Signatures::getHint(SignatureId id) const {
  static constexpr std::pair<Feature, Hint> rules[] = {
      {HasExperts, Hint::Experts},
      {HasAttention, Hint::Attention},
      {IsResidualLinear, Hint::ResidualLinear},
      {HasActivatedLinear, Hint::LinearWithActivation},
      {HasMatmul, Hint::Matmul}};
  for (auto [feature, hint] : rules)
    if (entries[id].features & feature)
      return hint;
  return Hint::Other;
}

SignatureId &Signatures::findSlot(LabelId label, ArrayRef<SignatureId> wanted) {
  uint64_t hash = mix(label);
  for (SignatureId child : wanted)
    hash = mix(hash, child);
  for (;; ++hash) {
    SignatureId &slot = table[hash & (table.size() - 1)];
    if (slot == 0 || (entries[slot].label == label &&
                      std::ranges::equal(getChildren(slot), wanted)))
      return slot;
  }
}

SignatureId Signatures::intern(LabelId label, ArrayRef<SignatureId> operands) {
  if (operands.empty())
    return label;
  SignatureId &slot = findSlot(label, operands);
  if (slot != 0)
    return slot;

  Entry entry{label,
              static_cast<uint32_t>(children.size()),
              static_cast<uint32_t>(operands.size()),
              findFeatures(label, operands),
              1,
              texts[label].size() + operands.size() + 1};
  for (SignatureId operand : operands) {
    entry.ops = SaturatingAdd(entry.ops, entries[operand].ops);
    entry.length = SaturatingAdd(entry.length, entries[operand].length);
  }
  SignatureId id = slot = entries.size();
  entries.push_back(entry);
  llvm::append_range(children, operands);

  if (2 * (entries.size() - labels.size()) > table.size()) {
    table.assign(2 * table.size(), 0);
    for (SignatureId old = labels.size(); old < entries.size(); ++old)
      findSlot(entries[old].label, getChildren(old)) = old;
  }
  return id;
}

bool Signatures::isBefore(SignatureId lhs, SignatureId rhs) const {
  // The character that follows each tree in its parent.
  char lhsEnd = 0;
  char rhsEnd = 0;
  while (lhs != rhs) {
    ArrayRef<SignatureId> left = getChildren(lhs);
    ArrayRef<SignatureId> right = getChildren(rhs);
    if (entries[lhs].label != entries[rhs].label || left.empty() ||
        right.empty()) {
      llvm::SmallString<64> a(texts[entries[lhs].label]);
      llvm::SmallString<64> b(texts[entries[rhs].label]);
      a += left.empty() ? lhsEnd : '(';
      b += right.empty() ? rhsEnd : '(';
      return a.str() < b.str();
    }
    while (left.size() > 1 && right.size() > 1 && left[0] == right[0]) {
      left = left.drop_front();
      right = right.drop_front();
    }
    lhs = left[0];
    rhs = right[0];
    lhsEnd = left.size() > 1 ? ',' : ')';
    rhsEnd = right.size() > 1 ? ',' : ')';
  }
  return lhsEnd < rhsEnd;
}

void TreePrinter::countUses(SignatureId id, Names &uses) const {
  if (!signatures.getChildren(id).empty() && uses[id]++ == 0)
    for (SignatureId child : signatures.getChildren(id))
      countUses(child, uses);
}

void TreePrinter::write(SignatureId id, StringRef sigil, const Names &names,
                        std::string &text) const {
  if (unsigned name = names.lookup(id)) {
    text += sigil;
    text += std::to_string(name);
    return;
  }
  text += signatures.texts[signatures.entries[id].label];
  char separator = '(';
  for (SignatureId child : signatures.getChildren(id)) {
    text += std::exchange(separator, ',');
    write(child, sigil, names, text);
  }
  if (!signatures.getChildren(id).empty())
    text += ')';
}

void TreePrinter::define(SignatureId id, StringRef sigil, Names &names,
                         std::string &text) const {
  unsigned name = names.size() + 1;
  text += (sigil + Twine(name) + "=").str();
  write(id, sigil, names, text);
  text += "; ";
  names[id] = name;
}

std::string TreePrinter::printAlone(SignatureId id) const {
  Names uses;
  countUses(id, uses);
  SmallVector<SignatureId> shared;
  for (auto [part, count] : uses)
    if (count > 1)
      shared.push_back(part);
  // A tree is interned after its parts, so each name is defined before its use.
  llvm::sort(shared);

  std::string text;
  Names names;
  for (SignatureId part : shared)
    define(part, "$", names, text);
  write(id, "$", names, text);
  return text;
}

void TreePrinter::defineParts(SignatureId id, std::string &text) {
  for (SignatureId part : signatures.getChildren(id)) {
    if (signatures.getChildren(part).empty() || lasting.contains(part))
      continue;
    defineParts(part, text);
    define(part, "$$", lasting, text);
  }
}

std::string TreePrinter::print(SignatureId id) {
  std::string text;
  if (signatures.entries[id].length <= limit) {
    write(id, "", Names(), text);
    return text;
  }
  if (room != 0) {
    std::string alone = printAlone(id);
    room -= std::min(room, alone.size());
    if (room != 0)
      return alone;
  }
  defineParts(id, text);
  write(id, "$$", lasting, text);
  return text;
}
