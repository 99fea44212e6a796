//===- Serving.cpp - What a server would measure --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Serving.h"

#include "Analysis/Cost/HostTime.h"
#include "Analysis/Venn/EngineFit.h"
#include "Analysis/Venn/VennDetail.h"
#include "Rlx/Support/Limits.h"

using namespace rlx;

/// For an engine whose rules set no limit of their own.
static constexpr int64_t usualStepTokens = 8192;

ServingProfile rlx::getServingProfile(const Library &library, Pricing pricing) {
  if (!library.serving)
    return {};
  return pricing.calibration
             ? *library.serving
             : ServingProfile{.mixesPrompts = library.serving->mixesPrompts};
}

static std::optional<ServingGap> findWorstGap(ArrayRef<Run> runs) {
  // A site that cannot run at all is worse than any that is only slow.
  auto rank = [](const SiteRow &row) {
    bool isKnown = row.match.outcome != Outcome::Unknown;
    return std::tuple(isKnown && !row.match.getRunning(), isKnown, row.share);
  };
  const SiteRow *worst = nullptr;
  for (const Run &run : runs)
    for (const SiteRow &row : run.sites)
      if (row.match.outcome != Outcome::Native &&
          (!worst || rank(row) > rank(*worst)))
        worst = &row;
  if (!worst)
    return std::nullopt;
  return ServingGap{worst->name, worst->op, worst->match.outcome, worst->share};
}

namespace {
/// One layout of a model, under one load after another.
class Server {
public:
  Server(const Model &model, const ServingGoal &goal, const Matcher &matcher,
         Pricing pricing);

  ServingPoint serve(int64_t concurrency);

private:
  void sizeCache();
  AdmissionLimits getLimits() const;
  /// Adds the step to the point and to the Venn.
  ServedStep price(Step step, ServingPoint &point);

  const Model &model;
  const ServingGoal &goal;
  const Matcher &matcher;
  ServingProfile engine;
  /// With no more than `judge` needs, and the runs of one point.
  Venn venn;
  /// By whether they are those of the draft.
  std::map<bool, FusionFinder> fusions;
  double weightBytes = 0;
  int64_t capacity = 0;
};
} // namespace

Server::Server(const Model &model, const ServingGoal &goal,
               const Matcher &matcher, Pricing pricing)
    : model(model), goal(goal), matcher(matcher),
      engine(getServingProfile(matcher.library, pricing)),
      venn{&matcher.device, &matcher.library, matcher.enabled, model.info,
           pricing} {
  venn.footprint = analyzeFootprint(model);
  sizeCache();
}

void Server::sizeCache() {
  const RequestShape &request = goal.request;
  const EngineState &state = model.info.engine;
  Sizes sizes = venn.footprint.total;
  if (request.speculation && venn.footprint.draft)
    sizes += *venn.footprint.draft;
  weightBytes = sizes.weightBytes + venn.footprint.towerBytes;
  double freeBytes = getBudgetBytes(state, matcher.device) - weightBytes;
  if (countSequenceBytes(
          sizes, state, request.inputTokens + request.outputTokens) > freeBytes)
    return;
  // Requests are at all stages, so the cache holds them at their mean length.
  double bytes = countSequenceBytes(sizes, state, request.getMeanContext());
  double count = bytes > 0 ? freeBytes / bytes : limits::rows;
  capacity = static_cast<int64_t>(std::min<double>(count, limits::rows)) *
             model.info.parallelism.dp;
}

AdmissionLimits Server::getLimits() const {
  const EngineState &state = model.info.engine;
  int64_t groups = model.info.parallelism.dp;
  int64_t tokens = std::clamp<int64_t>(
      goal.stepTokens.value_or(
          getCount(state, "max_tokens",
                   getCount(state, "chunk_tokens", usualStepTokens))),
      1, limits::rows);
  int64_t sequences =
      std::clamp<int64_t>(getCount(state, "max_sequences", limits::rows), 1,
                          engine.mixesPrompts ? tokens : limits::rows);
  return {std::min(capacity, sequences * groups), tokens, groups};
}

