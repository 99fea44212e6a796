//===- rlx-manifest.cpp - Writes data/libraries/rlx.toml ------------------===//
// SPDX-License-Identifier: Apache-2.0

// Each constraint is found by asking the compiler's own rules about every
// value.

#include "Kernels/Builder/Mixer.h"
#include "Kernels/Features.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Dispatch/VariantRules.h"
#include "Rlx/Kernels/Region.h"
#include "Rlx/Support/Codes.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Support/Tool.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace rlx;
using llvm::formatv;
using llvm::function_ref;
using llvm::outs;

static constexpr StringRef scalingPatterns[] = {"",       "/tensor", "/channel",
                                                "/token", "/g*",     "/block*"};

/// One of each kind of format, by the pattern that matches its kind.
static std::map<std::string, NumberFormat> listFormats() {
  std::map<std::string, NumberFormat> formats;
  for (auto element = Element::F32; element <= Element::TQ2_0;
       element = static_cast<Element>(static_cast<int>(element) + 1)) {
    for (StringRef scaling : scalingPatterns) {
      std::string pattern = (stringify(element) + scaling).str();
      std::string example = scaling.ends_with("*")
                                ? pattern.substr(0, pattern.size() - 1) +
                                      (scaling == "/g*" ? "32" : "32x32")
                                : pattern;
      if (auto format = llvm::expectedToOptional(NumberFormat::parse(example));
          format && element != Element::I32 && format->str() == example)
        formats[pattern] = *format;
    }
  }
  return formats;
}

static std::string quote(ArrayRef<std::string> texts) {
  return "[\"" + llvm::join(texts, "\", \"") + "\"]";
}

/// Empty if there is none.
static std::string
findFormats(function_ref<bool(const NumberFormat &)> accepts) {
  std::map<std::string, std::vector<std::string>> scalings;
  for (const auto &[pattern, format] : listFormats())
    if (accepts(format))
      scalings[stringify(format.element).str()].push_back(
          pattern.substr(stringify(format.element).size()));
  llvm::MapVector<std::string, std::vector<std::string>,
                  std::map<std::string, unsigned>>
      elements;
  auto either = [](ArrayRef<std::string> words) {
    return words.size() == 1 ? words[0] : "{" + llvm::join(words, ",") + "}";
  };
  for (const auto &[element, own] : scalings)
    elements[own.size() == std::size(scalingPatterns) ? "{,/*}" : either(own)]
        .push_back(element);
  std::vector<std::string> patterns;
  for (const auto &[scaling, own] : elements)
    patterns.push_back(either(own) + scaling);
  return patterns.empty() ? "" : quote(patterns);
}

/// As runs of multiples, among those up to a size that no rule allows.
static std::string findSizes(function_ref<bool(int64_t)> accepts) {
  auto sizes = llvm::filter_to_vector(llvm::seq<int64_t>(1, 8192), accepts);
  std::vector<std::string> runs;
  for (ArrayRef<int64_t> rest = sizes; !rest.empty();) {
    int64_t first = rest.consume_front(), last = first;
    int64_t step = rest.empty() || first % (rest.front() - first) != 0
                       ? 1
                       : rest.front() - first;
    while (!rest.empty() && rest.front() == last + step)
      last = rest.consume_front();
    runs.push_back(formatv("{{ min = {0}, max = {1}, multiple_of = {2} }",
                           first, last, step));
  }
  return "[" + llvm::join(runs, ", ") + "]";
}

/// Null if the op has no such parameter.
static const ParamSpec *findParam(StringRef op, StringRef name) {
  static const Vocabulary vocabulary = [] {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    context.loadDialect<RlxDialect>();
    return getVocabulary(&context);
  }();
  for (const ParamSpec &spec : vocabulary.at(op))
    if (spec.name == name)
      return &spec;
  return nullptr;
}

/// What a family must say of a feature in order to claim it.
static std::string listValues(const SupportedFeature &feature) {
  const ParamSpec *spec = findParam(feature.op, feature.param);
  if (!spec)
    llvm::reportFatalInternalError(feature.op + " has no " + feature.param);
  if (spec->type != ParamSpec::Type::Choice)
    return spec->type == ParamSpec::Type::Boolean ? "[false, true]"
                                                  : "{ min = 0 }";
  std::vector<std::string> choices;
  for (const ParamValue &implied : spec->implied)
    choices.push_back(stringify(implied));
  choices.insert(choices.end(), feature.choices.begin(), feature.choices.end());
  return quote(choices);
}

