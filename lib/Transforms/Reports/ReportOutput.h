//===- ReportOutput.h - Where and how a report is written -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_REPORTS_REPORTOUTPUT_H
#define RLX_LIB_TRANSFORMS_REPORTS_REPORTOUTPUT_H

#include "Rlx/Report/Page.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// The `output`, `format` and `check` options.
class ReportOutput {
public:
  static Expected<ReportOutput> get(StringRef output, StringRef format,
                                    bool check);

  /// Remembers the command that a failed check suggests.
  void setCommand(mlir::ModuleOp input, StringRef pass,
                  ArrayRef<std::string> options);
  bool showsFigures() const;

  /// Names a file that the report must not replace.
  void protect(StringRef input);

  /// `Result` has a `layOut` and a `writeJson`.
  template <typename Result>
  Error emit(const Result &result) const {
    return render([&] { return layOut(result); },
                  [&](llvm::raw_ostream &os) { writeJson(result, os); });
  }

  /// Writes or checks a further file, under the same rules as the report.
  Error emitBeside(StringRef otherPath, StringRef text) const {
    ReportOutput other = *this;
    other.path = otherPath;
    other.format.clear();
    return check ? other.compare(text) : other.write(text);
  }

private:
  bool isPrinted() const { return path.empty() || path == "-"; }
  Error render(llvm::function_ref<Page()> layOut,
               llvm::function_ref<void(llvm::raw_ostream &)> writeJson) const;
  Error compare(StringRef text) const;
  Error write(StringRef text) const;

  std::string name;
  std::string path;
  std::string format;
  bool check = false;
  std::string command;
  std::vector<std::string> inputs;
};

/// Notes a file that a pass has read or written, which the IR must not replace.
void noteUsedByPass(StringRef path);
bool isUsedByPass(StringRef path);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_REPORTS_REPORTOUTPUT_H
