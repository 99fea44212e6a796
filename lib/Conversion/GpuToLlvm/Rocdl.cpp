//===- Rocdl.cpp - The ops of rlx_gpu on AMD ------------------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// The layouts of fragments are those of AMD's CDNA and RDNA 3 ISAs.
//
//===----------------------------------------------------------------------===//

#include "Intrinsics.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

static Value getFp8Operand(KernelBuilder &b, Value fragment) {
  Scalars words = b.getElements(fragment);
  // FNUZ would read a negative zero as NaN. A magnitude that is not zero
  // carries into the sign's place, and so keeps it.
  constexpr int64_t magnitudes = 0x7F7F7F7F;
  if (b.target.fp8Unit == Fp8Unit::Fnuz)
    for (Scalar &word : words)
      word = word & (((word & magnitudes) + magnitudes) | magnitudes);
  return LLVM::BitcastOp::create(b, b.getI64Type(), b.makeVector(words));
}

namespace {
struct Rocdl : Intrinsics {
  static bool hasWmma(const TargetInfo &target) {
    return target.matrixUnit == MatrixUnit::Wmma;
  }

  void insertDialect(DialectRegistry &registry) const override {
    registry.insert<ROCDL::ROCDLDialect>();
    registerROCDLDialectTranslation(registry);
  }
  Attribute getTargetAttr(MLIRContext *context,
                          const TargetInfo &target) const override {
    return ROCDL::ROCDLTargetAttr::get(context, /*optLevel=*/3, getTriple(),
                                       target.arch, target.features,
                                       /*abiVersion=*/"500");
  }
  StringRef getTriple() const override { return "amdgcn-amd-amdhsa"; }

  Value getThread(KernelBuilder &b) const override {
    return ROCDL::ThreadIdXOp::create(b, b.getI32Type());
  }
  Value getBlock(KernelBuilder &b, unsigned axis) const override {
    if (axis == 0)
      return ROCDL::BlockIdXOp::create(b, b.getI32Type());
    if (axis == 1)
      return ROCDL::BlockIdYOp::create(b, b.getI32Type());
    return ROCDL::BlockIdZOp::create(b, b.getI32Type());
  }
  void barrier(KernelBuilder &b) const override {
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, "workgroup");
    ROCDL::SBarrierOp::create(b);
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire, "workgroup");
  }
  Value shuffle(KernelBuilder &b, Scalar bits, int64_t mask) const override {
    return ROCDL::DsBpermuteOp::create(b, b.getI32Type(), (b.lane() ^ mask) * 4,
                                       bits);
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
                 Type element) const override {
    if (element.isFloat(8))
      return ROCDL::mfma_f32_16x16x32_fp8_fp8::create(
          b, sums.getType(),
          ValueRange{getFp8Operand(b, input), getFp8Operand(b, weight), sums,
                     b.integer(0), b.integer(0), b.integer(0)});
    bool isBF16 = element.isBF16();
    auto halves =
        VectorType::get(2 * countWords(b.target, /*isSum=*/false),
                        isBF16 ? Type(b.getI16Type()) : b.getF16Type());
    SmallVector<Value> arguments{LLVM::BitcastOp::create(b, halves, input),
                                 LLVM::BitcastOp::create(b, halves, weight),
                                 sums};
    Type type = sums.getType();
    if (hasWmma(b.target) && isBF16)
      return ROCDL::wmma_f32_16x16x16_bf16::create(b, type, arguments[0],
                                                   arguments[1], sums);
    if (hasWmma(b.target))
      return ROCDL::wmma_f32_16x16x16_f16::create(b, type, arguments[0],
                                                  arguments[1], sums);
    // No broadcasts.
    arguments.append(3, b.integer(0));
    if (isBF16)
      return ROCDL::mfma_f32_16x16x16bf16_1k::create(b, type, arguments);
    return ROCDL::mfma_f32_16x16x16f16::create(b, type, arguments);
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

const Intrinsics &Intrinsics::getRocdl() {
  static const Rocdl rocdl;
  return rocdl;
}
