//===- EngineSections.h - What reports say of an engine's rules -----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_COST_ENGINESECTIONS_H
#define RLX_LIB_REPORT_COST_ENGINESECTIONS_H

#include "ModelSections.h"

namespace rlx {

/// Adds nothing if no rule acted.
void addEngineRules(Page &page, StringRef library, const EngineState &engine);
/// The fields `rules` and `settings`.
void writeEngineState(JsonWriter &json, const EngineState &engine);

/// Whether the engine starts, and with how much cache.
Text describeEngineFit(const EngineFit &engine, bool isCertain);
void writeEngineFit(JsonWriter &json, const EngineFit &engine);

} // namespace rlx

#endif // RLX_LIB_REPORT_COST_ENGINESECTIONS_H
