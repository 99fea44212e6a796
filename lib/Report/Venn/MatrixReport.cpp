//===- MatrixReport.cpp - Models by devices, written out ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/MatrixReport.h"

#include "Report/Cost/CostWording.h"
#include "Report/Cost/EngineSections.h"
#include "Report/Cost/ModelSections.h"
#include "Report/Cost/Provisional.h"
#include "Support/JsonWriter.h"
#include "Support/Numbers.h"
#include "VennVerdict.h"
#include "VennWording.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

static Text describeSpeed(const Cell &cell) {
  if (!cell.hasStepTime)
    return "unknown";
  double speed = cell.getTokensPerSecond();
  std::string text = withDecimals(speed, speed < 100 ? 1 : 0);
  if (cell.isTooLarge)
    return TextSpan{TextSpan::Style::Bad, "(" + text + ")"};
  return text;
}

static Text describeNativeShare(const Cell &cell) {
  using enum TextSpan::Style;
  if (!cell.hasStepTime)
    return "unknown";
  if (cell.unknownShare >= 0.01 || !cell.open.empty())
    return percent(cell.nativeShare) + " ?";
  return TextSpan{cell.nativeShare >= 0.95  ? Good
                  : cell.nativeShare >= 0.5 ? Caution
                                            : Bad,
                  percent(cell.nativeShare)};
}

/// A cell for each device.
static ArrayRef<Cell> getFirstRow(const ModelMatrix &matrix) {
  return ArrayRef(matrix.cells).take_front(matrix.devices);
}

static Text nameRow(const Cell &cell) {
  return cell.model + (cell.open.empty() ? "" : " (provisional)");
}

/// With the version only if the matrix has several of that library.
static std::string nameLibrary(const ModelMatrix &matrix, const Cell &cell) {
  const Library &own = *cell.library;
  bool hasNamesake = llvm::any_of(getFirstRow(matrix), [&](const Cell &other) {
    return other.library->name == own.name &&
           other.library->version != own.version;
  });
  return own.name + (hasNamesake
                         ? "@" + StringRef(own.version).split(' ').first.str()
                         : "");
}

static std::string nameColumn(const ModelMatrix &matrix, const Cell &cell) {
  return cell.device->name +
         (matrix.libraries > 1 ? ", " + nameLibrary(matrix, cell) : "");
}

static Table tabulate(const ModelMatrix &matrix,
                      llvm::function_ref<Text(const Cell &)> describe) {
  Table table{{"model"}};
  for (const Cell &cell : getFirstRow(matrix))
    table.columns.emplace_back(nameColumn(matrix, cell), /*isNumeric=*/true);
  for (auto [index, cell] : llvm::enumerate(matrix.cells)) {
    if (index % matrix.devices == 0)
      table.rows.push_back({nameRow(cell)});
    table.rows.back().push_back(cell.error.empty() ? describe(cell)
                                                   : "refused");
  }
  return table;
}

/// With a last column for the errors, if there are any.
static Table tabulateVerdicts(const ModelMatrix &matrix) {
  Table table = tabulate(matrix, [](const Cell &cell) {
    return markVerdict(cell.verdict, stringify(cell.verdict));
  });
  if (llvm::all_of(matrix.cells,
                   [](const Cell &cell) { return cell.error.empty(); }))
    return table;
  table.columns.emplace_back("error");
  for (auto [index, row] : llvm::enumerate(table.rows)) {
    ArrayRef cells =
        ArrayRef(matrix.cells).slice(index * matrix.devices, matrix.devices);
    const Cell *refused = llvm::find_if(
        cells, [](const Cell &cell) { return !cell.error.empty(); });
    row.emplace_back(refused == cells.end() ? "" : refused->error);
  }
  return table;
}

/// The first cell of each model.
static auto getFirstColumn(const ModelMatrix &matrix) {
  return llvm::make_filter_range(matrix.cells, [&](const Cell &cell) {
    return (&cell - matrix.cells.data()) % matrix.devices == 0;
  });
}

