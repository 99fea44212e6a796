//===- TuningBundle.cpp - The candidates of a run -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TuningBundle.h"

#include "IsolatedOp.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Analysis/Routes.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Dispatch/Candidates.h"
#include "Rlx/Runtime/TuningPlan.h"
#include "mlir/IR/Threading.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

namespace {
/// The ops of the model that have one kernel.
struct Subject {
  IsolatedOp isolated;
  MeasuredOp op;
  std::set<std::string> sites;
  /// Of all of them.
  double boundUs = 0;
};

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

static MeasuredOp describe(Operation *op, const Extents &extents) {
  MeasuredOp described{op->getName().getStringRef().str(), getParams(op),
                       getLaunchRows(op, extents)};
  if (!isa<MatmulOpInterface>(op)) {
    described.mode = extents.getStep().mode;
    described.context = extents.getStep().context;
  }
  return described;
}

/// By key, and within a key by their part in the step, largest first.
static std::map<TuningKey, std::vector<Subject>>
findSubjects(FunctionOpInterface function, Step step, const Device &device) {
  std::map<TuningKey, std::vector<Subject>> subjects;
  Extents extents = analyzeExtents(function, step);
  function.walk([&](Operation *op) {
    std::optional<Workload> workload = getWorkload(op, extents);
    if (!workload)
      return;
    std::vector<Subject> &peers = subjects[TuningKey::get("", *workload)];
    MeasuredOp described = describe(op, extents);
    auto found = llvm::find_if(
        peers, [&](const Subject &peer) { return peer.op == described; });
    Subject &subject =
        found != peers.end()
            ? *found
            : peers.emplace_back(IsolatedOp::isolate(op, extents), described);
    subject.sites.insert(nameSite(op));
    subject.boundUs += getBound(op, extents, device).timeUs;
  });
  for (std::vector<Subject> &peers : llvm::make_second_range(subjects))
    llvm::stable_sort(peers, [](const Subject &a, const Subject &b) {
      return a.boundUs > b.boundUs;
    });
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

Expected<TuningPlan::Shape>
CandidateCompiler::addShape(const IsolatedOp &isolated) {
  Extents extents = isolated.getExtents();
  Workload workload = isolated.getWorkload();
  Cost bound = getBound(isolated.op, extents, device);
  Choice usual = getDefaultChoice(workload, table.target, table.options);
  Choice reference = getReferenceChoice(workload, table.target);
  auto [m, k, n] = workload.shape;
  bool isExact = workload.isF32() && workload.kind == Workload::Kind::Matmul &&
                 getFormat(isolated.op->getResult(0)).element == Element::F32;
  TuningPlan::Shape shape{
      .name =
          workload.kind == Workload::Kind::Matmul
              ? llvm::formatv("{0}x{1}x{2}", m, k, n).str()
              : llvm::formatv("{0}x{1}@{2}", m, k, isolated.step.context).str(),
      .op = describe(isolated.op, extents),
      .bytes = bound.bytes,
      .floorUs = bound.timeUs,
      .tolerance = isExact ? 1e-3 : 2e-2,
      .defaultVariant = usual.str(),
      .referenceVariant = reference.str()};

  std::vector<Choice> choices =
      listCandidates(workload, table.target, table.options.allowsLibraryCalls);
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
    shape.op = subject.op;
  }
  for (const IsolatedOp &neighbour : first.listNeighbours())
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
  for (const auto &[key, subjects] : findSubjects(function, step, device))
    if (Error error =
            compiler.addCase(subjects).moveInto(plan.cases.emplace_back()))
      return error;
  compiler.files.emplace_back(TuningPlan::fileName, plan.str());
  return std::move(compiler.files);
}
