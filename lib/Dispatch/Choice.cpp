//===- Choice.cpp - Workloads, and the variants that run them -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/Choice.h"

#include "BuiltinRules.h"
#include "Rlx/Support/Error.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <mutex>

using namespace rlx;
using llvm::formatv;

std::string rlx::stringify(Bucket bucket) {
  return formatv("{0}.{1}.{2}", +bucket[0], +bucket[1], +bucket[2]);
}

bool Workload::isF32() const {
  return activation.element == Element::F32 && weight.element == Element::F32;
}

/// In the order of `Workload::Mechanism`.
static constexpr StringRef mechanismTokens[] = {
    "latent_attention", "sparse_attention", "mamba1",   "mamba2",
    "gated_delta",      "kimi_delta",       "lightning"};

std::string Workload::getOpToken() const {
  if (kind == Kind::Latent || kind == Kind::Recurrence)
    return mechanismTokens[llvm::to_underlying(mechanism)].str();
  if (kind == Kind::Attention)
    return "attention";
  std::string op = isExpert ? "experts" : "matmul";
  return isF32() ? op : op + "_" + activation.str() + "_" + weight.str();
}

std::optional<Workload::Kind> rlx::parseOpToken(StringRef token) {
  if (token == "attention")
    return Workload::Kind::Attention;
  if (llvm::is_contained(mechanismTokens, token))
    return token.ends_with("_attention") ? Workload::Kind::Latent
                                         : Workload::Kind::Recurrence;
  auto isFormat = [](StringRef text) {
    return !llvm::errorToBool(NumberFormat::parse(text).takeError());
  };
  if (!token.consume_front("matmul") && !token.consume_front("experts"))
    return std::nullopt;
  if (token.empty() ||
      (token.consume_front("_") && isFormat(token.split('_').first) &&
       isFormat(token.split('_').second)))
    return Workload::Kind::Matmul;
  return std::nullopt;
}

Bucket Workload::getBucket() const {
  Bucket bucket;
  for (auto [band, size] : llvm::zip_equal(bucket, shape))
    band = size < 1 ? 0 : std::min(llvm::Log2_64(size), 40U);
  return bucket;
}

std::optional<Element> Workload::getHalfType() const {
  Element half = !activation.isQuantized() ? activation.element
                 : !weight.isQuantized()   ? weight.element
                                           : Element::BF16;
  bool fits = (half == Element::BF16 || half == Element::F16) &&
              (weight.isQuantized() || weight.element == half);
  return fits ? std::optional(half) : std::nullopt;
}

std::optional<SmallVector<int64_t>> rlx::scanToken(StringRef token,
                                                   StringRef pattern) {
  SmallVector<int64_t> numbers;
  for (char expected : pattern) {
    if (expected != '#') {
      if (!token.consume_front(StringRef(&expected, 1)))
        return std::nullopt;
      continue;
    }
    uint32_t number = 0;
    token.consume_front("+");
    if (token.consumeInteger(10, number))
      return std::nullopt;
    numbers.push_back(number);
  }
  return token.empty() ? std::optional(numbers) : std::nullopt;
}

static std::string fillPattern(StringRef pattern, ArrayRef<int64_t> numbers) {
  std::string token;
  for (char c : pattern)
    token +=
        c == '#' ? std::to_string(numbers.consume_front()) : std::string(1, c);
  return token;
}

/// Three families have structs for their parameters. Any other is its token,
/// which a choice does not own.
static Choice makeChoice(const VariantRules *rules, StringRef pattern,
                         ArrayRef<int64_t> n) {
  if (rules == &getTiledGemmRules())
    return TiledChoice{{n[0], n[1], n[2]}, n[3], n[4], n[5], n[6]};
  if (rules == &getGemvRules())
    return GemvChoice{n[0], n[1]};
  if (rules == &getTensorCoreGemmRules())
    return MmaChoice{{n[0], n[1], n[2]}, n[3], n[4], n[5]};
  static std::mutex mutex;
  static llvm::StringSet<> tokens;
  std::scoped_lock lock(mutex);
  return NamedChoice{tokens.insert(fillPattern(pattern, n)).first->getKey()};
}

Expected<Choice> Choice::parse(StringRef token) {
  for (const VariantRules *rules : getAllRules()) {
    for (StringRef pattern : rules->getPatterns()) {
      std::optional<SmallVector<int64_t>> numbers = scanToken(token, pattern);
      if (!numbers)
        continue;
      Choice choice = makeChoice(rules, pattern, *numbers);
      if (std::string rule = rules->findBrokenRule(choice); !rule.empty())
        return llvm::createStringError(abbreviate(token) + " " + rule);
      return choice;
    }
  }
  return llvm::createStringError("unknown variant '" + abbreviate(token) + "'");
}

SmallVector<int64_t> Choice::getParameters() const {
  if (const auto *t = std::get_if<TiledChoice>(this))
    return {t->block.m, t->block.n,  t->block.k, t->threadM,
            t->threadN, t->threadsX, t->threadsY};
  if (const auto *g = std::get_if<GemvChoice>(this))
    return {g->rows, g->warps};
  if (const auto *c = std::get_if<MmaChoice>(this))
    return {c->block.m, c->block.n, c->block.k,
            c->warpsM,  c->warpsN,  c->stages};
  for (StringRef pattern : getRules(*this).getPatterns())
    if (auto numbers = scanToken(std::get<NamedChoice>(*this).token, pattern))
      return *numbers;
  return {};
}

std::string Choice::str() const {
  if (const auto *named = std::get_if<NamedChoice>(this))
    return named->token.str();
  const VariantRules &rules =
      std::holds_alternative<TiledChoice>(*this)  ? getTiledGemmRules()
      : std::holds_alternative<GemvChoice>(*this) ? getGemvRules()
                                                  : getTensorCoreGemmRules();
  return fillPattern(rules.getPatterns().front(), getParameters());
}

Workload::Kind Choice::getKind() const {
  const auto *named = std::get_if<NamedChoice>(this);
  return llvm::StringSwitch<Workload::Kind>(named ? named->token : "")
      .StartsWith("attention", Workload::Kind::Attention)
      .StartsWith("latent_", Workload::Kind::Latent)
      .StartsWith("scan_", Workload::Kind::Recurrence)
      .Default(Workload::Kind::Matmul);
}
