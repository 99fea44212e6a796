//===- Document.h - Checked reading of JSON and TOML ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_DOCUMENT_H
#define RLX_SUPPORT_DOCUMENT_H

#include "Rlx/Support/Files.h"
#include "llvm/Support/JSON.h"

#include <forward_list>
#include <functional>
#include <memory>
#include <optional>

namespace rlx {

class Document;

/// A place in a document, which may hold no value.
///
/// A read that fails records a located error in the document and returns a
/// harmless value. A reader can thus be straight-line code that asks the
/// document once, at the end, for the first error.
class Field {
public:
  /// True if there is a value other than null.
  explicit operator bool() const { return value && !isNull(); }
  bool isNull() const { return is(llvm::json::Value::Null); }
  bool isBoolean() const { return is(llvm::json::Value::Boolean); }
  bool isNumber() const { return is(llvm::json::Value::Number); }
  bool isFinite() const;
  bool isText() const { return is(llvm::json::Value::String); }
  bool isList() const { return is(llvm::json::Value::Array); }
  bool isTable() const { return is(llvm::json::Value::Object); }

  Field operator[](StringRef key) const;
  /// This place, as if it held nothing.
  Field ignored() const { return {*document, nullptr, path}; }
  /// This place if it holds a value other than null, and otherwise `other`.
  Field orElse(const Field &other) const { return *this ? *this : other; }

  /// This place, as if it held a value that was worked out from others.
  Field holding(llvm::json::Value other) const;
  /// Null if absent.
  const llvm::json::Value *getValue() const { return value; }

  /// The keys of a table, sorted; none if absent.
  std::vector<StringRef> keys() const;
  /// Fails on a key that is not one of `known`.
  void allowKeys(ArrayRef<StringRef> known) const;
  /// The items of a list; none if absent.
  std::vector<Field> items() const;
  /// As `items`, but a lone value is a list of one.
  std::vector<Field> oneOrMany() const;

  // These fail if the value is absent.
  int64_t integer(int64_t min, int64_t max) const;
  double number() const;
  double positiveNumber() const;
  bool boolean() const;
  StringRef text() const;
  /// The index of the text in `names`.
  size_t choice(ArrayRef<StringRef> names) const;

  bool booleanOr(bool absent) const { return *this ? boolean() : absent; }
  StringRef textOr(StringRef absent) const { return *this ? text() : absent; }

  /// The whole value; null if absent.
  llvm::json::Value copy() const { return value ? *value : nullptr; }
  /// The value in JSON, shortened for a message.
  std::string spelling() const;
  /// Such as `family[2].point[0].where`.
  StringRef getPath() const { return path; }

  /// Records "<path>: <cause>", unless the document has an error already.
  void fail(const Twine &cause) const;
  /// Fails because the value is absent, or is not `what`.
  void expected(const Twine &what) const;

private:
  friend class Document;
  Field(Document &document, const llvm::json::Value *value, std::string path)
      : document(&document), value(value), path(std::move(path)) {}
  bool is(llvm::json::Value::Kind kind) const {
    return value && value->kind() == kind;
  }

  Document *document;
  const llvm::json::Value *value;
  std::string path;
};

/// The `text` of each.
std::vector<std::string> readTexts(ArrayRef<Field> fields);

/// A parsed JSON or TOML file that still knows where each value was.
class Document {
public:
  /// Also takes the `Infinity` and `NaN` that Python writes.
  static Expected<std::unique_ptr<Document>> parseJson(TextFile file);
  static Expected<std::unique_ptr<Document>>
  readJson(StringRef path, int64_t limit = limits::fileBytes);
  /// Requires the file's `schema` key to be `schema`.
  static Expected<std::unique_ptr<Document>> parseToml(TextFile file,
                                                       StringRef schema);
  /// Makes the error for a fault at a path.
  using Reporter = std::function<Error(StringRef path, const Twine &cause)>;
  /// For values that come from a file of another form, where `report` places
  /// their faults.
  static std::unique_ptr<Document> fromValue(llvm::json::Value value,
                                             Reporter report);

  Field root() { return {*this, &value, ""}; }
  /// Makes `takeError` give the later faults too, up to a limit.
  void keepAllErrors() { keepsAllErrors = true; }
  bool hasError() const { return firstError.has_value(); }
  Error takeError();
  /// The path and the cause of the error that `takeError` would give.
  const std::optional<std::pair<std::string, std::string>> &peekError() const {
    return firstError;
  }
  /// For a reader that reports several faults.
  Error errorAt(StringRef path, const Twine &cause) const;

private:
  friend class Field;
  using Locator = std::optional<Position> (*)(const TextFile &, StringRef path);

  Document(TextFile file, llvm::json::Value value, Locator locate)
      : file(std::move(file)), value(std::move(value)), locate(locate) {}

  bool wantsError() const;
  /// An error that spares the user a quotation of an enormous line.
  static Error errorAt(const TextFile &file, Position position,
                       const Twine &cause);

  TextFile file;
  llvm::json::Value value;
  Locator locate;
  Reporter report;
  /// What `Field::holding` points to.
  std::forward_list<llvm::json::Value> derived;
  /// Path and cause.
  std::optional<std::pair<std::string, std::string>> firstError;
  bool keepsAllErrors = false;
  std::vector<std::pair<std::string, std::string>> laterErrors;
};

} // namespace rlx

#endif // RLX_SUPPORT_DOCUMENT_H
