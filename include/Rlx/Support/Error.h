//===- Error.h - Errors that name their place -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_ERROR_H
#define RLX_SUPPORT_ERROR_H

#include "Rlx/Support/LLVM.h"
#include "llvm/ADT/StringExtras.h"

#include <string>

namespace rlx {

/// Line and column count from 1; 0 stands for the file as a whole.
struct Position {
  unsigned line = 0;
  unsigned column = 0;
};

/// A fault in something that the user gave us.
class InputError : public llvm::ErrorInfo<InputError> {
public:
  static char ID; // NOLINT(readability-identifier-naming): ErrorInfo's name.

  InputError(std::string file, Position position, std::string cause)
      : file(std::move(file)), position(position), cause(std::move(cause)) {}

  void log(llvm::raw_ostream &os) const override;
  std::error_code convertToErrorCode() const override;

  std::string file;
  Position position;
  std::string cause;
};

Error inputError(StringRef file, Position position, const Twine &cause);
Error inputError(StringRef file, const Twine &cause);

/// Shortens the user's text to a length that suits a message.
std::string abbreviate(StringRef text);

/// "unknown <what> '<name>'; choose from: a, b"
template <typename Range>
std::string unknownName(StringRef what, StringRef name, const Range &choices) {
  std::string listed = llvm::join(choices, ", ");
  return ("unknown " + what + " '" + abbreviate(name) + "'; " +
          (listed.empty() ? "there are none" : "choose from: " + listed))
      .str();
}

} // namespace rlx

#endif // RLX_SUPPORT_ERROR_H
