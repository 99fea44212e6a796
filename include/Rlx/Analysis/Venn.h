//===- Venn.h - The Kernel Venn of a model --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_VENN_H
#define RLX_ANALYSIS_VENN_H

#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Footprint.h"
#include "Rlx/Analysis/Matcher.h"
#include "Rlx/Analysis/Pricing.h"
#include "Rlx/Analysis/Verdict.h"

namespace rlx {

using NameSet = std::set<std::string>;

/// A site of a compared model.
struct Usage {
  std::string model;
  std::string site;
};

/// A change under which a site would be native.
struct Remedy {
  enum class Kind : uint8_t { Enable, KvDtype, Shard, Pad };
  Kind kind;
  /// An option as it is typed, or the padded sizes.
  std::string change;
  const Family *family;
};
StringRef stringify(Remedy::Kind kind);

/// What a report says of a site, in short.
struct SiteState {
  SiteClass siteClass;
  Outcome outcome;
  std::string family;
  double timeUs;
};

/// One site in one run.
struct SiteRow : SiteKey {
  int64_t count = 0;
  std::vector<int64_t> layers;
  /// The tokens of one launch.
  int64_t rows = 1;
  std::vector<mlir::Operation *> ops;
  /// Summed over `count`. The bytes are those of the ops as they stand.
  Cost cost;
  Basis basis = Basis::Bound;
  /// The estimate for a fast kernel, whatever runs the site or was measured.
  double nativeUs = 0;
  /// The time of a kernel that does nothing but what the op needs.
  double boundUs = 0;
  /// What one launch of a slow path keeps in memory.
  double temporaryBytes = 0;
  double share = 0;
  /// What it would add to launch each row alone.
  double perRowAddedUs = 0;
  /// If no kernel takes these rows at once, the family that takes a single one.
  const Family *perRowFamily = nullptr;
  Match match;
  /// Per compared model that runs the same kernel, the site at which it does.
  std::vector<Usage> sharedWith;
  std::vector<Remedy> remedies;
  /// In the baseline.
  std::optional<SiteState> before;
};

/// Where the ops of one of the library's fusions occur at the same sites.
struct FusionRow {
  enum class Status : uint8_t { Applied, Off, Refused };
  const EngineFusion *fusion;
  Status status;
  Finding finding;
  std::vector<std::string> sites;
  std::vector<SmallVector<mlir::Operation *>> groups;
  /// In bytes and launches, if it is applied.
  double savedUs = 0;
};
StringRef stringify(FusionRow::Status status);

/// One kernel, or one op that has none, in the diagram of a run.
struct KernelTime {
  /// A family and the values that select its kernel; or else an op.
  std::string name;
  /// Those of the target, or else of the compared models.
  NameSet sites;
  /// Unset on a side that does not run it. The second is the mean over the
  /// compared models.
  std::optional<double> targetUs, comparedUs;
};

struct Run {
  Step step;
  double totalUs = 0;
  /// In the baseline.
  std::optional<double> beforeUs;
  /// Counts the weights, KV cache and state, and the largest temporary.
  double memoryBytes = 0;
  /// Longest first.
  std::vector<SiteRow> sites;
  /// Longest first, by the target and then by the compared models.
  std::vector<KernelTime> kernels;
  std::vector<FusionRow> fusions;
  /// Sites that the library does not run at all, and that are left out.
  NameSet skipped;
  Judgement judgement;
  /// Set if the run surely does not fit.
  std::optional<Misfit> misfit;
  /// What the engine adds to `totalUs` outside its kernels, if that is known.
  std::optional<double> hostUs;

  double getTokensPerSecond() const {
    return totalUs > 0 ? 1e6 * static_cast<double>(step.rows) / totalUs : 0;
  }
  double sumShares(llvm::function_ref<bool(const SiteRow &)> counts) const;
};

/// Sites that are launched once per row.
struct BatchingFlag {
  Step step;
  NameSet sites;
  /// The manifest's entry; null if a batched kernel is lacking.
  const PerRowPath *declared = nullptr;
  double addedUs = 0;
  /// The added time over the run's total, which leaves this time out.
  double share = 0;
};

enum class WorkKind : uint8_t {
  Build,
  Parameterize,
  AddPolicy,
  ReplaceFallback,
  Enable,
  Unpad,
  Tune,
  Batch,
  /// Answer the open questions of one mechanism.
  Investigate,
};

StringRef stringify(WorkKind kind);

/// One job, summed over the sites of one run that it helps.
struct WorkItem {
  Step step;
  WorkKind kind;
  /// A family, or an op that has none.
  std::string subject;
  std::string change;
  NameSet sites;
  /// The sites' whole time, unless `gainKnown`.
  double savedUs = 0;
  bool gainKnown = true;
  /// Within its run, from 1.
  int64_t rank = 0;
  /// Whether some of its sites have no kernel at all until it is done.
  bool unblocks = false;
  /// The shell command with which RLX compiles the sites itself, if it can.
  /// `analyzeVenn` leaves this to its caller.
  std::string command{};
};

/// The sites of one class that need the same thing, over all runs.
struct BacklogItem {
  SiteClass siteClass;
  std::string subject;
  std::string change;
  NameSet sites;
  /// The largest share that they take together, and the run in which they do.
  double share = 0;
  Step step;
};

struct SiteChange {
  Step step;
  std::string site;
  std::optional<SiteState> before, after;
};

struct Changes {
  /// Those of the baseline.
  std::string model, device, library;
  std::vector<SiteChange> sites;
};

/// Points into the library and the device that it was made from.
struct Venn {
  const Device *device;
  const Library *library;
  NameSet enabled;
  ModelInfo target;
  Pricing pricing;
  std::vector<ModelInfo> compared;
  /// The target's sites that have a weight or a cache.
  std::vector<SiteKey> precision, draftPrecision;
  /// The estimate's assumptions; the importer's are in `target`.
  std::vector<std::string> assumptions;
  /// How often each op occurs that has no cost model.
  std::map<std::string, int64_t> unpriced;
  std::vector<Run> runs;
  // Each is sorted, largest first; but the work starts with any open questions.
  std::vector<BatchingFlag> flags;
  std::vector<WorkItem> work;
  std::vector<BacklogItem> backlog;

  // `analyzeVenn` leaves these to its caller.
  WorkingSizes workingSizes;
  std::optional<Changes> changes;
  /// Whether a page lists the sites that need nothing.
  bool showsAllSites = false;

  Footprint footprint;
  /// Over all runs.
  Judgement judgement;
  /// One sequence if not even that fits, or else the least run that does not.
  std::optional<Misfit> misfit;
  /// False if most ops, or most of a step, have no cost model. Pages then give
  /// no time.
  bool hasStepTime = true;
};

Venn analyzeVenn(const Model &target, ArrayRef<Model> compared,
                 ArrayRef<Step> steps, const Matcher &matcher,
                 Pricing pricing = {});

} // namespace rlx

#endif // RLX_ANALYSIS_VENN_H
