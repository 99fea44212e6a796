//===- Files.cpp - Reading text, writing atomically -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

#include <array>
#include <unistd.h>

using namespace rlx;
namespace fs = llvm::sys::fs;

Position TextFile::positionOf(size_t offset) const {
  StringRef before = StringRef(text).take_front(offset);
  size_t lineStart = before.rfind('\n') + 1;
  return {static_cast<unsigned>(before.count('\n') + 1),
          static_cast<unsigned>(before.size() - lineStart + 1)};
}

StringRef TextFile::lineFrom(Position position) const {
  StringRef rest = text;
  for (unsigned line = 1; line < position.line; ++line)
    rest = rest.split('\n').second;
  return rest.split('\n').first.substr(position.column - 1);
}

Expected<TextFile> rlx::decodeText(StringRef path, StringRef bytes,
                                   int64_t limit) {
  if (static_cast<int64_t>(bytes.size()) > limit)
    return inputError(path, "the file is larger than the limit of " +
                                Twine(limit >> 20) + " MiB");

  TextFile file{path.str(), {}};
  if (llvm::hasUTF16ByteOrderMark(ArrayRef(bytes.data(), bytes.size()))) {
    // The conversion needs its input aligned.
    std::vector<char> aligned(bytes.begin(), bytes.end());
    if (!llvm::convertUTF16ToUTF8String(aligned, file.text))
      return inputError(path, "the file starts as UTF-16 but is not valid");
  } else {
    bytes.consume_front("\xEF\xBB\xBF");
    file.text = bytes;
  }

  size_t offset = file.text.find('\0');
  if (offset != std::string::npos || !llvm::json::isUTF8(file.text, &offset))
    return inputError(path, "byte " + Twine(offset) +
                                " is not text; save the file as UTF-8");
  StringRef start = StringRef(file.text).ltrim();
  if (start.empty())
    return inputError(path, "the file is empty");
  if (start.starts_with("version https://git-lfs"))
    return inputError(path, "this is a Git LFS pointer, not the file itself; "
                            "run 'git lfs pull'");
  if (start.starts_with_insensitive("<!doctype html") ||
      start.starts_with_insensitive("<html"))
    return inputError(path, "this is an HTML page, probably from a failed "
                            "download; fetch the raw file");
  return file;
}

Expected<TextFile> rlx::readTextFile(StringRef path, int64_t limit) {
  auto cannotRead = [&](Error error) {
    return inputError(path, "cannot read: " + toString(std::move(error)));
  };
  Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return cannotRead(file.takeError());
  llvm::scope_exit close([&] { (void)fs::closeFile(*file); });

  // In pieces, so that an endless pipe stops at the limit too.
  std::string bytes;
  std::array<char, 16384> piece;
  while (static_cast<int64_t>(bytes.size()) <= limit) {
    Expected<size_t> size = fs::readNativeFile(*file, piece);
    if (!size)
      return cannotRead(size.takeError());
    if (*size == 0)
      break;
    bytes.append(piece.data(), *size);
  }
  return decodeText(path, bytes, limit);
}

static Error writeAll(llvm::raw_fd_ostream &os, StringRef contents) {
  os << contents;
  os.flush();
  std::error_code code = os.error();
  os.clear_error();
  return llvm::errorCodeToError(code);
}

static Error writeInPlace(StringRef path, StringRef contents) {
  std::error_code code;
  llvm::raw_fd_ostream os(path, code);
  return code ? llvm::errorCodeToError(code) : writeAll(os, contents);
}

static Error replace(StringRef path, StringRef contents,
                     std::optional<fs::perms> permissions) {
  Expected<fs::TempFile> temporary = fs::TempFile::create(path + ".%%%%%%.tmp");
  if (!temporary)
    return temporary.takeError();
  if (permissions)
    (void)fs::setPermissions(temporary->FD, *permissions);
  llvm::raw_fd_ostream os(temporary->FD, /*shouldClose=*/false);
  if (Error error = writeAll(os, contents))
    return llvm::joinErrors(std::move(error), temporary->discard());
  // Or a power cut could leave the new name on an empty file.
  (void)fsync(temporary->FD);
  return temporary->keep(path);
}

// llvm::writeToOutput would rename over a link, a device or a read-only file.
static Error write(StringRef path, StringRef contents) {
  if (path == "-")
    return writeInPlace(path, contents);
  fs::file_status status;
  if (fs::status(path, status))
    return replace(path, contents, std::nullopt);
  if (!fs::is_regular_file(status))
    return writeInPlace(path, contents);

  llvm::SmallString<256> resolved;
  if (std::error_code code = fs::real_path(path, resolved))
    return llvm::errorCodeToError(code);
  if (std::error_code code = fs::access(resolved, fs::AccessMode::Write))
    return llvm::errorCodeToError(code);
  return replace(resolved, contents, status.permissions());
}

Error rlx::checkWritable(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  std::error_code code;
  if (fs::is_directory(path))
    code = std::make_error_code(std::errc::is_a_directory);
  else if (path != "-")
    code = fs::access(fs::exists(path) ? path
                      : folder.empty() ? "."
                                       : folder,
                      fs::AccessMode::Write);
  return code ? inputError(path, "cannot write: " + code.message())
              : Error::success();
}

Error rlx::writeAtomically(StringRef path, StringRef contents) {
  if (Error error = write(path, contents))
    return inputError(path, "cannot write: " + toString(std::move(error)));
  return Error::success();
}
