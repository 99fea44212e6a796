//===- Intrinsics.cpp - rlx_gpu ops on NVIDIA and AMD ---------------------===//
// SPDX-License-Identifier: Apache-2.0

// The layouts of fragments are those of the PTX ISA (mma.m16n8k16, ldmatrix)
// and of AMD's CDNA and RDNA 3 ISAs.

#include "Intrinsics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

Value rlx::callIntrinsic(KernelBuilder &b, const Twine &name, Type result,
                         ValueRange arguments) {
  StringAttr callee = b.getStringAttr("llvm." + name);
  if (result)
    return LLVM::CallIntrinsicOp::create(b, result, callee, arguments)
        .getResult(0);
  LLVM::CallIntrinsicOp::create(b, callee, arguments);
  return {};
}

Scalars rlx::getElements(KernelBuilder &b, Value vector) {
  Scalars elements;
  for (int64_t index :
       llvm::seq(cast<VectorType>(vector.getType()).getNumElements()))
    elements.push_back(b.wrap(vector::ExtractOp::create(b, vector, index)));
  return elements;
}

Value rlx::makeVector(KernelBuilder &b, ArrayRef<Scalar> elements) {
  auto values = llvm::to_vector_of<Value>(elements);
  return vector::FromElementsOp::create(
      b, VectorType::get(std::ssize(values), values[0].getType()), values);
}

/// Of an intrinsic that returns four of `type`.
static Scalars callForFour(KernelBuilder &b, const Twine &name, Type type,
                           ValueRange arguments) {
  Value tuple = callIntrinsic(b, name,
                              LLVM::LLVMStructType::getLiteral(
                                  b.getContext(), SmallVector<Type>(4, type)),
                              arguments);
  Scalars results;
  for (int64_t index = 0; index < 4; ++index)
    results.push_back(b.wrap(LLVM::ExtractValueOp::create(b, tuple, index)));
  return results;
}

namespace {
struct Nvvm : Intrinsics {
  Value getThread(KernelBuilder &b) const override {
    return callIntrinsic(b, "nvvm.read.ptx.sreg.tid.x", b.getI32Type());
  }
  Value getBlock(KernelBuilder &b, char axis) const override {
    return callIntrinsic(b, "nvvm.read.ptx.sreg.ctaid." + Twine(axis),
                         b.getI32Type());
  }
  void barrier(KernelBuilder &b) const override {
    callIntrinsic(b, "nvvm.barrier.cta.sync.aligned.all", {},
                  Value(b.integer(0)));
  }
  Value shuffle(KernelBuilder &b, Scalar bits, int64_t mask) const override {
    return callIntrinsic(b, "nvvm.shfl.sync.bfly.i32", b.getI32Type(),
                         {b.integer(-1), bits, b.integer(mask), b.integer(31)});
  }

  int64_t countWords(const TargetInfo &, bool isSum) const override {
    return isSum ? 8 : 4;
  }

  /// The four 8x8 quarters, down and then across.
  Scalars loadFragment(KernelBuilder &b, Value tile, Scalar row, Scalar byte,
                       int64_t rowBytes) const override {
    Value address = b.locateInTile(tile, row + b.lane() % 16,
                                   byte + b.lane() / 16 * 16, rowBytes);
    return callForFour(b, "nvvm.ldmatrix.sync.aligned.m8n8.x4.b16",
                       b.getI32Type(), address);
  }

  Scalars loadTransposed(KernelBuilder &b, Value tile, Scalar row, Scalar byte,
                         int64_t rowBytes) const override {
    Value address = b.locateInTile(tile, row + b.lane() / 16 * 8 + b.lane() % 8,
                                   byte + b.lane() / 8 % 2 * 16, rowBytes);
    return callForFour(b, "nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16",
                       b.getI32Type(), address);
  }
  Scalar getRow(KernelBuilder &b, int64_t word) const override {
    return b.lane() / 4 + word / 2 % 2 * 8;
  }
  /// One instruction for each eight rows of the weight.
  Value multiply(KernelBuilder &b, Value input, Value weight, Value sums,
                 bool isBF16) const override {
    auto getPairs = [&](Value fragment) {
      return llvm::map_to_vector(
          getElements(b, fragment), [&](Value word) -> Value {
            return isBF16 ? word
                          : LLVM::BitcastOp::create(
                                b, VectorType::get(2, b.getF16Type()), word);
          });
    };
    SmallVector<Value> weights = getPairs(weight);
    Scalars before = getElements(b, sums);
    Scalars after;
    for (int64_t half = 0; half < 2; ++half) {
      SmallVector<Value> arguments = getPairs(input);
      arguments.append({weights[half], weights[half + 2]});
      llvm::append_range(arguments, ArrayRef(before).slice(4 * half, 4));
      after.append(callForFour(
          b, "nvvm.mma.m16n8k16.row.col." + Twine(isBF16 ? "bf16" : "f32.f32"),
          b.getF32Type(), arguments));
    }
    return makeVector(b, after);
  }

