//===- TraceStream.h - A trace's text, a piece at a time ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TRACE_TRACESTREAM_H
#define RLX_LIB_IMPORT_TRACE_TRACESTREAM_H

#include "Rlx/Support/Files.h"

#include <memory>
#include <optional>

struct gzFile_s; // NOLINT(readability-identifier-naming): zlib's name.

namespace rlx {

/// Unpacks and holds only what has been asked for and not yet consumed.
class TraceStream {
public:
  /// Readable bytes after the end of `peek`, which simdjson needs.
  static constexpr size_t padding = 64;

  static Expected<TraceStream> open(StringRef path);

  StringRef peek() const { return {buffer.data() + begin, end - begin}; }
  /// Lengthens, and may move, `peek`. False at the end, or after a fault.
  bool fill();
  void consume(size_t size) { begin += size; }
  /// False if nothing else is left.
  bool skipBlanks();
  /// All the text. Nothing may have been consumed.
  Expected<TextFile> readAll();

  /// The fault that ended the stream early, if any.
  Error getFault() const;
  /// That fault, or else `cause` at the start of `peek`.
  Error fail(const Twine &cause) const;

private:
  TraceStream(StringRef path, gzFile_s *file);
  Position getPosition() const;

  std::string path;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s *)> file;
  std::string buffer;
  size_t begin = 0, end = 0;
  /// Of the buffer's first byte.
  Position origin{1, 1};
  int64_t unpacked = 0;
  std::string fault;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_TRACE_TRACESTREAM_H