static void addQuestions(Page &page, const ModelMatrix &matrix) {
  Table table{{"model", "what to find out"}};
  for (const Cell &cell : getFirstColumn(matrix))
    for (const Mechanism &mechanism : cell.open.mechanisms)
      table.rows.push_back({cell.model, describeMechanism(mechanism)});
  if (!table.rows.empty())
    addTable(page, 2, "Open questions", std::move(table));
}

/// The devices on which a model has the same worst gap share a row.
static Table tabulateGaps(const ModelMatrix &matrix) {
  Table table{
      {"model", "site", "outcome", numeric("largest share"), "devices"}};
  for (ArrayRef<Cell> rest = matrix.cells; !rest.empty();
       rest = rest.drop_front(matrix.devices)) {
    std::map<std::pair<StringRef, Outcome>,
             std::pair<double, std::vector<std::string>>>
        gaps;
    for (const Cell &cell : rest.take_front(matrix.devices)) {
      if (const std::optional<Cell::Gap> &gap = cell.worstGap) {
        auto &[share, devices] = gaps[{gap->site, gap->outcome}];
        share = std::max(share, gap->share);
        devices.push_back(nameColumn(matrix, cell));
      }
    }
    for (const auto &[gap, where] : gaps)
      table.rows.push_back({nameRow(rest.front()), code(gap.first),
                            nameOutcome(gap.second), percent(where.first),
                            llvm::join(where.second, ", ")});
  }
  return table;
}

static Table tabulateJobs(const ModelMatrix &matrix) {
  constexpr size_t mostShown = 30;
  Table table{{"library", "job", numeric("models"), numeric("mean share"),
               numeric("µs in all"), "gain", "devices"}};
  for (const MatrixJob &job : ArrayRef(matrix.jobs).take_front(mostShown))
    table.rows.push_back({job.library->name, describeWork(job.item),
                          std::to_string(job.models.size()), percent(job.share),
                          withDecimals(job.item.savedUs),
                          job.item.gainKnown ? "known" : "at most",
                          llvm::join(job.devices, ", ")});
  return table;
}

/// The devices whose times are of one kind share an item.
static List listBases(const ModelMatrix &matrix) {
  llvm::MapVector<std::string, std::vector<std::string>,
                  std::map<std::string, unsigned>>
      devices;
  for (const Cell &cell : getFirstRow(matrix)) {
    Pricing pricing = cell.pricing;
    pricing.isProvisional = matrix.isProvisional();
    devices[describeTimes(pricing)].push_back(nameColumn(matrix, cell));
  }
  List list;
  for (const auto &[sentence, names] : devices)
    list.items.push_back(codeList(names) + ": " + sentence);
  return list;
}

static bool isRunning(const Cell &cell) {
  return cell.error.empty() && cell.verdict <= ModelVerdict::Slow;
}

/// Why the engine of `cell` is not the best, in one sentence.
static std::string explainRank(const Cell &cell, const Cell &best) {
  constexpr size_t mostSites = 3;
  const Judgement &found = cell.judgement;
  auto list = [](const NameSet &sites) {
    return shortList(sites, mostSites).str() + ".";
  };
  if (!cell.error.empty())
    return "It cannot be set up: " + cell.error + ".";
  if (!found.refusals.empty())
    return *found.refusals.begin();
  if (!found.missing.empty())
    return "It has no kernel for " + list(found.missing);
  if (!found.switchedOff.empty())
    return "It needs enable=" + llvm::join(found.neededSwitches, ",") + ".";
  if (found.isTooLarge)
    return "Not even one sequence fits in memory.";
  if (!cell.open.empty())
    return "The model has open questions.";
  if (!found.doubts.empty())
    return *found.doubts.begin();
  if (!found.unknown.empty())
    return "Its manifest does not say what runs " + list(found.unknown);
  if (cell.isTooLarge && !best.isTooLarge)
    return "This batch does not fit in memory.";
  std::string slow =
      found.slow.empty() ? "." : ", with a slow path at " + list(found.slow);
  if (cell.comparableUs < sameSpeed * best.comparableUs)
    return "RLX cannot tell its speed from the best" + slow;
  return "A step takes " + withDecimals(cell.comparableUs / best.comparableUs) +
         " times as long" + slow;
}

