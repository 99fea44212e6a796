//===- Provisional.h - How reports tell of open questions -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_COST_PROVISIONAL_H
#define RLX_LIB_REPORT_COST_PROVISIONAL_H

#include "Rlx/Analysis/OpenQuestions.h"
#include "Rlx/Report/Page.h"
#include "Support/JsonWriter.h"

namespace rlx {

/// A page's first line, which says whether the report is provisional.
Heading makeTitle(Text title, bool isProvisional);

/// "3 open questions"
std::string countQuestions(const OpenQuestions &open);
/// The job of answering a mechanism's questions, in a line.
Text describeMechanism(const Mechanism &mechanism);
/// For a report that has no verdict of its own; adds nothing if there are no
/// questions.
void addProvisionalNotice(Page &page, const OpenQuestions &open);
/// A section with a row for each mechanism, unless there are none.
void addOpenQuestions(Page &page, unsigned level, const OpenQuestions &open);

/// The items of `open_questions`, each with the `model` if one is given.
void writeQuestions(JsonWriter &json, const OpenQuestions &open,
                    std::optional<StringRef> model = std::nullopt);
/// The keys `provisional` and `open_questions`.
void writeOpenQuestions(JsonWriter &json, const OpenQuestions &open);

} // namespace rlx

#endif // RLX_LIB_REPORT_COST_PROVISIONAL_H
