//===- StepPlan.cpp - The launches that a trace should show ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Attribution.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace rlx;

std::string rlx::getFingerprint(const Section &section) {
  // A sum, since fusing reorders ops.
  uint64_t sum = 0;
  for (const Site &site : section.sites) {
    if (getFusionKind(site.ops.front()) == FusionKind::View)
      continue;
    std::string key = site.name + " " + site.op;
    for (const auto &[name, value] : site.params)
      key += " " + name + "=" + stringify(value);
    sum += llvm::xxh3_64bits(key) * site.ops.size();
  }
  return llvm::utohexstr(sum, /*LowerCase=*/true, /*Width=*/16);
}

StepPlan::StepPlan(const Model &model, Step step, const Matcher &matcher,
                   Pricing pricing)
    : library(matcher.library),
      run(std::move(
          analyzeVenn(model, {}, step, matcher, pricing).runs.front())) {
  const Section &section = model.getSection(step.mode);
  fingerprint = getFingerprint(section);
  Extents extents = analyzeExtents(section.function, step);
  llvm::DenseMap<Operation *, const SiteRow *> rows;
  for (const SiteRow &row : run.sites)
    for (Operation *op : row.ops)
      rows[op] = &row;

  llvm::DenseMap<Operation *, unsigned> indices;
  llvm::MapVector<Operation *, PlannedOps> regions;
  section.function->walk([&](Operation *op) {
    const SiteRow *row = rows.lookup(op);
    if (!row)
      return;
    indices[op] = ops.size();
    if (!row->launch.empty())
      regions[op->getParentOp()].push_back(ops.size());
    ops.push_back({row, getLayer(op), spellPlace(op->getLoc()),
                   getBound(op, extents, matcher.device).timeUs,
                   getFusionKind(op) == FusionKind::Contraction,
                   getFusionKind(op) == FusionKind::Attention});
  });

  for (PlannedOps &region : llvm::make_second_range(regions))
    fused.push_back({nullptr, std::move(region)});
  for (const FusionRow &row : run.fusions) {
    if (row.status != FusionRow::Status::Applied)
      continue;
    for (ArrayRef<Operation *> group : row.groups) {
      PlannedOps members;
      for (Operation *op : group)
        if (indices.contains(op))
          members.push_back(indices.at(op));
      llvm::sort(members);
      if (!members.empty())
        fused.push_back({row.fusion, std::move(members)});
    }
  }
}

double StepPlan::sumFloors(ArrayRef<unsigned> indices) const {
  double floorUs = 0;
  for (unsigned index : indices)
    floorUs += ops[index].floorUs;
  return floorUs;
}

Activity Activity::of(const StepPlan &plan, ArrayRef<unsigned> ops) {
  Activity activity{{}, PlannedOps(ops)};
  // A residual add joins the norm of the next block, and so belongs there.
  const PlannedOp *leader = &plan.ops[ops.back()];
  for (unsigned index : ops) {
    const PlannedOp &op = plan.ops[index];
    if (!llvm::is_contained(activity.sites, op.row->name))
      activity.sites.push_back(op.row->name);
    if (op.isContraction || op.isAttention)
      leader = &op;
  }
  activity.layer = leader->layer;
  activity.parent = leader->row->getBlock();
  activity.location = leader->location;
  return activity;
}

void ActivityBuilder::assign(size_t index, ArrayRef<unsigned> ops) {
  for (unsigned op : ops) {
    covered[op] = true;
    classes.join(ops.front(), op);
  }
  assigned.emplace_back(index, ops.front());
}

void ActivityBuilder::endStep() {
  std::vector<PlannedOps> members(covered.size());
  for (unsigned op : llvm::seq<unsigned>(covered.size()))
    if (covered[op])
      members[classes.findLeader(op)].push_back(op);
  for (auto [index, op] : assigned) {
    const PlannedOps &ops = members[classes.findLeader(op)];
    auto [entry, isNew] = known.try_emplace(ops, attribution.activities.size());
    if (isNew)
      attribution.activities.push_back(Activity::of(plan, ops));
    attribution.activityOf[index] = entry->second;
  }
  assigned.clear();
  classes = llvm::IntEqClasses(covered.size());
  covered.assign(covered.size(), false);
}