/// For each model on each device, its engines, best first.
static std::vector<std::vector<const Cell *>>
rankAll(const ModelMatrix &matrix) {
  std::vector<std::vector<const Cell *>> rankings;
  for (ArrayRef<Cell> rest = matrix.cells;
       matrix.libraries > 1 && !rest.empty();
       rest = rest.drop_front(matrix.libraries))
    rankings.push_back(rankEngines(rest.take_front(matrix.libraries)));
  return rankings;
}

static ArrayRef<const Cell *> getRunnersUp(ArrayRef<const Cell *> ranked) {
  return ranked.drop_front(isRunning(*ranked.front()) ? 1 : 0);
}

static void addEngines(Page &page, const ModelMatrix &matrix) {
  Table table{{"model", "device", "best", "why not the others"}};
  for (ArrayRef<const Cell *> ranked : rankAll(matrix)) {
    const Cell &best = *ranked.front();
    Text reasons;
    for (const Cell *other : getRunnersUp(ranked))
      reasons += (reasons.spans.empty() ? "" : " ") +
                 code(nameLibrary(matrix, *other)) + ": " +
                 explainRank(*other, best);
    table.rows.push_back(
        {nameRow(best), best.device->name,
         isRunning(best) ? code(nameLibrary(matrix, best)) : "none", reasons});
  }
  if (!table.rows.empty())
    addTable(page, 2, "Engines", std::move(table));
}

static void addCaveats(Page &page, const ModelMatrix &matrix) {
  std::vector<std::string> caveats;
  NameSet said;
  for (const Cell &cell : matrix.cells)
    for (const std::string &text :
         llvm::concat<const std::string>(ArrayRef(cell.error), cell.warnings))
      if (!text.empty() && said.insert(cell.model + text).second)
        caveats.push_back(cell.model + ": " + text);
  addList(page, "Refusals and warnings", caveats);
}

Page rlx::layOut(const ModelMatrix &matrix) {
  auto count = [&](auto holds) {
    return std::to_string(llvm::count_if(matrix.cells, holds));
  };
  Text run = "One step of " + nameRunAtContext(matrix.step);
  if (!matrix.parallelism.isSingleRank())
    run += ", " + nameLayout(matrix.parallelism, " ");
  if (!matrix.enabled.empty())
    run += ", with " + codeList(matrix.enabled);
  Page page{makeTitle("Models by devices", matrix.isProvisional()),
            Paragraph{run + ". Of " + std::to_string(matrix.cells.size()) +
                      " pairs, " + count([](const Cell &cell) {
                        return cell.fits() == true;
                      }) +
                      " fit, " + count([](const Cell &cell) {
                        return cell.nativeShare == 1 && cell.open.empty();
                      }) +
                      " are wholly native, and " + count([](const Cell &cell) {
                        return cell.worstGap.has_value();
                      }) +
                      " have a known gap."}};

  if (matrix.isProvisional())
    page.emplace_back(Paragraph{
        strong("Provisional:") +
        " the rows so marked have open questions, and cover only what RLX "
        "understood of their models."});

  addEngines(page, matrix);
  addTable(page, 2, "Verdicts", tabulateVerdicts(matrix));
  page.emplace_back(Heading{2, "Tokens per second"});
  page.emplace_back(
      Paragraph{"A figure in parentheses does not fit in memory."});
  page.emplace_back(tabulate(matrix, describeSpeed));
  page.emplace_back(listBases(matrix));
  page.emplace_back(Heading{2, "Native share of the step"});
  page.emplace_back(
      Paragraph{"A question mark says that nothing is known of "
                "at least 1% of the step, or that the row is provisional."});
  page.emplace_back(tabulate(matrix, describeNativeShare));

  addQuestions(page, matrix);
  addTable(page, 2, "Kernels to build, by the models that they help",
           tabulateJobs(matrix));
  addTable(page, 2, "Worst gaps", tabulateGaps(matrix));

  Table libraries{{"device", "library", "version"}};
  for (const Cell &cell : getFirstRow(matrix))
    libraries.rows.push_back(
        {cell.device->name, cell.library->name, cell.library->version});
  addTable(page, 2, "Libraries", std::move(libraries));
  addCaveats(page, matrix);
  return page;
}