  void storeFragment(KernelBuilder &b, Value address, ArrayRef<Scalar> words,
                     int64_t rowBytes) const override {
    for (int64_t pair = 0; pair < 4; ++pair)
      b.store(b.advance(b.advance(address, getRow(b, 2 * pair), rowBytes),
                        b.lane() % 4 * 2 + pair / 2 * 8, 4),
              words.slice(2 * pair, 2), 8);
  }
};

struct Rocdl : Intrinsics {
  static bool hasWmma(const TargetInfo &target) {
    return target.matrixUnit == MatrixUnit::Wmma;
  }

  Value getThread(KernelBuilder &b) const override {
    return callIntrinsic(b, "amdgcn.workitem.id.x", b.getI32Type());
  }
  Value getBlock(KernelBuilder &b, char axis) const override {
    return callIntrinsic(b, "amdgcn.workgroup.id." + Twine(axis),
                         b.getI32Type());
  }
  void barrier(KernelBuilder &b) const override {
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, "workgroup");
    callIntrinsic(b, "amdgcn.s.barrier", {});
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire, "workgroup");
  }
  Value shuffle(KernelBuilder &b, Scalar bits, int64_t mask) const override {
    return callIntrinsic(b, "amdgcn.ds.bpermute", b.getI32Type(),
                         {(b.lane() ^ mask) * 4, bits});
  }

  int64_t countWords(const TargetInfo &target, bool isSum) const override {
    return hasWmma(target) ? 8 : isSum ? 4 : 2;
  }

  /// A lane has a quarter of a row for MFMA, and a whole one for WMMA.
  Scalars loadFragment(KernelBuilder &b, Value tile, Scalar row, Scalar byte,
                       int64_t rowBytes) const override {
    row = row + b.lane() % 16;
    if (!hasWmma(b.target))
      return b.load(
          b.locateInTile(tile, row, byte + b.lane() / 16 * 8, rowBytes), 8);
    Scalars words = b.load(b.locateInTile(tile, row, byte, rowBytes), 16);
    words.append(b.load(b.locateInTile(tile, row, byte + 16, rowBytes), 16));
    return words;
  }
  Scalars loadTransposed(KernelBuilder &b, Value tile, Scalar row, Scalar byte,
                         int64_t rowBytes) const override {
    if (!hasWmma(b.target))
      row = row + b.lane() / 16 * 4;
    auto load = [&](int64_t down) {
      return b.load(
          b.locateInTile(tile, row + down, byte + b.lane() % 16 * 2, rowBytes),
          2)[0];
    };
    Scalars words;
    for (int64_t word = 0; word < countWords(b.target, /*isSum=*/false);
         ++word) {
      Scalar low = load(2 * word);
      words.push_back(low | (load(2 * word + 1) << 16));
    }
    return words;
  }
  Scalar getRow(KernelBuilder &b, int64_t word) const override {
    return hasWmma(b.target) ? b.lane() / 16 + 2 * word
                             : b.lane() / 16 * 4 + word;
  }

  Value multiply(KernelBuilder &b, Value input, Value weight, Value sums,
                 bool isBF16) const override {
    auto halves =
        VectorType::get(2 * countWords(b.target, /*isSum=*/false),
                        isBF16 ? Type(b.getI16Type()) : b.getF16Type());
    SmallVector<Value> arguments{LLVM::BitcastOp::create(b, halves, input),
                                 LLVM::BitcastOp::create(b, halves, weight),
                                 sums};
    if (hasWmma(b.target))
      return callIntrinsic(
          b, "amdgcn.wmma.f32.16x16x16." + Twine(isBF16 ? "bf16" : "f16"),
          sums.getType(), arguments);
    // No broadcasts.
    arguments.append(3, b.integer(0));
    return callIntrinsic(
        b, "amdgcn.mfma.f32.16x16x16" + Twine(isBF16 ? "bf16.1k" : "f16"),
        sums.getType(), arguments);
  }

  void storeFragment(KernelBuilder &b, Value address, ArrayRef<Scalar> words,
                     int64_t rowBytes) const override {
    for (int64_t word = 0; word < std::ssize(words); ++word)
      b.store(b.advance(b.advance(address, getRow(b, word), rowBytes),
                        b.lane() % 16, 4),
              words[word], 4);
  }
};
} // namespace

const Intrinsics &Intrinsics::get(const TargetInfo &target) {
  static const Nvvm nvvm;
  static const Rocdl rocdl;
  if (target.backend == Backend::Cuda)
    return nvvm;
  return rocdl;
}
