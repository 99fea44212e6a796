//===- Metadata.h - What ties a trace to sites ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_METADATA_H
#define RLX_RUNTIME_METADATA_H

#include "Rlx/Support/Step.h"
#include "llvm/Support/raw_ostream.h"

#include <optional>
#include <string>
#include <vector>

namespace rlx {

// docs/guides/profiles.md describes each field below under its key.

/// What a launch, a state or a go/done pair stands for.
struct Provenance {
  std::vector<std::string> sites;
  std::optional<int64_t> layer;
  std::string parent;
  std::string location;
};

struct RecordedLaunch : Provenance {
  /// Empty if the engine makes the launch, under a name of its own.
  std::string kernel;
};

/// Some values of a state machine, or else a go/done pair.
struct CircuitProbe : Provenance {
  std::string name;
  /// The state register, or `go`.
  std::string signal;
  std::vector<uint64_t> values;
  std::string done;
  /// The index of `parent`, which comes earlier.
  std::optional<size_t> parentIndex;
};

struct Circuit {
  std::string clock;
  bool samplesOnRise = true;
  std::string start;
  /// May be empty.
  std::string done;
  std::vector<CircuitProbe> probes;
};

struct TraceMetadata {
  /// Identifies the model's sites and their parameters; may be empty.
  std::string fingerprint;
  std::optional<Step> step;
  std::vector<RecordedLaunch> launches;
  std::optional<Circuit> circuit;
};

inline constexpr StringRef metadataSchema = "rlx.metadata/1";

Expected<TraceMetadata> readMetadata(StringRef path);
/// Only for the metadata of a bundle.
void writeJson(const TraceMetadata &metadata, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_RUNTIME_METADATA_H
