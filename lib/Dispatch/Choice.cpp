//===- Choice.cpp - Workloads, and the variants that run them -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/Choice.h"

#include "Legality.h"
#include "Rlx/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

std::string rlx::stringify(Bucket bucket) {
  return formatv("{0}.{1}.{2}", +bucket[0], +bucket[1], +bucket[2]);
}

bool Workload::isF32() const {
  return activation.element == Element::F32 && weight.element == Element::F32;
}

std::string Workload::getOpToken() const {
  if (kind == Kind::Attention)
    return "attention";
  return isF32() ? "matmul" : "matmul_" + activation.str() + "_" + weight.str();
}

std::optional<Workload::Kind> rlx::parseOpToken(StringRef token) {
  if (token == "attention")
    return Workload::Kind::Attention;
  auto isFormat = [](StringRef text) {
    return !llvm::errorToBool(NumberFormat::parse(text).takeError());
  };
  if (token == "matmul" ||
      (token.consume_front("matmul_") && isFormat(token.split('_').first) &&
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

static constexpr StringRef namedTokens[] = {"matmul_wmma",
                                            "metal_sgemm:mps",
                                            "metal_sgemm:simd4x4",
                                            "metal_sgemm:simd64",
                                            "metal_sgemm:simd64_splitk",
                                            "metal_sgemm:simd",
                                            "metal_sgemm:simd_padded",
                                            "metal_sgemm:tiled",
                                            "metal_sgemm:naive",
                                            "wgpu_matmul:f32",
                                            "wgpu_matmul:f16",
                                            "wgpu_matmul:coop16",
                                            "wgpu_matmul:coop_f32",
                                            "wgpu_matmul:coop_f16_vk",
                                            "wgpu_matmul:bf16_packed",
                                            "attention_scalar",
                                            "attention_row",
                                            "attention_warp",
                                            "attention_wmma"};

/// Matches `pattern`, in which each `#` is the next of `numbers`.
static bool scan(StringRef text, StringRef pattern,
                 ArrayRef<int64_t *> numbers) {
  for (char expected : pattern) {
    if (expected != '#') {
      if (!text.consume_front(StringRef(&expected, 1)))
        return false;
      continue;
    }
    uint32_t number = 0;
    text.consume_front("+");
    if (text.consumeInteger(10, number))
      return false;
    *numbers.consume_front() = number;
  }
  return text.empty();
}

static std::optional<Choice> scanChoice(StringRef token) {
  if (const StringRef *named = llvm::find(namedTokens, token);
      named != std::end(namedTokens))
    return NamedChoice{*named};
  if (TiledChoice t{}; scan(token, "matmul_tiled:#x#x#_t#x#_b#x#",
                            {&t.block.m, &t.block.n, &t.block.k, &t.threadM,
                             &t.threadN, &t.threadsX, &t.threadsY}))
    return t;
  if (GemvChoice g{}; scan(token, "matmul_gemv:r#_w#", {&g.rows, &g.warps}))
    return g;
  if (MmaChoice c{}; scan(token, "matmul_mma:#x#x#_w#x#_s#",
                          {&c.block.m, &c.block.n, &c.block.k, &c.warpsM,
                           &c.warpsN, &c.stages}))
    return c;
  return std::nullopt;
}

Expected<Choice> Choice::parse(StringRef token) {
  std::optional<Choice> choice = scanChoice(token);
  if (!choice)
    return llvm::createStringError("unknown variant '" + abbreviate(token) +
                                   "'");
  if (std::string rule = findBrokenRule(*choice); !rule.empty())
    return llvm::createStringError(abbreviate(token) + " " + rule);
  return *choice;
}

std::string Choice::str() const {
  if (const auto *t = std::get_if<TiledChoice>(this))
    return formatv("matmul_tiled:{0}x{1}x{2}_t{3}x{4}_b{5}x{6}", t->block.m,
                   t->block.n, t->block.k, t->threadM, t->threadN, t->threadsX,
                   t->threadsY);
  if (const auto *g = std::get_if<GemvChoice>(this))
    return formatv("matmul_gemv:r{0}_w{1}", g->rows, g->warps);
  if (const auto *c = std::get_if<MmaChoice>(this))
    return formatv("matmul_mma:{0}x{1}x{2}_w{3}x{4}_s{5}", c->block.m,
                   c->block.n, c->block.k, c->warpsM, c->warpsN, c->stages);
  return std::get<NamedChoice>(*this).token.str();
}

Workload::Kind Choice::getKind() const {
  const auto *named = std::get_if<NamedChoice>(this);
  return named && named->token.starts_with("attention")
             ? Workload::Kind::Attention
             : Workload::Kind::Matmul;
}
