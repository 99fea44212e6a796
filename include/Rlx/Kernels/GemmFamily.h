//===- GemmFamily.h - An algorithm for multiplying matrices ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_KERNELS_GEMMFAMILY_H
#define RLX_KERNELS_GEMMFAMILY_H

#include "Rlx/Dispatch/VariantRules.h"
#include "Rlx/Kernels/Matrix.h"

namespace rlx {

/// Takes the sum at a row and a column, both within the result.
using Epilogue =
    llvm::function_ref<void(Scalar row, Scalar column, Scalar sum)>;

/// Sums that lie in shared memory: a few rows, and all columns of the block.
struct AccumulatorRows {
  int64_t slots;
  /// The row of the result, which may be past its end.
  std::function<Scalar(Scalar slot)> getRow;
  std::function<Scalar(Scalar slot, Scalar column)> read;
  /// If set, it gives up to eight at once, from a multiple of their number.
  std::function<KernelBuilder::Scalars(Scalar slot, Scalar column,
                                       int64_t count)>
      readRun{};
};

class GemmTiles;

/// What every family computes. A block sums the part of k that its third index
/// names, of `splits` equal ones.
struct Gemm {
  int64_t m, k, n;
  Matrix input, weight;
  bool isWeightByColumns;
  int64_t splits;
  Epilogue finish;
  /// If set, the matrix unit calls this instead, in all threads of the block.
  llvm::function_ref<void(const AccumulatorRows &)> finishWindow;
  /// How often a block of a GEMV with an n x k weight goes on to further
  /// columns.
  int64_t passes = 1;
  /// The type in which a matrix unit takes both operands.
  Element unitElement = Element::F32;
  /// As `finish`, for `runLength` adjacent sums from a multiple of that, so
  /// that stores are wide.
  llvm::function_ref<void(Scalar row, Scalar column, ArrayRef<Scalar> sums)>
      finishRun{};
  int64_t runLength = 1;
  /// For a family that starts early. It waits for the earlier kernels, runs the
  /// ops before the product in all threads, and gives the input.
  llvm::function_ref<Matrix()> awaitInput{};
  /// Only for RLX's own persistent families.
  GemmTiles *tiles = nullptr;
};

/// The first two dimensions of the grid, and the threads of a block.
struct Geometry {
  int64_t blocksX, blocksY, threads;
};

/// What a family is told of a product before it writes any code.
struct GemmOperands {
  int64_t m;
  MatrixLayout weight;
  bool isWeightByColumns;
  const TargetInfo &target;
};

/// The part of the result that one block computes.
struct GemmBlock {
  /// How the ops that are fused in get the sums.
  enum class Exit : uint8_t {
    /// One by one, through `finish`.
    Sums,
    /// Also through `finishWindow`, if that is set.
    Windows,
    /// One by one. The block has all rows, and so can run the ops before it.
    AllRows
  };

  int64_t rows, columns;
  Exit exit = Exit::Sums;
  /// Only the last two exits need this.
  int64_t threads = 0;
  /// What a split of k must be a multiple of; 0 if the family cannot split.
  int64_t splitGrain = 0;
  /// Whether it loads weights before it calls `Gemm::awaitInput`.
  bool startsEarly = false;
  /// Whether a block goes from tile to tile by itself.
  bool isPersistent = false;
};

/// The half of a family that writes kernels. RLX stacks sibling weights,
/// gathers each expert's tokens, skips unused rows and runs the fused ops. The
/// block with the indices x and y computes the x-th columns of the y-th rows.
class GemmFamily {
public:
  virtual ~GemmFamily() = default;

  /// The start of its kernels' names.
  virtual StringRef getName() const = 0;
  virtual GemmBlock getBlock(const Choice &, const GemmOperands &) const = 0;
  virtual Geometry emit(KernelBuilder &b, const Gemm &product,
                        const Choice &choice) const = 0;
};

/// `family` must live as long as `rules` do.
void registerFamily(std::shared_ptr<const VariantRules> rules,
                    const GemmFamily &family);

/// Adds a family that is both a `GemmFamily` and its `VariantRules`, for the
/// rest of the process. Call it once, before any pass runs.
template <typename Family>
void registerFamily() {
  auto family = std::make_shared<Family>();
  registerFamily(family, *family);
}

} // namespace rlx

#endif // RLX_KERNELS_GEMMFAMILY_H
