//===- TuningBundle.cpp - The candidates of a run -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TuningBundle.h"

#include "Conversion/RlxToGpu/Planner.h"
#include "Conversion/RlxToGpu/Signature.h"
#include "Conversion/RlxToGpu/Variants.h"
#include "IsolatedRegion.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Analysis/Routes.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Dispatch/Candidates.h"
#include "Rlx/Runtime/TuningPlan.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

namespace {
/// The ops or fused regions of the model that have the same kernels.
struct Subject {
  IsolatedOp isolated;
  MeasuredOp op;
  /// Empty for an op that runs alone.
  std::string signature;
  std::set<std::string> sites;
  /// Of all of them.
  double boundUs = 0;
  bool isOnlyEvidence = false;
};
/// By key, and within a key by their part in the step, largest first.
using Subjects = std::map<TuningKey, std::vector<Subject>>;

class CandidateCompiler {
public:
  CandidateCompiler(const DispatchTable &table, const Device &device,
                    bool keepsIr)
      : table(table), device(device), keepsIr(keepsIr) {}

  /// `subjects` share a key, and the first is tuned.
  Expected<TuningPlan::Case> addCase(ArrayRef<Subject> subjects);

  Files files;

private:
  Expected<TuningPlan::Shape> addShape(const IsolatedOp &isolated);
  Error emit(ArrayRef<std::pair<std::string, Program>> programs,
             MLIRContext *context);

  const DispatchTable &table;
  const Device &device;
  bool keepsIr;
  size_t shapes = 0;
};
} // namespace

/// A region goes by the name of `rlx.fused`, so that its time is never taken
/// for that of its anchor.
static MeasuredOp describe(Operation *op, Operation *launched,
                           const Extents &extents) {
  MeasuredOp described{launched->getName().getStringRef().str(), getParams(op),
                       getLaunchRows(op, extents)};
  if (isMixer(op)) {
    described.mode = extents.getStep().mode;
    described.context = extents.getStep().context;
  }
  return described;
}

static SmallVector<Operation *> getAnchors(Operation *launched) {
  return llvm::filter_to_vector(getComputingOps(launched), isDispatched);
}

/// Evidence is by op, so the anchors of fused regions are also timed alone,
/// unless the model runs such an op alone anyway.
static void addEvidence(Subjects &subjects, const TuningKey &key,
                        Operation *anchor, const Extents &extents) {
  MeasuredOp described = describe(anchor, anchor, extents);
  for (std::vector<Subject> &peers : llvm::make_second_range(subjects)) {
    for (Subject &peer : peers) {
      if (peer.op != described)
        continue;
      if (peer.isOnlyEvidence)
        peer.sites.insert(nameSite(anchor));
      return;
    }
  }
  subjects[key].push_back({.isolated = IsolatedOp::isolate(anchor, extents),
                           .op = described,
                           .sites = {nameSite(anchor)},
                           .isOnlyEvidence = true});
}

static Subjects findSubjects(FunctionOpInterface function, Step step,
                             const TargetInfo &target, const Device &device) {
  Subjects subjects;
  std::vector<std::pair<TuningKey, Operation *>> fusedAnchors;
  Extents extents = analyzeExtents(function, step);
  KernelSetting setting{target, extents, function.getContext()};
  for (Operation &outer : function.front()) {
    SmallVector<Operation *> ops = getComputingOps(&outer);
    Operation *anchor = findWidestAnchor(ops);
    std::optional<Workload> workload =
        anchor ? getWorkload(anchor, extents) : std::nullopt;
    if (!workload)
      continue;
    TuningKey key = TuningKey::get("", *workload);
    std::vector<Subject> &peers = subjects[key];
    bool isFused = ops.size() > 1;
    MeasuredOp described = describe(anchor, getLaunchedOp(anchor), extents);
    std::string signature =
        isFused ? Signature(ops, std::nullopt, setting).key : "";
    auto found = llvm::find_if(peers, [&](const Subject &peer) {
      return peer.op == described && peer.signature == signature;
    });
    Subject &subject = found != peers.end()
                           ? *found
                           : peers.emplace_back(isolateRegion(anchor, extents),
                                                described, signature);
    subject.boundUs += getBound(&outer, extents, device).timeUs;
    for (Operation *sibling : getAnchors(&outer)) {
      subject.sites.insert(nameSite(sibling));
      if (isFused)
        fusedAnchors.emplace_back(key, sibling);
    }
  }
  for (std::vector<Subject> &peers : llvm::make_second_range(subjects))
    llvm::stable_sort(peers, [](const Subject &a, const Subject &b) {
      return a.boundUs > b.boundUs;
    });
  for (const auto &[key, anchor] : fusedAnchors)
    addEvidence(subjects, key, anchor, extents);
  return subjects;
}

/// Each program has a context of its own, so they compile side by side.
Error CandidateCompiler::emit(
    ArrayRef<std::pair<std::string, Program>> programs, MLIRContext *context) {
  std::vector<std::optional<Expected<Files>>> emitted(programs.size());
  parallelFor(context, 0, programs.size(), [&](size_t index) {
    emitted[index] = emitBundle(programs[index].second, keepsIr);
  });
  Error errors = Error::success();
  for (auto [program, own] : llvm::zip_equal(programs, emitted)) {
    if (!*own) {
      errors = joinErrors(std::move(errors), own->takeError());
      continue;
    }
    for (auto &[name, contents] : **own)
      files.emplace_back(program.first + "/" + name, std::move(contents));
  }
  return errors;
}