static void writeFamily(const Twine &id, StringRef op, StringRef params,
                        const Twine &more = "") {
  outs() << formatv(
      "\n[[family]]\nid = \"{0}\"\nop = \"{1}\"\nparams = {{{2}}\n{3}",
      id.str(), op, params, more.str());
  std::vector<std::string> scope;
  for (const SupportedFeature &feature : getSupportedFeatures())
    if (feature.op == op)
      scope.push_back((feature.param + " = " + listValues(feature)).str());
  if (!scope.empty())
    outs() << "scope = { " << llvm::join(scope, ", ") << " }\n";
}

static void writePoint(const Twine &where, const Twine &more = "") {
  outs() << formatv(
      "[[family.point]]\nwhere = {{{0}}\n{1}source = \"lib/Kernels\"\n",
      where.str(), more.str());
}

static bool isLegal(StringRef variant, const Workload &workload,
                    const TargetInfo &target) {
  return findObstacle(llvm::cantFail(Choice::parse(variant)), workload, target,
                      /*allowsLibraryCalls=*/false)
      .empty();
}

static std::vector<StringRef> listExamples(Workload::Kind kind) {
  std::vector<StringRef> variants;
  for (const VariantRules *rules : getAllRules())
    for (StringRef variant : rules->getExamples())
      if (llvm::cantFail(Choice::parse(variant)).getKind() == kind)
        variants.push_back(variant);
  return variants;
}

/// A point for each multiple that some weights need of their rows.
static void writeWeights(StringRef width, const Twine &others,
                         function_ref<bool(const NumberFormat &)> accepts) {
  for (int64_t multiple = 1; multiple <= 256; multiple *= 2) {
    std::string weights = findFormats([&](const NumberFormat &format) {
      auto fits = [&](int64_t columns) {
        return MatrixLayout{format, 1, columns}.findObstacle().empty();
      };
      return accepts(format) && fits(multiple) &&
             (multiple == 1 || !fits(multiple / 2));
    });
    if (!weights.empty())
      writePoint(formatv(" {0}weight = {1}, {2} = {{ multiple_of = {3} } ",
                         others.str(), weights, width, multiple));
  }
}

static void writeProducts(const TargetInfo &target) {
  constexpr StringRef params =
      R"( activation = "policy", weight = "policy", k = "compile" )";
  auto any = [](const NumberFormat &) { return true; };
  std::string inputs =
      "activation = " + findFormats([](const NumberFormat &format) {
        return hasPlainCodes(format.element);
      }) +
      ", ";
  for (StringRef variant : listExamples(Workload::Kind::Matmul)) {
    auto accepts = [&](int64_t m, NumberFormat input, NumberFormat weight) {
      return isLegal(variant,
                     {Workload::Kind::Matmul, {m, 64, 64}, input, weight},
                     target);
    };
    auto takesRows = [&](int64_t m) {
      return accepts(m, {Element::BF16}, {Element::BF16});
    };
    writeFamily(
        variant.split(':').first, LinearOp::getOperationName(), params,
        takesRows(limits::rows) ? "" : "rows = " + findSizes(takesRows) + "\n");
    if (accepts(1, {Element::F32}, {Element::BF16})) {
      writeWeights("k", inputs, any);
      continue;
    }
    for (NumberFormat input :
         {NumberFormat{Element::BF16}, NumberFormat{Element::F16},
          NumberFormat{Element::FP8}}) {
      std::string alike = findFormats([&](const NumberFormat &format) {
        return input.isQuantized()
                   ? format.isQuantized() && hasPlainCodes(format.element)
                   : format == input;
      });
      writeWeights("k", "activation = " + alike + ", ",
                   [&](const NumberFormat &weight) {
                     return accepts(1, input, weight);
                   });
    }
  }
  writeFamily("experts", ExpertLinearOp::getOperationName(), params);
  writeWeights("k", inputs, any);
}

