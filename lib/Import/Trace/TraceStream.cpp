//===- TraceStream.cpp - A trace's text, a piece at a time ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TraceStream.h"

#include "Rlx/Import/Trace.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FormatVariadic.h"

#include <zlib.h>

using namespace rlx;
using llvm::formatv;

/// Small enough to stay in the processor's cache.
static constexpr unsigned pieceBytes = 256 << 10;

TraceStream::TraceStream(StringRef path, gzFile_s *file)
    : path(path), file(file, gzclose) {}

Expected<TraceStream> TraceStream::open(StringRef path) {
  // zlib passes a file that is not packed straight through.
  gzFile file = gzopen(path.str().c_str(), "rbe");
  if (!file)
    return inputError(path, "cannot read: " + llvm::sys::StrError());
  TraceStream stream(path, file);
  stream.fill();
  if (llvm::hasUTF16ByteOrderMark({stream.buffer.data(), stream.end})) {
    Expected<TextFile> decoded = stream.readAll();
    if (!decoded)
      return decoded.takeError();
    stream.end = decoded->text.size();
    stream.buffer = std::move(decoded->text) + std::string(padding, ' ');
  } else if (stream.peek().starts_with(utf8ByteOrderMark)) {
    stream.buffer.erase(0, utf8ByteOrderMark.size());
    stream.end -= utf8ByteOrderMark.size();
  }
  return stream;
}

bool TraceStream::fill() {
  if (!fault.empty())
    return false;
  origin = getPosition();
  buffer.erase(0, begin);
  end -= std::exchange(begin, 0);
  buffer.resize(end + pieceBytes + padding);
  int size = std::max(gzread(file.get(), buffer.data() + end, pieceBytes), 0);
  end += size;
  unpacked += size;

  int code = Z_OK;
  StringRef message = gzerror(file.get(), &code);
  message.consume_front(path + ": ");
  int64_t packed = gzoffset(file.get());
  if (code == Z_BUF_ERROR)
    fault = "the trace is truncated: its gzip stream ends early";
  else if (code != Z_OK)
    fault = ("cannot read: " + message).str();
  else if (unpacked > limits::traceBytes)
    fault = formatv("the trace is larger than the limit of {0} GiB",
                    limits::traceBytes >> 30);
  else if (unpacked > limits::fileBytes && packed > 0 &&
           unpacked / packed > limits::packingRatio)
    fault = formatv("the file unpacks to more than the limit of {0} times its "
                    "size",
                    limits::packingRatio);
  else if (static_cast<int64_t>(end) > limits::traceTextBytes)
    fault = formatv("a table or a value is larger than the limit of {0} MiB",
                    limits::traceTextBytes >> 20);
  return size > 0;
}

bool TraceStream::skipBlanks() {
  do {
    while (begin < end && llvm::isSpace(buffer[begin]))
      ++begin;
  } while (begin == end && fill());
  return begin < end;
}

Expected<TextFile> TraceStream::readAll() {
  while (fill()) {
  }
  if (Error error = getFault())
    return error;
  return decodeText(path, peek(), limits::traceTextBytes);
}

Position TraceStream::getPosition() const {
  StringRef before(buffer.data(), begin);
  unsigned lines = 0;
  size_t lineStart = 0;
  while (size_t next = before.find('\n', lineStart) + 1) {
    lineStart = next;
    ++lines;
  }
  auto columns = static_cast<unsigned>(begin - lineStart);
  return {origin.line + lines, columns + (lines ? 1 : origin.column)};
}

Error TraceStream::getFault() const {
  return fault.empty() ? Error::success() : inputError(path, fault);
}

Error TraceStream::fail(const Twine &cause) const {
  if (Error error = getFault())
    return error;
  return unquotedError(path, getPosition(), cause);
}
