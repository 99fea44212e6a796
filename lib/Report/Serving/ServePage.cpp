//===- ServePage.cpp - A server's speed, as a page ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Report/Cost/ModelSections.h"
#include "Report/Cost/Provisional.h"
#include "Report/Page/Phrases.h"
#include "Report/Venn/VennWording.h"
#include "ServeReport.h"
#include "Support/Numbers.h"

using namespace rlx;
using Points = std::vector<const ServingPoint *>;

static std::string printMs(double us) { return rounded(us / 1e3); }

static Text nameOwnLayout(const ServingPoint &point) {
  return code(nameLayout(point.layout, " "));
}

static Points select(ArrayRef<const ServingPoint *> points,
                     llvm::function_ref<bool(const ServingPoint &)> holds) {
  Points chosen;
  llvm::copy_if(points, std::back_inserter(chosen),
                [&](const ServingPoint *point) { return holds(*point); });
  return chosen;
}

static Text describeGap(const ServingPoint &point) {
  if (!point.latency)
    return "does not fit";
  if (!point.judgement.refusals.empty())
    return "the engine refuses it";
  if (!point.worstGap)
    return point.judgement.doubts.empty() ? "none" : "the engine may refuse it";
  return code(point.worstGap->site) + ": " +
         nameOutcome(point.worstGap->outcome) + ", " +
         percent(point.worstGap->share) + " of a step";
}

static Text describeSpeed(const ServingStudy &study, const ServingPoint &point,
                          RequestLatency latency) {
  Text text = printMs(latency.tpotUs) + " ms per output token, " +
              printMs(latency.ttftUs) + " ms to the first, and " +
              rounded(point.getTokensPerSecondPerGpu()) + " tokens/s per GPU.";
  if (point.running < point.concurrency)
    text += " Only " + printCount(point.running, "request") +
            " can run at a time, and the others wait.";
  if (point.judgement.verdict == ModelVerdict::Blocked)
    text += " " + strong("It will not start today") + " (" +
            describeGap(point) + ").";
  else if (point.judgement.verdict == ModelVerdict::Unknown)
    text += " RLX cannot tell whether it starts.";
  if (study.error && !study.isErrorMeasured(point))
    text += " The expected error below does not cover such a run.";
  return text;
}

/// Why a search has no answer among these points.
static Text describeFailure(const ServingStudy &study, const Points &tried) {
  Text none =
      "No layout of up to " + printCount(study.mostGpus.value_or(1), "GPU");
  double tpotUs = INFINITY, ttftUs = INFINITY;
  for (const ServingPoint *point : tried) {
    if (!point->latency)
      continue;
    tpotUs = std::min(tpotUs, point->latency->tpotUs);
    ttftUs = std::min(ttftUs, point->latency->ttftUs);
  }
  if (std::isinf(tpotUs))
    return strong(none.str() + " fits") + " the weights and one request.";
  return strong(none.str() + " meets the limits") + " at concurrency " +
         std::to_string(tried.front()->concurrency) +
         ". The best time per output token is " + printMs(tpotUs) +
         " ms, and the best time to first token " + printMs(ttftUs) + " ms.";
}

Text rlx::summarizeServing(const ServingStudy &study) {
  int64_t concurrency = study.goal.concurrencies.back();
  Points tried;
  for (const ServingPoint &point : study.points)
    if (point.concurrency == concurrency)
      tried.push_back(&point);
  Points good = select(
      tried, [](const ServingPoint &point) { return point.meetsLimits; });
  if (study.mostGpus && good.empty())
    return describeFailure(study, tried);

  const ServingPoint &best = *(good.empty() ? tried : good).front();
  if (!best.latency)
    return strong("Does not fit:") + " at " + nameOwnLayout(best) +
           ", the weights take " + gigabytes(best.weightBytes) +
           " of each GPU, which leaves the engine no room for one request.";
  Text opening = "At concurrency " + std::to_string(concurrency) + ", ";
  if (!study.mostGpus)
    return opening + nameOwnLayout(best) + " gives " +
           describeSpeed(study, best, *best.latency) +
           (best.meetsLimits ? "" : " " + strong("That misses the limits."));
  Text text = opening + "the smallest layout has " +
              strong(printCount(best.layout.countRanks(), "GPU")) + ": " +
              nameOwnLayout(best) + " gives " +
              describeSpeed(study, best, *best.latency);
  Points roomy = select(good, [](const ServingPoint &point) {
    return point.running == point.concurrency;
  });
  if (!roomy.empty() && roomy.front() != &best)
    text += " The smallest that runs all requests at once is " +
            nameOwnLayout(*roomy.front()) + ".";
  Points starting = select(good, [](const ServingPoint &point) {
    return point.judgement.verdict <= ModelVerdict::Slow;
  });
  if (!starting.empty() && starting.front() != &best)
    text += " The smallest that is known to start is " +
            nameOwnLayout(*starting.front()) + ".";
  return text;
}

