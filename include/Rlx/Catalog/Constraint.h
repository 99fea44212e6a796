//===- Constraint.h - The values a kernel accepts -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_CONSTRAINT_H
#define RLX_CATALOG_CONSTRAINT_H

#include "Rlx/Support/KernelParam.h"
#include "llvm/Support/GlobPattern.h"

#include <memory>
#include <optional>

namespace rlx {

class Field;

/// A set of parameter values: the union of its alternatives. One that was
/// never written accepts everything.
class Constraint {
public:
  /// Reads the forms in docs/reference/manifest.md, checked against `spec` if
  /// given.
  static Constraint read(const Field &field, const ParamSpec *spec);
  /// Reads text patterns only.
  static Constraint readPatterns(const Field &field);
  /// Reads integers and ranges only.
  static Constraint readIntegers(const Field &field);

  /// Accepts the implied values of the parameter.
  static Constraint getImplied(const ParamSpec &spec);

  bool accepts(const ParamValue &value) const;
  /// The parameter's value among `values`, which leave out an implied one.
  std::optional<ParamValue> findValue(const ParamValues &values,
                                      StringRef name) const;
  /// The least integer from `size` on that a range holds.
  std::optional<int64_t> findNext(int64_t size) const;
  /// Such as "64, 128 or a multiple of 8 up to 256".
  std::string str() const;

private:
  struct Range {
    std::optional<int64_t> min;
    std::optional<int64_t> max;
    int64_t multipleOf = 1;

    static Range read(const Field &field);
    std::string str() const;
  };
  struct Pattern {
    /// On the heap, because `glob` points into it.
    std::shared_ptr<std::string> text;
    llvm::GlobPattern glob;
  };

  void addPattern(const Field &field, const ParamSpec *spec);

  std::vector<bool> flags;
  std::vector<Range> ranges;
  std::vector<Pattern> patterns;
  std::optional<ParamValue> unstated;
};

/// By parameter name.
using Constraints = std::map<std::string, Constraint, std::less<>>;

/// Whether each constrained parameter has a value, and one that is accepted.
bool satisfies(const ParamValues &values, const Constraints &constraints);

} // namespace rlx

#endif // RLX_CATALOG_CONSTRAINT_H
