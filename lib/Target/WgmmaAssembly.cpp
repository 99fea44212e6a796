//===- WgmmaAssembly.cpp - Turns calls into wgmma -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "WgmmaAssembly.h"
#include "Conversion/GpuToLlvm/Hopper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace {
/// One statement, whose outputs are the elements of a call's result.
class Statement {
public:
  explicit Statement(CallInst &call)
      : b(&call), type(cast<FixedVectorType>(call.getType())),
        constraints(type->getNumElements(), "=f") {}

  std::string getOutputs() const { return list(0, type->getNumElements()); }
  /// Has the outputs start with these values.
  void tie(Value *vector) {
    for (unsigned index : seq(type->getNumElements()))
      add(b.CreateExtractElement(vector, index), std::to_string(index));
  }
  /// Returns how the text names the operand.
  std::string addOperand(Value *value) {
    size_t first = constraints.size();
    auto *vector = dyn_cast<FixedVectorType>(value->getType());
    if (!vector) {
      add(value, "l");
      return "$" + std::to_string(first);
    }
    for (unsigned index : seq(vector->getNumElements()))
      add(b.CreateExtractElement(value, index), "r");
    return list(first, constraints.size());
  }
  Value *emit(StringRef text);

private:
  static std::string list(size_t begin, size_t end) {
    auto name = [](size_t index) { return "$" + std::to_string(index); };
    return "{" + join(map_to_vector(seq(begin, end), name), ", ") + "}";
  }
  void add(Value *input, std::string constraint) {
    inputs.push_back(input);
    constraints.push_back(std::move(constraint));
  }

  IRBuilder<> b;
  FixedVectorType *type;
  SmallVector<std::string> constraints;
  SmallVector<Value *> inputs;
};
} // namespace

Value *Statement::emit(StringRef text) {
  SmallVector<Type *> members(type->getNumElements(), type->getElementType());
  auto *signature = FunctionType::get(
      members.size() == 1 ? members[0]
                          : StructType::get(b.getContext(), members),
      map_to_vector(inputs, [](Value *input) { return input->getType(); }),
      /*isVarArg=*/false);
  CallInst *outputs = b.CreateCall(
      InlineAsm::get(signature, text, join(constraints, ",") + ",~{memory}",
                     /*hasSideEffects=*/true),
      inputs);
  outputs->setConvergent();
  Value *result = PoisonValue::get(type);
  for (unsigned index : seq(type->getNumElements()))
    result = b.CreateInsertElement(
        result,
        members.size() == 1 ? outputs : b.CreateExtractValue(outputs, index),
        index);
  return result;
}

/// `name` is `settle.COUNT`, or else such as `m64n128k16.bf16.ss`.
static Value *expand(CallInst &call, StringRef name) {
  Statement statement(call);
  if (name.starts_with("settle")) {
    statement.tie(call.getArgOperand(0));
    return statement.emit("");
  }
  auto [shape, rest] = name.split('.');
  auto [element, form] = rest.split('.');
  bool accumulates = cast<ConstantInt>(call.getArgOperand(3))->isOne();
  if (accumulates)
    statement.tie(call.getArgOperand(0));
  std::string a = statement.addOperand(call.getArgOperand(1));
  std::string b = statement.addOperand(call.getArgOperand(2));
  // Only 16-bit operands in shared memory say whether they are transposed.
  StringRef transposes = element == "e4m3" ? ""
                         : form == "ss"    ? ", 0, 0"
                         : form == "rs"    ? ", 0"
                                           : ", 1";
  return statement.emit(
      formatv("wgmma.mma_async.sync.aligned.{0}.f32.{1}.{1} {2}, {3}, {4}, "
              "{5}, 1, 1{6};",
              shape, element, statement.getOutputs(), a, b,
              static_cast<int>(accumulates), transposes)
          .str());
}

void rlx::inlineWgmma(Module &module) {
  for (Function &function : make_early_inc_range(module)) {
    StringRef name = function.getName();
    if (!name.consume_front(wgmmaPrefix))
      continue;
    for (User *user : make_early_inc_range(function.users())) {
      auto *call = cast<CallInst>(user);
      call->replaceAllUsesWith(expand(*call, name));
      call->eraseFromParent();
    }
    function.eraseFromParent();
  }
}
