//===- EngineFit.cpp - Whether an engine starts with a model --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "EngineFit.h"

#include "llvm/ADT/StringExtras.h"

using namespace rlx;

int64_t rlx::getCount(const EngineState &engine, StringRef name,
                      int64_t absent) {
  auto found = engine.settings.find(name);
  const auto *count = found == engine.settings.end()
                          ? nullptr
                          : std::get_if<int64_t>(&found->second);
  return count ? *count : absent;
}

double rlx::getBudgetBytes(const EngineState &engine, const Device &device) {
  return engine.utilization.value_or(1) * *device.memoryGB * 1e9 -
         static_cast<double>(getCount(engine, "reserved_bytes", 0));
}

/// Returns whether the manifest has an answer for every site.
static bool addMissingKernels(EngineFit &fit, const Model &model,
                              const Matcher &matcher) {
  bool isDescribed = true;
  std::set<StringRef> missing;
  for (const Site &site : model.main.sites) {
    for (Mode mode : {Mode::Decode, Mode::Prefill}) {
      Match match = matcher.match(site, mode, /*rows=*/1);
      if (match.outcome == Outcome::Unknown)
        isDescribed = false;
      else if (!match.getRunning() && !model.info.open.doubts(site.name))
        missing.insert(site.name);
    }
  }
  if (!missing.empty())
    fit.obstacles.push_back("By default it has no kernel for " +
                            llvm::join(missing, ", ") + ".");
  return isDescribed;
}

double rlx::countSequenceBytes(const Sizes &sizes, const EngineState &engine,
                               int64_t context) {
  int64_t page = std::max<int64_t>(getCount(engine, "page_tokens", 1), 1);
  // A sliding layer keeps so many tokens beyond its window.
  int64_t slack = getCount(engine, "window_slack_tokens", 0);
  auto inPages = [&](int64_t tokens) {
    return static_cast<double>(llvm::alignTo(tokens, page));
  };
  double bytes = sizes.stateBytes + sizes.indexBytesPerToken * inPages(context);
  for (auto [reach, perToken] : sizes.kvBytesByReach)
    bytes +=
        perToken * inPages(std::min(std::min(reach, context) + slack, context));
  return bytes;
}

EngineFit rlx::analyzeEngineFit(const Model &model, const Matcher &matcher,
                                int64_t context) {
  const EngineState &state = model.info.engine;
  EngineFit fit{matcher.library.name, matcher.library.version, state};
  for (const AppliedRule &rule : state.rules)
    if (rule.finding == RuleFinding::Refuses)
      fit.obstacles.push_back(rule.says);
  bool isDescribed = addMissingKernels(fit, model, matcher);

  Footprint footprint = analyzeFootprint(model);
  const Sizes &total = footprint.total;
  fit.weightBytes = footprint.getBytes(0, 0);
  fit.reservedBytes = static_cast<double>(getCount(state, "reserved_bytes", 0));
  fit.freeBytes = getBudgetBytes(state, matcher.device) - fit.weightBytes;
  fit.kvBytesPerToken = total.getKvBytesPerToken() + total.indexBytesPerToken;
  fit.pageTokens = std::max<int64_t>(getCount(state, "page_tokens", 1), 1);
  fit.sequenceBytes = countSequenceBytes(total, state, context);
  if (getCertainty(model.info, footprint) != Certainty::All)
    return fit;

  if (fit.freeBytes > 0 && fit.kvBytesPerToken > 0)
    fit.kvTokens = static_cast<int64_t>(fit.freeBytes / fit.kvBytesPerToken) /
                   fit.pageTokens * fit.pageTokens;
  if (fit.sequenceBytes > fit.freeBytes)
    fit.obstacles.push_back("It leaves too little memory for one sequence of " +
                            std::to_string(context) + " tokens.");
  fit.starts = isDescribed && fit.obstacles.empty() &&
               llvm::none_of(state.rules, [](const AppliedRule &rule) {
                 return rule.finding == RuleFinding::Doubts;
               });
  return fit;
}
