//===- KernelParam.h - What selects a kernel for an op --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_KERNELPARAM_H
#define RLX_SUPPORT_KERNELPARAM_H

#include "Rlx/Support/LLVM.h"

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace rlx {

using ParamValue = std::variant<bool, int64_t, std::string>;
/// By name. Ordered, so that reports are.
using ParamValues = std::map<std::string, ParamValue, std::less<>>;

std::string stringify(const ParamValue &value);

/// The name and type of a parameter, against which manifests are checked.
struct ParamSpec {
  enum class Type : uint8_t { Boolean, Integer, Choice, Format };

  StringRef name;
  Type type;
  std::vector<StringRef> choices;
  /// If there are any, a kernel that does not name the parameter takes only
  /// these values: a manifest cannot vouch for what is newer than itself.
  std::vector<ParamValue> implied = {};
};

/// The parameters of each op that has them, by op name.
using Vocabulary = std::map<StringRef, std::vector<ParamSpec>>;

} // namespace rlx

#endif // RLX_SUPPORT_KERNELPARAM_H
