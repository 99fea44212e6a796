//===- Nvvm.cpp - The ops of rlx_gpu on NVIDIA ----------------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// The layouts of fragments are those of the PTX ISA (mma.m16n8k16, ldmatrix).
//
//===----------------------------------------------------------------------===//

#include "Intrinsics.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

Value rlx::callNvvm(KernelBuilder &b, StringRef name, ValueRange operands,
                    Type result) {
  StringAttr whole = b.getStringAttr("llvm.nvvm." + name);
  return (result ? LLVM::CallIntrinsicOp::create(b, result, whole, operands)
                 : LLVM::CallIntrinsicOp::create(b, whole, operands))
      .getResults();
}

static Type getFour(Type type) {
  return LLVM::LLVMStructType::getLiteral(type.getContext(),
                                          SmallVector<Type>(4, type));
}

static Scalars takeFour(KernelBuilder &b, Value tuple) {
  Scalars parts;
  for (int64_t index = 0; index < 4; ++index)
    parts.push_back(b.wrap(LLVM::ExtractValueOp::create(b, tuple, index)));
  return parts;
}

static Scalars loadMatrices(KernelBuilder &b, Value address,
                            NVVM::MMALayout layout) {
  return takeFour(b, NVVM::LdMatrixOp::create(
                         b, getFour(b.getI32Type()), address, 4, layout,
                         b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                         NVVM::LdStMatrixEltType::B16));
}

namespace {
struct Nvvm : Intrinsics {
  void insertDialect(DialectRegistry &registry) const override {
    registry.insert<NVVM::NVVMDialect>();
    registerNVVMDialectTranslation(registry);
  }
  Attribute getTargetAttr(MLIRContext *context,
                          const TargetInfo &target) const override {
    return NVVM::NVVMTargetAttr::get(context, /*optLevel=*/3, getTriple(),
                                     target.arch, target.features);
  }
  StringRef getTriple() const override { return "nvptx64-nvidia-cuda"; }

  Value getThread(KernelBuilder &b) const override {
    return NVVM::ThreadIdXOp::create(b, b.getI32Type());
  }
  Value getBlock(KernelBuilder &b, unsigned axis) const override {
    if (axis == 0)
      return NVVM::BlockIdXOp::create(b, b.getI32Type());
    if (axis == 1)
      return NVVM::BlockIdYOp::create(b, b.getI32Type());
    return NVVM::BlockIdZOp::create(b, b.getI32Type());
  }
  void barrier(KernelBuilder &b) const override { NVVM::Barrier0Op::create(b); }
  Value shuffle(KernelBuilder &b, Scalar bits, int64_t mask) const override {
    return NVVM::ShflOp::create(b, b.getI32Type(), b.integer(-1), bits,
                                b.integer(mask), b.integer(31),
                                NVVM::ShflKind::bfly, UnitAttr());
  }
  void copy(KernelBuilder &b, Value target, Value source,
            Scalar bytes) const override {
    NVVM::CpAsyncOp::create(b, target, source, 16,
                            NVVM::LoadCacheModifierKind::CG, bytes);
  }
  void commit(KernelBuilder &b) const override {
    NVVM::CpAsyncCommitGroupOp::create(b);
  }
  void wait(KernelBuilder &b, unsigned pending) const override {
    NVVM::CpAsyncWaitGroupOp::create(b, pending);
  }

  int64_t countWords(const TargetInfo &, bool isSum) const override {
    return isSum ? 8 : 4;
  }

  /// The four 8x8 quarters, down and then across.
  Scalars loadFragment(KernelBuilder &b, Value tile, Scalar row, Scalar byte,
                       int64_t rowBytes) const override {
    Value address = b.locateInTile(tile, row + b.lane() % 16,
                                   byte + b.lane() / 16 * 16, rowBytes);
    return loadMatrices(b, address, NVVM::MMALayout::row);
  }

  Scalars loadTransposed(KernelBuilder &b, Value tile, Scalar row, Scalar byte,
                         int64_t rowBytes) const override {
    Value address = b.locateInTile(tile, row + b.lane() / 16 * 8 + b.lane() % 8,
                                   byte + b.lane() / 8 % 2 * 16, rowBytes);
    return loadMatrices(b, address, NVVM::MMALayout::col);
  }
  Scalar getRow(KernelBuilder &b, int64_t word) const override {
    return b.lane() / 4 + word / 2 % 2 * 8;
  }
  /// One instruction for each eight rows of the weight.
  Value multiply(KernelBuilder &b, Value input, Value weight, Value sums,
                 Type element) const override {
    auto getWords = [&](Value fragment) {
      return llvm::map_to_vector(
          b.getElements(fragment), [&](Value word) -> Value {
            return element.isF16() ? LLVM::BitcastOp::create(
                                         b, VectorType::get(2, element), word)
                                   : word;
          });
    };
    SmallVector<Value> weights = getWords(weight);
    Scalars before = b.getElements(sums);
    Scalars after;
    Type result = getFour(b.getF32Type());
    NVVM::MMATypes type =
        element.isBF16() ? NVVM::MMATypes::bf16 : NVVM::MMATypes::f16;
    for (int64_t half = 0; half < 2; ++half) {
      SmallVector<Value> left = getWords(input),
                         right{weights[half], weights[half + 2]};
      auto own = llvm::to_vector_of<Value>(ArrayRef(before).slice(4 * half, 4));
      // The op of the nvvm dialect does not take FP8 yet.
      after.append(takeFour(
          b,
          element.isFloat(8)
              ? callNvvm(b, "mma.m16n8k32.row.col.f32.e4m3.e4m3.f32",
                         llvm::to_vector(llvm::concat<Value>(left, right, own)),
                         result)
              : NVVM::MmaOp::create(
                    b, result, left, right, own, {16, 8, 16},
                    /*b1Op=*/std::nullopt, /*intOverflow=*/std::nullopt,
                    std::array{type, type},
                    std::array{NVVM::MMALayout::row, NVVM::MMALayout::col})));
    }
    return b.makeVector(after);
  }

  void storeFragment(KernelBuilder &b, Value address, ArrayRef<Scalar> words,
                     int64_t rowBytes) const override {
    for (int64_t pair = 0; pair < 4; ++pair)
      b.store(b.advance(b.advance(address, getRow(b, 2 * pair), rowBytes),
                        b.lane() % 4 * 2 + pair / 2 * 8, 4),
              words.slice(2 * pair, 2), 8);
  }
};
} // namespace

const Intrinsics &Intrinsics::getNvvm() {
  static const Nvvm nvvm;
  return nvvm;
}