static Text describeSetUp(const ServingStudy &study) {
  const RequestShape &request = study.goal.request;
  Text text = strong("Set-up:") + " " + code(study.matcher->device.name) +
              ", " + code(study.matcher->library.name) + ", " +
              std::to_string(request.inputTokens) + " tokens in and " +
              std::to_string(request.outputTokens) + " out";
  if (request.cachedTokens > 0)
    text += ", with " + std::to_string(request.cachedTokens) +
            " of a prompt cached";
  if (request.speculation)
    text += ", " + withDecimals(request.getTokensPerStep(), 2) +
            " tokens from each step of speculative decoding";
  if (study.goal.maxTpotUs)
    text += ", TPOT up to " + shortest(*study.goal.maxTpotUs / 1e3) + " ms";
  if (study.goal.maxTtftUs)
    text += ", TTFT up to " + shortest(*study.goal.maxTtftUs / 1e3) + " ms";
  return text + ".";
}

static std::string describeError(const ServingStudy &study) {
  if (study.pricing.isProvisional)
    return "Times cover only what RLX understood, and may be far off.";
  if (!study.pricing.calibration)
    return "Times are roofline bounds without the engine's own time, so a real "
           "server is slower.";
  if (!study.error)
    return "Times are estimates, whose error was not measured for this engine, "
           "device and calibration.";
  auto print = [](ServingError::Quantiles error) {
    return withDecimals(100 * error.median, 0) + "% (" +
           withDecimals(100 * error.p90, 0) + "%)";
  };
  return "Expected error, as median (p90): TPOT " + print(study.error->tpot) +
         ", TTFT " + print(study.error->ttft) + ". That was measured on " +
         printCount(study.error->runs, "run") +
         " of this engine and device, each with constants that were fitted to "
         "other models.";
}

/// For each number of GPUs, the best layout, and also the best with each better
/// verdict. All points are sorted already.
static Points keepBest(ArrayRef<const ServingPoint *> points) {
  std::map<std::pair<int64_t, int64_t>, ModelVerdict> verdicts;
  return select(points, [&](const ServingPoint &point) {
    ModelVerdict own = point.judgement.verdict;
    auto [best, isNew] = verdicts.try_emplace(
        {point.layout.countRanks(), point.concurrency}, own);
    return isNew ||
           own < std::exchange(best->second, std::min(own, best->second));
  });
}

static Text tintVerdict(ModelVerdict verdict) {
  using enum TextSpan::Style;
  return TextSpan{verdict == ModelVerdict::Runs      ? Good
                  : verdict == ModelVerdict::Blocked ? Bad
                                                     : Caution,
                  stringify(verdict).str()};
}

static void addPoints(Page &page, const ServingStudy &study,
                      const Points &points) {
  Table table{{numeric("concurrency"), numeric("GPUs"), "layout",
               numeric("running"), numeric("TPOT ms"), numeric("TTFT ms"),
               numeric("tokens/s per GPU"), "verdict", "worst gap"}};
  Points sorted = points;
  llvm::stable_sort(sorted, [](const ServingPoint *a, const ServingPoint *b) {
    return a->concurrency < b->concurrency;
  });
  bool hasUnmeasured = false;
  for (const ServingPoint *point : sorted) {
    std::vector<Text> &row = table.rows.emplace_back();
    bool isUnmeasured =
        study.error && point->latency && !study.isErrorMeasured(*point);
    hasUnmeasured |= isUnmeasured;
    row = {std::to_string(point->concurrency),
           std::to_string(point->layout.countRanks()),
           nameOwnLayout(*point) + (isUnmeasured ? " †" : ""),
           std::to_string(point->running)};
    auto printAgainst = [](double us, std::optional<double> limitUs) -> Text {
      if (us <= limitUs.value_or(us))
        return printMs(us);
      return TextSpan{TextSpan::Style::Bad, printMs(us) + ", over"};
    };
    if (point->latency)
      row.insert(row.end(),
                 {printAgainst(point->latency->tpotUs, study.goal.maxTpotUs),
                  printAgainst(point->latency->ttftUs, study.goal.maxTtftUs),
                  rounded(point->getTokensPerSecondPerGpu())});
    else
      row.resize(row.size() + 3);
    row.insert(row.end(),
               {tintVerdict(point->judgement.verdict), describeGap(*point)});
  }
  addTable(page, 2, study.mostGpus ? "Layouts" : "Latency and throughput",
           std::move(table));
  if (hasUnmeasured)
    page.emplace_back(Paragraph{
        "† The expected error does not cover this row. It holds for one node "
        "with no missing kernel, and without " +
        code("dp") + ", cached prompts or speculative decoding."});
  if (study.mostGpus && !points.empty())
    page.emplace_back(Paragraph{
        "RLX tried " +
        printCount(std::ssize(study.points) /
                       std::ssize(study.goal.concurrencies),
                   "layout") +
        ". For each number of GPUs, the table has the one with the most "
        "throughput, and the next with a better verdict. The JSON has all that "
        "fit and meet the limits."});
}