/// As the schema of `tuning.json` describes it.
static std::string nameShape(const IsolatedOp &isolated) {
  Workload workload = isolated.getWorkload();
  auto [m, k, n] = workload.shape;
  if (workload.kind != Workload::Kind::Matmul)
    return llvm::formatv("{0}x{1}@{2}", m, k, isolated.step.context);
  std::string name = llvm::formatv("{0}x{1}x{2}", m, k, n);
  for (Operation *sibling : getAnchors(getLaunchedOp(isolated.op)))
    if (sibling != isolated.op)
      name += "+" + std::to_string(getWidth(sibling->getResult(0)));
  if (auto experts = dyn_cast<ExpertLinearOp>(isolated.op))
    name +=
        "@" + std::to_string(isolated.getExtents().getRows(experts.getIds()));
  return name;
}

/// Whether the variants differ only in the order in which they add f32 values.
static bool isExact(const IsolatedOp &isolated) {
  Workload workload = isolated.getWorkload();
  return workload.kind == Workload::Kind::Matmul && workload.isF32() &&
         llvm::all_of(
             getComputingOps(getLaunchedOp(isolated.op)), [](Operation *op) {
               return llvm::all_of(op->getResultTypes(), [](Type type) {
                 return getElementTypeOrSelf(type).isF32();
               });
             });
}

Expected<TuningPlan::Shape>
CandidateCompiler::addShape(const IsolatedOp &isolated) {
  Extents extents = isolated.getExtents();
  Workload workload = isolated.getWorkload();
  Operation *launched = getLaunchedOp(isolated.op);
  Cost bound = getBound(launched, extents, device);
  CascadeOptions options = table.getOptions(workload);
  Choice usual = getDefaultChoice(workload, table.target, options);
  Choice reference = getReferenceChoice(workload, table.target);
  TuningPlan::Shape shape{.name = nameShape(isolated),
                          .op = describe(isolated.op, launched, extents),
                          .bytes = bound.bytes,
                          .floorUs = bound.timeUs,
                          .tolerance = isExact(isolated) ? 1e-3 : 2e-2,
                          .defaultVariant = usual.str(),
                          .referenceVariant = reference.str(),
                          .indexLimits = findIndexLimits(isolated)};
  if (launched != isolated.op)
    for (Operation *op : getComputingOps(launched))
      shape.fusedOps.push_back(op->getName().getStringRef().str());

  std::vector<Choice> choices =
      listCandidates(workload, table.target, options.allowsLibraryCalls);
  llvm::append_values(choices, usual, reference);
  std::vector<std::pair<std::string, Program>> programs;
  for (const Choice &choice : choices) {
    std::string folder = llvm::formatv("candidates/{0}-{1}/{2}", shapes,
                                       shape.name, choice.str());
    llvm::replace(folder, ':', '_');
    if (!shape.folders.emplace(choice.str(), folder).second)
      continue;
    OwningOpRef<func::FuncOp> function = isolated.function.get().clone();
    Expected<Program> program = convertToKernels(
        *function, isolated.step, {table.target, table.options, {}, {choice}});
    if (!program)
      return program.takeError();
    programs.emplace_back(folder, std::move(*program));
  }
  ++shapes;
  if (Error error = emit(programs, isolated.op->getContext()))
    return error;
  return shape;
}

Expected<TuningPlan::Case>
CandidateCompiler::addCase(ArrayRef<Subject> subjects) {
  const IsolatedOp &first = subjects.front().isolated;
  Workload workload = first.getWorkload();
  TuningPlan::Case tuned{workload.getOpToken(), workload.getBucket()};
  for (const Subject &subject : subjects) {
    TuningPlan::Shape &shape = tuned.shapes.emplace_back();
    if (Error error = addShape(subject.isolated).moveInto(shape))
      return error;
    llvm::append_range(shape.sites, subject.sites);
    shape.isOnlyEvidence = subject.isOnlyEvidence;
    // Some parameters depend on an op's neighbours in the model.
    if (subject.signature.empty())
      shape.op = subject.op;
  }
  for (const IsolatedOp &neighbour : listRegionNeighbours(first))
    if (Error error = addShape(neighbour).moveInto(tuned.shapes.emplace_back()))
      return error;
  return tuned;
}

Expected<Files> rlx::emitCandidates(FunctionOpInterface function, Step step,
                                    const DispatchTable &table,
                                    const Device &device, bool keepsIr) {
  const TargetInfo &target = table.target;
  TuningPlan plan{device.name, target.arch, target.chip, target.backend,
                  device.multiprocessors};
  CandidateCompiler compiler(table, device, keepsIr);
  for (const auto &[key, subjects] :
       findSubjects(function, step, target, device))
    if (Error error =
            compiler.addCase(subjects).moveInto(plan.cases.emplace_back()))
      return error;
  compiler.files.emplace_back(TuningPlan::fileName, plan.str());
  return std::move(compiler.files);
}
