//===- Files.h - Reading text, writing atomically -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_FILES_H
#define RLX_SUPPORT_FILES_H

#include "Rlx/Support/Error.h"
#include "Rlx/Support/Limits.h"

namespace rlx {

inline constexpr StringRef utf8ByteOrderMark = "\xEF\xBB\xBF";

/// UTF-8 text without a byte-order mark, and the name that errors give it.
struct TextFile {
  std::string path;
  std::string text;
  /// False for a piece of a binary file, whose lines cannot be quoted.
  bool isWholeFile = true;
  /// For a built-in TOML file, the same values in JSON.
  StringRef json;

  Position positionOf(size_t offset) const;
  Error errorAt(size_t offset, const Twine &cause) const {
    return inputError(path, positionOf(offset), cause);
  }
  /// The text from `position` to the end of its line.
  StringRef lineFrom(Position position) const;
};

/// Removes a line, with its LF, CRLF or CR, from the front of `text`.
inline StringRef takeLine(StringRef &text) {
  StringRef line =
      text.take_until([](char c) { return c == '\n' || c == '\r'; });
  text = text.drop_front(line.size());
  text.consume_front("\r");
  text.consume_front("\n");
  return line;
}

Error tooLarge(StringRef path, int64_t limit);
Error cannotRead(StringRef path, std::error_code code);
Error cannotWrite(StringRef path, std::error_code code);

/// Spells the position in the message, so that no diagnostic loads the file to
/// quote its line.
Error unquotedError(StringRef path, Position position, const Twine &cause);

/// Accepts UTF-8 and UTF-16. Names the cause when the bytes are a Git LFS
/// pointer or a web page, which is what a failed download leaves behind.
Expected<TextFile> decodeText(StringRef path, StringRef bytes,
                              int64_t limit = limits::fileBytes);

/// Stops soon after `limit` bytes, so that an endless pipe ends too. "-" is
/// stdin.
Expected<std::string> readBytes(StringRef path, int64_t limit);

/// Reads and decodes a file of at most `limit` bytes.
Expected<TextFile> readTextFile(StringRef path,
                                int64_t limit = limits::fileBytes);

/// Flushes `os`, and returns what went wrong since it was last asked.
Error takeWriteError(llvm::raw_fd_ostream &os, StringRef name);

/// Fails if it is plain already that `writeAtomically` would.
Error checkWritable(StringRef path);

/// Replaces `path` with `contents`, or fails and leaves it as it was. A link
/// is followed; a device or a pipe is written in place; "-" is stdout.
Error writeAtomically(StringRef path, StringRef contents);

/// The same for paths and their contents, in order. None is replaced until all
/// are on the disk.
Error writeTogether(ArrayRef<std::pair<StringRef, StringRef>> files);

} // namespace rlx

#endif // RLX_SUPPORT_FILES_H