static void addSteps(Page &page, const Points &points) {
  Table table{{numeric("concurrency"), "step", numeric("kernels ms"),
               numeric("host ms")}};
  for (const ServingPoint *point : points)
    for (const ServedStep &served : point->steps)
      table.rows.push_back({std::to_string(point->concurrency),
                            nameRun(served.step), printMs(served.kernelUs),
                            printMs(served.hostUs)});
  if (!table.rows.empty())
    addTable(page, 2, "Steps", std::move(table));
}

static void addPlots(Page &page, const ServingStudy &study,
                     const Points &points) {
  Points plotted = select(points, [](const ServingPoint &point) {
    return point.latency.has_value();
  });
  if (plotted.empty())
    return;
  const ServingGoal &goal = study.goal;
  page.emplace_back(Figure{
      "Throughput against latency",
      "Each line joins the best layouts for one number of GPUs, from the "
      "lowest "
      "concurrency to the highest. Up and to the left is better. At most the "
      "six smallest numbers of GPUs are drawn.",
      {{"Time per output token",
        [plotted, &goal] {
          return drawThroughput(plotted, LatencyAxis::Tpot, goal.maxTpotUs);
        }},
       {"Time to first token", [plotted, &goal] {
          return drawThroughput(plotted, LatencyAxis::Ttft, goal.maxTtftUs);
        }}}});
}

std::vector<std::string>
rlx::listServingAssumptions(const ServingStudy &study) {
  const Device &device = study.matcher->device;
  const Library &library = study.matcher->library;
  ServingProfile engine = getServingProfile(library, study.pricing);
  std::vector<std::string> all = study.model.warnings;
  llvm::append_range(all, study.model.assumptions);
  all.emplace_back(
      "Each client sends a request as soon as its last one ends. Times are "
      "means, and throughput counts output tokens.");
  all.emplace_back(engine.mixesPrompts
                       ? "Prompts are cut into chunks, which share their steps "
                         "with the sequences that decode."
                       : "Prompts are cut into chunks, and no sequence decodes "
                         "while one runs.");
  all.emplace_back("The KV cache admits requests at their mean length, and "
                   "none is preempted.");
  all.emplace_back(
      "A missing kernel is priced as a fast one, so the times of a blocked "
      "layout are what it could reach.");
  if (!engine.source.empty())
    all.push_back("The engine's own time is from " + engine.source + ".");
  else if (study.pricing.calibration)
    all.push_back(
        "The manifest of " + library.name +
        " has no table 'serving', so the engine's own time is left out.");
  if (engine.expertShare != 1 &&
      llvm::any_of(study.points, [](const ServingPoint &point) {
        return !point.steps.empty() && point.steps.front().expertsUs > 0;
      }))
    all.push_back("In decode, experts are taken to need " +
                  percent(engine.expertShare) +
                  " of their time under uniform routing, by the same fit.");
  if (study.goal.request.speculation)
    all.emplace_back(
        study.hasDraft
            ? "The model's own draft head runs once for each drafted token."
            : "The model has no draft head, so drafting is taken to "
              "cost nothing, as with n-grams.");

  NameSet findings;
  int64_t mostRanks = 1;
  for (const ServingPoint *point : study.listAnswers()) {
    mostRanks = std::max(mostRanks, point->layout.countRanks());
    findings.insert(point->judgement.refusals.begin(),
                    point->judgement.refusals.end());
    findings.insert(point->judgement.doubts.begin(),
                    point->judgement.doubts.end());
  }
  if (device.network && mostRanks > device.network->nodeGpus)
    all.push_back("A node has " + printCount(device.network->nodeGpus, "GPU") +
                  ", each of which sends " +
                  shortest(device.network->bandwidthGBps) +
                  " GB/s to other nodes. No time between nodes was measured.");
  else if (!device.network && mostRanks > 1)
    all.push_back(device.name +
                  " describes no network, so all GPUs count as one node.");
  for (const std::string &finding : findings)
    all.push_back("Of " + library.name + ": " + finding);
  return all;
}

Page rlx::layOut(const ServingStudy &study) {
  Page page{
      makeTitle("Serving: " + study.model.name, study.model.isProvisional()),
      Paragraph{summarizeServing(study)}};
  addProvisionalNotice(page, study.model.open);
  page.emplace_back(
      Paragraph{describeSetUp(study) + " " + describeError(study)});
  addTowers(page, study.model);
  addWarnings(page, study.model);
  Points shown = keepBest(study.listAnswers());
  addPoints(page, study, shown);
  addPlots(page, study, shown);
  if (!study.mostGpus)
    addSteps(page, shown);
  addOpenQuestions(page, 2, study.model.open);
  addList(page, "Assumptions", listServingAssumptions(study));
  return page;
}
