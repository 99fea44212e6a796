//===- KernelParam.cpp - What selects a kernel for an op ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/KernelParam.h"

std::string rlx::stringify(const ParamValue &value) {
  if (const auto *flag = std::get_if<bool>(&value))
    return *flag ? "true" : "false";
  if (const auto *integer = std::get_if<int64_t>(&value))
    return std::to_string(*integer);
  return std::get<std::string>(value);
}