static void writeAttention(ArrayRef<TargetInfo> targets, StringRef caches) {
  constexpr StringRef params =
      R"( activation = "policy", kv = "policy", head_dim = "compile", value_dim = "compile" )";
  for (StringRef variant : listExamples(Workload::Kind::Attention)) {
    writeFamily(variant, AttentionOp::getOperationName(), params,
                variant == "attention_wmma" ? "modes = \"prefill\"\n" : "");
    std::map<std::string, std::vector<std::string>> archs;
    for (const TargetInfo &target : targets) {
      auto accepts = [&](NumberFormat queries, int64_t dim) {
        return isLegal(variant,
                       {Workload::Kind::Attention, {}, queries, {}, {dim, dim}},
                       target);
      };
      archs[formatv(
                " activation = {0}, kv = {1}, head_dim = {2}, value_dim = {2} ",
                findFormats([&](const NumberFormat &format) {
                  return !format.isQuantized() && accepts(format, 64);
                }),
                caches,
                findSizes([&](int64_t dim) { return accepts({}, dim); }))]
          .push_back(target.arch);
    }
    for (const auto &[where, own] : archs)
      writePoint(where, "archs = " + quote(own) + "\n");
  }
  writeFamily("attention_scalar", AttentionOp::getOperationName(), params,
              "fallback = true\n");
  writePoint(" kv = " + caches + " ");
}

/// An op that is limited only by the format of its cache, or by one size.
static void writeLimitedOp(StringRef op, const std::string &caches) {
  std::vector<std::string> params, where;
  if (findParam(op, "kv")) {
    params.emplace_back(R"(kv = "policy")");
    where.push_back("kv = " + caches);
  }
  if (const Mixer *mixer = Mixer::findByName(op); mixer && mixer->limit.most) {
    params.push_back((mixer->limit.param + R"( = "compile")").str());
    where.push_back(
        formatv("{0} = {{ max = {1} }", mixer->limit.param, mixer->limit.most));
  }
  auto join = [](ArrayRef<std::string> parts) {
    return parts.empty() ? "" : " " + llvm::join(parts, ", ") + " ";
  };
  writeFamily(op.split('.').second, op, join(params));
  writePoint(join(where));
}

/// Nothing for the products and attention, which have variants, for an op that
/// stands for another, or for a split.
static void writeOtherOp(StringRef op, const std::string &caches) {
  StringRef id = op.split('.').second;
  if (op == EmbedOp::getOperationName()) {
    writeFamily(id, op, R"( weight = "policy", width = "compile" )");
    writeWeights("width", "", [](const NumberFormat &) { return true; });
  } else if (op == QuantizeOp::getOperationName()) {
    writeFamily(id, op, R"( output = "policy" )");
    writePoint(" output = " + findFormats([](const NumberFormat &format) {
                 return format.isQuantized() &&
                        findQuantizerObstacle(format).empty();
               }) +
               " ");
  } else if (!llvm::is_contained<StringRef>(
                 {LinearOp::getOperationName(),
                  ExpertLinearOp::getOperationName(),
                  AttentionOp::getOperationName(),
                  SinkLatentAttentionOp::getOperationName(),
                  SplitOp::getOperationName()},
                 op)) {
    writeLimitedOp(op, caches);
  }
}

int main() {
  std::vector<std::string> archs = listTargetArchs();
  std::vector<TargetInfo> targets;
  for (const std::string &arch : archs)
    targets.push_back(llvm::cantFail(getTargetInfo({.arch = arch})));
  outs()
      << "# Generated by `./dev docs` from the rules by which --rlx-compile "
         "accepts an op.\n"
      << "schema = \"rlx.library/1\"\nname = \"rlx\"\nversion = \""
      << getVersion() <<

      "\"\n"
      << "description = \"The kernels of --rlx-compile\"\ncomplete = "
         "true\nordered = true\narchs = "
      << quote(archs) << '\n'
      << "# Other quantized operands are decoded to 16 bits, and no kernel has "
         "been timed.\nunits = [\"f32\", \"bf16\", \"fp8\"]\ncalibrated = "
         "false\n";

  std::string caches = findFormats([](const NumberFormat &format) {
    return findCacheObstacle(format).empty();
  });
  writeProducts(targets[0]);
  writeAttention(targets, caches);
  for (StringRef op : getOpsWithKernels())
    writeOtherOp(op, caches);
}
