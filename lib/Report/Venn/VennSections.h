//===- VennSections.h - Parts of the Venn that explain it -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_VENN_VENNSECTIONS_H
#define RLX_LIB_REPORT_VENN_VENNSECTIONS_H

#include "Rlx/Analysis/Venn.h"
#include "Rlx/Report/Page.h"

namespace rlx {

/// The verdict, the set-up, the speed of each run, and what to do first.
void addAnswer(Page &page, const Venn &venn);
/// The open questions, and then the jobs.
void addWork(Page &page, const Venn &venn);
/// The sites of each class that need the same thing.
void addBacklog(Page &page, const Venn &venn);
/// The time and the outcome of the sites in each run.
void addSites(Page &page, const Venn &venn);
/// Each adds nothing if it has nothing to say.
void addChanges(Page &page, const Venn &venn);
void addGaps(Page &page, const Venn &venn);
void addFusions(Page &page, const Venn &venn);

/// One piece of work over all runs.
struct Job {
  /// That of the run in which it matters most, with the sites of all.
  WorkItem item;
  /// Of that run.
  double share = 0;
};

/// Without the open questions. Those that unblock come first, then the largest.
/// The kernels behind one switch make one job.
std::vector<Job> mergeJobs(const Venn &venn);
Text describeJob(const Job &job);
/// ", to win back 12% of batch 16"
std::string describeShare(const Job &job);

} // namespace rlx

#endif // RLX_LIB_REPORT_VENN_VENNSECTIONS_H
