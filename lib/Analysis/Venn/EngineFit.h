//===- EngineFit.h - Whether an engine starts with a model ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_VENN_ENGINEFIT_H
#define RLX_LIB_ANALYSIS_VENN_ENGINEFIT_H

#include "Rlx/Analysis/Footprint.h"
#include "Rlx/Analysis/Matcher.h"

namespace rlx {

/// An integer that the engine's rules have set.
int64_t getCount(const EngineState &engine, StringRef name, int64_t absent);

/// The caches and state of one sequence, in the engine's whole pages.
double countSequenceBytes(const Sizes &sizes, const EngineState &engine,
                          int64_t context);

/// `model` is as the engine's rules left it. The device needs a `memoryGB`.
EngineFit analyzeEngineFit(const Model &model, const Matcher &matcher,
                           int64_t context);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_VENN_ENGINEFIT_H