ServedStep Server::price(Step step, ServingPoint &point) {
  const Section &section = model.getSection(step.mode);
  const FusionFinder &finder =
      fusions.try_emplace(step.mode == Mode::Draft, section, matcher)
          .first->second;
  Run &run = venn.runs.emplace_back(
      priceRun(section, step, matcher, venn.pricing, finder));
  for (const SiteRow &row : run.sites)
    run.totalUs += row.cost.timeUs;
  for (SiteRow &row : run.sites)
    row.share = run.totalUs > 0 ? row.cost.timeUs / run.totalUs : 0;
  double hostUs = estimateHostUs(engine, run, model.info.parallelism.dp);
  point.steps.push_back(
      {step, run.totalUs, hostUs, countLaunches(run), sumExpertsUs(run)});
  return point.steps.back();
}

ServingPoint Server::serve(int64_t concurrency) {
  ServingPoint point{
      model.info.parallelism, concurrency, {}, weightBytes, capacity};
  if (capacity == 0) {
    bool isSure = getCertainty(model.info, venn.footprint) == Certainty::All;
    point.judgement = {isSure ? ModelVerdict::Blocked : ModelVerdict::Unknown,
                       /*isTooLarge=*/true};
    return point;
  }

  const RequestShape &request = goal.request;
  StepSchedule schedule =
      planSchedule(request, concurrency, getLimits(), engine);
  venn.runs.clear();
  ServedStep decode = price(schedule.decode, point),
             prompt = price(schedule.prompt, point);
  StepTimes times{decode.getUs(), prompt.getUs(),
                  decode.getUs(engine.expertShare)};
  if (request.speculation) {
    int64_t tokens = request.speculation->tokens, count = schedule.running;
    int64_t context = std::max(request.getMeanContext(), tokens);
    times.cycleUs = price({Mode::Verify, count * tokens, count, context}, point)
                        .getUs(engine.expertShare);
    if (model.draft)
      times.cycleUs += static_cast<double>(tokens - 1) *
                       price(Step::get(Mode::Draft, count, context), point)
                           .getUs(engine.expertShare);
  }
  RequestLatency latency = estimateLatency(request, schedule, times, engine);
  point.latency = latency;
  point.running = schedule.running;
  point.chunks = schedule.chunks;
  point.meetsLimits = latency.tpotUs <= goal.maxTpotUs.value_or(INFINITY) &&
                      latency.ttftUs <= goal.maxTtftUs.value_or(INFINITY);

  venn.flags = findBatchingFlags(venn);
  for (const Run &run : venn.runs)
    point.judgement += judge(venn, run);
  point.worstGap = findWorstGap(venn.runs);
  return point;
}

std::vector<ServingPoint> rlx::analyzeLayout(const Model &model,
                                             const ServingGoal &goal,
                                             const Matcher &matcher,
                                             Pricing pricing) {
  Server server(model, goal, matcher, pricing);
  std::vector<ServingPoint> points;
  for (int64_t concurrency : goal.concurrencies)
    points.push_back(server.serve(concurrency));
  return points;
}

void ServingStudy::sortPoints() {
  auto rank = [](const ServingPoint &point) {
    return std::tuple(point.layout.countRanks(), point.concurrency,
                      -point.getTokensPerSecondPerGpu());
  };
  llvm::stable_sort(points, [&](const ServingPoint &a, const ServingPoint &b) {
    return rank(a) < rank(b);
  });
}

std::vector<const ServingPoint *> ServingStudy::listAnswers() const {
  std::vector<const ServingPoint *> answers;
  for (const ServingPoint &point : points)
    if (point.meetsLimits || !mostGpus)
      answers.push_back(&point);
  return answers;
}

bool ServingStudy::isErrorMeasured(const ServingPoint &point) const {
  return error && point.latency && point.layout.dp == 1 &&
         matcher->device.countNodes(point.layout.countRanks()) == 1 &&
         !goal.request.speculation && goal.request.cachedTokens == 0 &&
         point.judgement.verdict != ModelVerdict::Blocked;
}
