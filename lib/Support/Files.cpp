//===- Files.cpp - Reading text, writing atomically -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Files.h"

#include "Invocation.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <array>
#include <cerrno>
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

Error rlx::tooLarge(StringRef path, int64_t limit) {
  return inputError(path, "the file is larger than the limit of " +
                              Twine(limit >> 20) + " MiB");
}

Error rlx::cannotRead(StringRef path, std::error_code code) {
  return inputError(path, "cannot read: " + code.message());
}

Error rlx::cannotWrite(StringRef path, std::error_code code) {
  return inputError(path == "-" ? "standard output" : path,
                    "cannot write: " + code.message());
}

Error rlx::unquotedError(StringRef path, Position position,
                         const Twine &cause) {
  return inputError(path, "line " + Twine(position.line) + ", column " +
                              Twine(position.column) + ": " + cause);
}

Expected<TextFile> rlx::decodeText(StringRef path, StringRef bytes,
                                   int64_t limit) {
  if (static_cast<int64_t>(bytes.size()) > limit)
    return tooLarge(path, limit);

  TextFile file{path.str(), {}};
  if (llvm::hasUTF16ByteOrderMark(ArrayRef(bytes.data(), bytes.size()))) {
    // The conversion needs its input aligned.
    std::vector<char> aligned(bytes.begin(), bytes.end());
    if (!llvm::convertUTF16ToUTF8String(aligned, file.text))
      return inputError(path, "the file starts as UTF-16 but is not valid");
  } else {
    bytes.consume_front(utf8ByteOrderMark);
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

Expected<std::string> rlx::readBytes(StringRef path, int64_t limit) {
  bool isStdin = path == "-";
  Expected<fs::file_t> file =
      isStdin ? fs::getStdinHandle() : fs::openNativeFileForRead(path);
  if (!file)
    return cannotRead(path, errorToErrorCode(file.takeError()));
  llvm::scope_exit close([&] {
    if (!isStdin)
      (void)fs::closeFile(*file);
  });

  std::string bytes;
  std::array<char, 16384> piece;
  while (static_cast<int64_t>(bytes.size()) <= limit) {
    Expected<size_t> size = fs::readNativeFile(*file, piece);
    if (!size)
      return cannotRead(path, errorToErrorCode(size.takeError()));
    if (*size == 0)
      break;
    bytes.append(piece.data(), *size);
  }
  return bytes;
}

Expected<TextFile> rlx::readTextFile(StringRef path, int64_t limit) {
  Expected<std::string> bytes = readBytes(path, limit);
  return bytes ? decodeText(path, *bytes, limit) : bytes.takeError();
}

static std::error_code writeAll(llvm::raw_fd_ostream &os, StringRef contents) {
  os << contents;
  os.flush();
  std::error_code code = os.error();
  os.clear_error();
  return code;
}

static std::error_code writeInPlace(StringRef path, StringRef contents) {
  std::error_code code;
  llvm::raw_fd_ostream os(path, code);
  return code ? code : writeAll(os, contents);
}

namespace {
/// The next contents of a file, beside it until they are committed.
/// llvm::writeToOutput would rename over a link, a device or a read-only file,
/// and a bundle has more files than fs::TempFile could keep open.
class Replacement {
public:
  Replacement() = default;
  Replacement(const Replacement &) = delete;
  ~Replacement();

  /// What cannot be replaced is written at once.
  std::error_code stage(StringRef path, StringRef contents);
  std::error_code commit() {
    return temporary.empty() ? std::error_code()
                             : fs::rename(temporary, destination);
  }

private:
  llvm::SmallString<0> temporary, destination;
};
} // namespace

Replacement::~Replacement() {
  if (temporary.empty())
    return;
  (void)fs::remove(temporary);
  llvm::sys::DontRemoveFileOnSignal(temporary);
}

std::error_code Replacement::stage(StringRef path, StringRef contents) {
  fs::file_status status;
  bool exists = !fs::status(path, status);
  if (path == "-" || (exists && !fs::is_regular_file(status)))
    return writeInPlace(path, contents);
  destination = path;
  if (exists) {
    if (std::error_code code = fs::real_path(path, destination))
      return code;
    if (std::error_code code = fs::access(destination, fs::AccessMode::Write))
      return code;
  }

  // createUniqueFile would also replace each % in the user's path. The name is
  // short, since the destination's may be as long as a name can be.
  int descriptor = -1;
  llvm::SmallString<0> name = llvm::sys::path::parent_path(destination), unique;
  fs::createUniquePath(".rlx-%%%%%%%%%%%%%%%%.tmp", unique,
                       /*MakeAbsolute=*/false);
  llvm::sys::path::append(name, unique);
  if (std::error_code code =
          fs::openFileForWrite(name, descriptor, fs::CD_CreateNew))
    return code;
  temporary = std::move(name);
  if (!Invocation::getCurrent().isEmbedded)
    llvm::sys::RemoveFileOnSignal(temporary);
  if (exists)
    (void)fs::setPermissions(descriptor, status.permissions());
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  if (std::error_code code = writeAll(os, contents))
    return code;
  // Or a power cut could leave the new name on an empty file. A network's file
  // system may say only now that it is full; some cannot sync at all.
  if (fsync(descriptor) != 0 && errno != EINVAL && errno != ENOTSUP)
    return llvm::errnoAsErrorCode();
  return {};
}

Error rlx::takeWriteError(llvm::raw_fd_ostream &os, StringRef name) {
  std::error_code code = writeAll(os, "");
  return code ? cannotWrite(name, code) : Error::success();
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
  return code ? cannotWrite(path, code) : Error::success();
}

Error rlx::writeTogether(ArrayRef<std::pair<StringRef, StringRef>> files) {
  std::vector<Replacement> replacements(files.size());
  for (auto [file, replacement] : llvm::zip_equal(files, replacements))
    if (std::error_code code = replacement.stage(file.first, file.second))
      return cannotWrite(file.first, code);
  for (auto [file, replacement] : llvm::zip_equal(files, replacements))
    if (std::error_code code = replacement.commit())
      return cannotWrite(file.first, code);
  return Error::success();
}

Error rlx::writeAtomically(StringRef path, StringRef contents) {
  return writeTogether({{path, contents}});
}
