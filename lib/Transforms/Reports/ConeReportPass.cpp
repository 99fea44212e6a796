//===- ConeReportPass.cpp - rlx-cone-report -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ReportPass.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Report/ConeReport.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Transforms/Passes.h"
#include "llvm/Support/Path.h"

namespace rlx {
#define GEN_PASS_DEF_CONEREPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

static std::string getTitle(ModuleOp module, ArrayRef<Operation *> roots) {
  auto *dialect = module.getContext()->getLoadedDialect<RlxDialect>();
  if (roots.size() == 1) {
    if (ModelAttr model = dialect->getModelAttrHelper().getAttr(roots[0]))
      return model.getName().str();
    if (StringRef name = getTargetName(roots[0]); !name.empty())
      return name.str();
  }
  auto file = module.getLoc()->findInstanceOf<FileLineColLoc>();
  return file ? llvm::sys::path::stem(file.getFilename()).str() : "module";
}

namespace {
struct ConeReportPass
    : ReportPass<rlx::impl::ConeReportPassBase<ConeReportPass>> {
  using ReportPass::ReportPass;

  Expected<MiningOptions> parseMiningOptions();
  Error run() override;
};
} // namespace

Expected<MiningOptions> ConeReportPass::parseMiningOptions() {
  MiningOptions options;
  if (Error error =
          parseCount("max-depth", maxDepth, options.maxDepth, limits::coneDepth)
              .moveInto(options.maxDepth))
    return error;
  if (Error error = parseCount("min-depth", minDepth,
                               std::min(options.minDepth, options.maxDepth),
                               limits::coneDepth)
                        .moveInto(options.minDepth))
    return error;
  if (options.minDepth > options.maxDepth)
    return optionError("min-depth", "must not exceed max-depth, which is " +
                                        Twine(options.maxDepth));
  if (Error error =
          parseCount("min-count", minCount, options.minCount, INT32_MAX)
              .moveInto(options.minCount))
    return error;
  if (Error error = parseCount("top", top, options.top, INT32_MAX, /*min=*/0)
                        .moveInto(options.top))
    return error;
  if (Error error =
          checkChoices("mine", *mine, {"patterns", "motifs", "fusions"}))
    return error;
  return options;
}

Error ConeReportPass::run() {
  Expected<MiningOptions> options = parseMiningOptions();
  if (!options)
    return options.takeError();
  Expected<Step> step = planOneStep(getStepOptions(), getOptionsLoc());
  if (!step)
    return step.takeError();
  Expected<ReportSetup> setup = setUpModule(spellOptions(
      minDepth, maxDepth, minCount, top, mine, modes, verifyRows, prefillRows));
  if (!setup)
    return setup.takeError();
  Expected<SmallVector<Operation *>> roots =
      selectRoots(setup->module, target, step->mode);
  if (!roots)
    return roots.takeError();

  DataflowGraph graph(*roots);
  Mining mining{getTitle(setup->module, *roots),
                graph.size(),
                graph.getParts(),
                *options,
                &setup->device,
                *step};
  auto wants = [&](StringRef section) {
    return mine.empty() || llvm::is_contained(mine, section);
  };
  if (wants("patterns"))
    mining.cones = mineCones(graph, *options);
  if (wants("motifs"))
    mining.motifs = mineMotifs(graph, *options);
  if (mine.empty() && graph.size() > limits::nodesForFusions) {
    mining.fusions = {.search = Fusions::Search::Skipped};
  } else if (wants("fusions")) {
    mining.fusions = mineFusions(graph, *options, {setup->device, *step});
    for (const Fusion &fusion : mining.fusions->rows) {
      std::string finding = describe(fusion);
      emitRemark(fusion.location) << finding;
      remark::missed(fusion.location, nameRemark("Fusion"))
          << StringRef(finding);
    }
  }
  mining.open = findOpenQuestions(*roots);
  return emit(*setup, mining, mining.open);
}
