//===- JsonWriter.h - JSON with keys in the order written -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_JSONWRITER_H
#define RLX_LIB_SUPPORT_JSONWRITER_H

#include "Characters.h"
#include "Rlx/Support/KernelParam.h"
#include "Rlx/Support/Step.h"
#include "llvm/Support/JSON.h"

namespace rlx {

/// Adds to llvm::json::OStream what reports need of it: text that may not be
/// UTF-8, and numbers without noise in the seventeenth digit.
class JsonWriter : public llvm::json::OStream {
public:
  explicit JsonWriter(llvm::raw_ostream &os) : OStream(os, /*IndentSize=*/2) {}

  void write(StringRef text);
  void write(const char *text) { write(StringRef(text)); }
  void write(const std::string &text) { write(StringRef(text)); }
  void write(bool flag) { value(flag); }
  void write(int64_t integer) { value(integer); }
  void write(double number);
  void write(const ParamValue &param);
  void write(std::nullptr_t) { value(nullptr); }
  /// On one line, since a model has many layers.
  void write(const std::vector<int64_t> &integers);

  template <typename T>
  void write(const std::optional<T> &maybe) {
    maybe ? write(*maybe) : write(nullptr);
  }

  template <typename T>
  void field(StringRef key, const T &content) {
    attributeBegin(key);
    write(content);
    attributeEnd();
  }

  /// An array of plain values.
  template <typename Range>
  void list(StringRef key, const Range &items) {
    attributeArray(key, [&] {
      for (const auto &item : items)
        write(item);
    });
  }

  /// An object of plain values.
  template <typename Range>
  void table(StringRef key, const Range &entries) {
    attributeObject(key, [&] {
      for (const auto &[name, content] : entries)
        field(toUtf8(name), content);
    });
  }

  /// An array of objects, whose fields `writeFields` writes.
  template <typename Range, typename WriteFields>
  void objects(StringRef key, const Range &items, WriteFields writeFields) {
    attributeArray(key, [&] {
      for (const auto &item : items)
        object([&] { writeFields(*this, item); });
    });
  }
};

/// For a field that is null where its text is empty.
inline std::optional<StringRef> orNull(StringRef text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

/// Writes the key `prefill`, unless the step is no prefill or one whole prompt.
void writePrompts(JsonWriter &json, const Step &step);

/// Writes the key `run`.
void writeRun(JsonWriter &json, const Step &step);

/// An object that opens with its schema, and a newline.
void writeDocument(llvm::raw_ostream &os, StringRef schema,
                   llvm::function_ref<void(JsonWriter &)> writeFields);

} // namespace rlx

#endif // RLX_LIB_SUPPORT_JSONWRITER_H
