//===- OpenQuestions.h - What is not known of a model ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_OPENQUESTIONS_H
#define RLX_ANALYSIS_OPENQUESTIONS_H

#include "Rlx/Dialect/RlxDialect.h"

#include <set>

namespace rlx {

/// The part of a model that a question bears on.
struct Reach {
  /// Each is empty if that is not known either.
  std::vector<int64_t> layers;
  std::set<std::string> sites;
  /// A share of the parameters that were counted.
  std::optional<double> weightShare;
};

struct OpenQuestion : Reach {
  QuestionKind kind;
  std::string name, detail;
};

/// Questions that one piece of work would answer.
struct Mechanism : Reach {
  std::string name;
  std::vector<OpenQuestion> questions;
};

/// A report on a model that has any is provisional.
struct OpenQuestions {
  /// The model type first, then what has ops of its own, each by its weights.
  std::vector<Mechanism> mechanisms;

  bool empty() const { return mechanisms.empty(); }
  std::vector<const OpenQuestion *> all() const;
  /// Whether the importer left any, so that the graph may not be the model.
  bool doubtsGraph() const;
  /// Whether the real model might not have this site as the graph has it.
  bool doubts(const std::string &site) const;
};

/// Those that an importer recorded on the roots, and one for each kind of op
/// within them that has no cost model.
OpenQuestions findOpenQuestions(ArrayRef<mlir::Operation *> roots);

} // namespace rlx

#endif // RLX_ANALYSIS_OPENQUESTIONS_H