static void writeCell(JsonWriter &json, const Cell &cell) {
  auto figure = [&](StringRef key, double number) {
    json.field(key, cell.error.empty() ? std::optional(number) : std::nullopt);
  };
  json.field("model", cell.model);
  json.field("device", cell.device->name);
  json.field("library", cell.library->name);
  json.field("error", orNull(cell.error));
  json.field("verdict", stringify(cell.verdict));
  json.field("provisional", !cell.open.empty());
  json.field("fits", cell.fits());
  figure("memory_bytes", cell.memoryBytes);
  figure("total_us", cell.totalUs);
  figure("tokens_per_second", cell.getTokensPerSecond());
  json.field("basis", stringify(cell.pricing.getBasis()));
  writePricing(json, cell.pricing);
  figure("native_share", cell.nativeShare);
  figure("unknown_share", cell.unknownShare);
  if (const std::optional<Cell::Gap> &gap = cell.worstGap)
    json.attributeObject("worst_gap", [&] {
      json.field("site", gap->site);
      json.field("outcome", stringify(gap->outcome));
      json.field("share", gap->share);
    });
  else
    json.field("worst_gap", nullptr);
  json.list("warnings", cell.warnings);
  json.list("missing", cell.judgement.missing);
  json.field("version", cell.library->version);
  json.attributeObject("engine", [&] {
    json.objects(
        "choices", cell.choices, [](JsonWriter &json, const auto &choice) {
          for (auto [key, value] :
               llvm::zip_equal(std::array{"op", "choice", "family"}, choice))
            json.field(key, value);
        });
    writeEngineState(json, cell.engine);
  });
}

static void writeJob(JsonWriter &json, const MatrixJob &job) {
  json.field("library", job.library->name);
  json.field("kind", stringify(job.item.kind));
  json.field("subject", job.item.subject);
  json.field("change", job.item.change);
  json.list("models", job.models);
  json.list("devices", job.devices);
  json.list("sites", job.item.sites);
  json.field("saved_us", job.item.savedUs);
  json.field("gain_known", job.item.gainKnown);
  json.field("share", job.share);
}

void rlx::writeJson(const ModelMatrix &matrix, llvm::raw_ostream &os) {
  writeDocument(os, "rlx.matrix/1", [&](JsonWriter &json) {
    json.field("provisional", matrix.isProvisional());
    json.attributeArray("open_questions", [&] {
      for (const Cell &cell : getFirstColumn(matrix))
        writeQuestions(json, cell.open, cell.model);
    });
    json.field("mode", stringify(matrix.step.mode));
    json.field("rows", matrix.step.rows);
    json.field("context", matrix.step.context);
    writePrompts(json, matrix.step);
    json.field("tp", matrix.parallelism.tp);
    json.field("ep", matrix.parallelism.ep);
    json.field("dp", matrix.parallelism.dp);
    json.list("enabled", matrix.enabled);
    json.objects("cells", matrix.cells, writeCell);
    json.objects(
        "engines", rankAll(matrix),
        [&](JsonWriter &, ArrayRef<const Cell *> ranked) {
          const Cell &best = *ranked.front();
          json.field("model", best.model);
          json.field("device", best.device->name);
          json.field("best", isRunning(best)
                                 ? std::optional(nameLibrary(matrix, best))
                                 : std::nullopt);
          json.objects("others", getRunnersUp(ranked),
                       [&](JsonWriter &, const Cell *other) {
                         json.field("library", nameLibrary(matrix, *other));
                         json.field("reason", explainRank(*other, best));
                       });
        });
    json.objects("work", matrix.jobs, writeJob);
  });
}
