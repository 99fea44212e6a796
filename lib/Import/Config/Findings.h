//===- Findings.h - What an import assumed, and left open -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_FINDINGS_H
#define RLX_LIB_IMPORT_CONFIG_FINDINGS_H

#include "Rlx/Dialect/RlxAttributes.h"
#include "Rlx/Support/LLVM.h"
#include "Rlx/Support/Limits.h"
#include "llvm/ADT/SetVector.h"

#include <set>

namespace rlx {

/// As `QuestionAttr`.
struct Question {
  QuestionKind kind;
  std::string name, detail, mechanism;
  std::vector<std::string> sites;
  std::vector<int64_t> layers;
};

/// What becomes an opaque op, and the name of the question that it raised.
struct Unknown {
  std::string what, question;
};

/// Keeps each finding once, in the order in which they were made.
class Findings {
public:
  void assume(const Twine &assumption) { assumptions.insert(assumption.str()); }
  /// For what the user should see, whether or not it leaves anything open.
  void warn(const Twine &warning) { warnings.insert(warning.str()); }
  /// For a question that some warning covers already.
  void note(Question question) {
    if (!asked.emplace(question.kind, question.name).second)
      return;
    int64_t unlisted = std::ssize(asked) - limits::openQuestions + 1;
    if (unlisted > 1)
      questions.back() = {question.kind, "(more)",
                          std::to_string(unlisted) +
                              " more questions are not listed.",
                          "further questions"};
    else
      questions.push_back(std::move(question));
  }
  void ask(Question question) {
    warn(question.detail);
    note(std::move(question));
  }

  ArrayRef<std::string> getAssumptions() const {
    return assumptions.getArrayRef();
  }
  ArrayRef<std::string> getWarnings() const { return warnings.getArrayRef(); }
  ArrayRef<Question> getQuestions() const { return questions; }

private:
  using Sentences = llvm::SetVector<std::string, std::vector<std::string>,
                                    std::set<std::string>>;

  Sentences assumptions, warnings;
  std::vector<Question> questions;
  std::set<std::pair<QuestionKind, std::string>> asked;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_FINDINGS_H
