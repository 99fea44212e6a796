//===- Wgmma.cpp - Asynchronous products of warpgroups --------------------===//
// SPDX-License-Identifier: Apache-2.0

// From the PTX ISA's chapter on wgmma, and CuTe's mma_traits_sm90_gmma.hpp.
//
// A wgmma leaves only a token in its registers. The product is computed, from
// what shared memory holds by then, at the wait that completes it, and
// `rlx.wgmma.settle` exchanges the token for the values.

#include "Machine.h"
#include "Numbers.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;
using Accumulators = Warpgroup::Accumulators;
using Product = Warpgroup::Product;
using Type = WgmmaForm::Type;

static constexpr uint32_t chunkBytes = SharedMemory::chunkBytes;
/// Every wgmma takes 64 rows of A, and 32 bytes along k.
static constexpr uint32_t rowsOfA = 64, depthBytes = 32;

std::optional<WgmmaForm> WgmmaForm::parse(StringRef callee) {
  WgmmaForm form;
  if (!callee.consume_front("rlx.wgmma.m64n") ||
      callee.consumeInteger(10, form.columns) || form.columns == 0 ||
      form.columns > 256 || form.columns % 8 != 0)
    return std::nullopt;
  if (callee.consume_front("k16.f16."))
    form.type = Type::F16;
  else if (callee.consume_front("k32.e4m3."))
    form.type = Type::E4M3;
  else if (!callee.consume_front("k16.bf16."))
    return std::nullopt;
  form.hasRegisterA = callee != "ss";
  form.transposesB = callee == "rst";
  // Only 16-bit operands can be transposed.
  if (callee == "ss" || callee == "rs" ||
      (form.transposesB && form.type != Type::E4M3))
    return form;
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

namespace {
/// A matrix in shared memory. A "row" is one of A, or a column of B.
struct SharedOperand {
  SharedOperand(uint64_t descriptor, uint32_t rows, bool isTransposed)
      : start(getField(descriptor, 0)), leading(getField(descriptor, 16)),
        stride(getField(descriptor, 32)),
        swizzleBytes(std::array{16U, 128U, 64U, 32U}[descriptor >> 62]),
        rows(rows), isTransposed(isTransposed) {}
  static uint32_t getField(uint64_t descriptor, unsigned bit) {
    return (descriptor >> bit & 0x3FFF) << 4;
  }

  /// Visits each chunk, with the row and the byte along k of its first element.
  /// A chunk runs along k, or if transposed along 8 rows.
  template <typename Visit>
  void forEachChunk(Visit visit) const {
    for (uint32_t row = 0; row < rows; row += isTransposed ? 8 : 1)
      for (uint32_t byte = 0; byte < depthBytes;
           byte += isTransposed ? 2 : chunkBytes)
        visit(swizzle(start + locate(row, byte), swizzleBytes), row, byte);
  }

  uint32_t locate(uint32_t row, uint32_t byte) const {
    bool isSwizzled = swizzleBytes != chunkBytes;
    if (!isTransposed)
      return row % 8 * swizzleBytes + row / 8 * stride +
             (isSwizzled ? byte : byte / chunkBytes * leading);
    uint32_t k = byte / 2, across = row * 2;
    return across % swizzleBytes + k % 8 * swizzleBytes +
           across / swizzleBytes * (isSwizzled ? leading : stride) +
           k / 8 * (isSwizzled ? stride : leading);
  }

  uint32_t start, leading, stride, swizzleBytes;
  uint32_t rows;
  bool isTransposed;
};

/// An operand as floats, by k and then by row.
struct WideOperand {
  /// Takes a chunk as `SharedOperand::forEachChunk` places it.
  void fill(Type type, const char *chunk, uint32_t row, uint32_t byte,
            bool isTransposed) {
    if (type == Type::E4M3) {
      for (uint32_t i = 0; i < chunkBytes; ++i)
        values[byte + i][row] = widenE4M3(chunk[i]);
      return;
    }
    std::array<uint16_t, 8> halves;
    std::memcpy(halves.data(), chunk, chunkBytes);
    for (auto [i, half] : llvm::enumerate(halves))
      (isTransposed ? values[byte / 2][row + i] : values[byte / 2 + i][row]) =
          type == Type::BF16 ? widenBF16(half) : widenF16(half);
  }

  // The padding keeps the rows of different k apart in the host's cache.
  float values[depthBytes][256 + 16];
};
} // namespace

static SharedOperand getA(const Product &product) {
  return {product.descriptorA, product.form.hasRegisterA ? 0 : rowsOfA,
          /*isTransposed=*/false};
}

static SharedOperand getB(const Product &product) {
  return {product.descriptorB, product.form.columns, product.form.transposesB};
}

/// Each warp has 16 rows, and each four lanes have two of those, 8 apart.
static uint32_t getRow(const Thread &thread, uint32_t half) {
  return thread.index % warpgroupThreads / 32 * 16 + thread.index % 32 / 4 +
         half * 8;
}

static uint32_t locateAccumulator(const Thread &thread, uint32_t index,
                                  uint32_t columns) {
  return getRow(thread, index / 2 % 2) * columns + index / 4 * 8 +
         thread.index % 4 * 2 + index % 2;
}

static std::vector<char> gatherRegisterA(Warp threads) {
  std::vector<char> bytes(size_t{rowsOfA} * depthBytes);
  for (Thread &thread : threads) {
    for (uint32_t index = 0; index < 4; ++index) {
      auto word = thread.get<uint32_t>(1, index);
      std::memcpy(&bytes[getRow(thread, index % 2) * depthBytes +
                         index / 2 * chunkBytes + thread.index % 4 * 4],
                  &word, sizeof(word));
    }
  }
  return bytes;
}

/// Every thread must follow the writes of the operands. Threads that share
/// their history need be asked only twice: two cannot both be the writer.
static SmallVector<const Observer *> findDistinctReaders(Warp threads) {
  SmallVector<const Observer *> readers;
  for (Thread &thread : threads)
    if (llvm::count_if(readers, [&](const Observer *other) {
          return other->history == thread.observer.history &&
                 other->fence.history == thread.observer.fence.history;
        }) < 2)
      readers.push_back(&thread.observer);
  return readers;
}

static void startReading(Warp threads, const Product &product) {
  Thread &first = threads[0];
  SharedMemory &shared = first.block->shared;
  SmallVector<const Observer *> readers = findDistinctReaders(threads);
  for (const SharedOperand &operand : {getA(product), getB(product)})
    operand.forEachChunk([&](uint32_t offset, uint32_t, uint32_t) {
      if (offset + chunkBytes > shared.size())
        return first.trap(formatv("out-of-bounds operand of wgmma at byte {0} "
                                  "of shared memory",
                                  offset));
      first.machine->report(
          first, Machine::Action::Read,
          shared.startAsyncRead({offset, chunkBytes}, readers));
    });
}

//===----------------------------------------------------------------------===//
// Tokens
//===----------------------------------------------------------------------===//

/// A signalling NaN, which no arithmetic gives, with a serial number.
static constexpr uint32_t tokenTag = 0x7FA00000, tokenSerials = 1 << 20;

static std::optional<uint32_t> getToken(const Thread &thread) {
  auto bits = llvm::bit_cast<uint32_t>(thread.accumulators[0]);
  return bits - tokenTag < tokenSerials ? std::optional(bits) : std::nullopt;
}

static Accumulators *findAccumulators(const Thread &thread, uint32_t token) {
  for (Accumulators &accumulators : thread.getWarpgroup().accumulators)
    if (accumulators.token == token)
      return &accumulators;
  thread.trap("a read of accumulators before their wait: a later wgmma has "
              "taken over these registers");
  return nullptr;
}

static Accumulators &createAccumulators(Warpgroup &group, uint32_t columns) {
  // A token may be settled again, so the last few are kept.
  constexpr size_t kept = 8;
  auto oldest = llvm::find_if(group.accumulators,
                              [](Accumulators &old) { return old.isSettled; });
  if (group.accumulators.size() > kept && oldest != group.accumulators.end())
    group.accumulators.erase(oldest);
  return group.accumulators.emplace_back(
      Accumulators{std::vector<float>(size_t{rowsOfA} * columns)});
}

/// What a wgmma adds to: the results of another, or what the registers hold.
static Accumulators *takeAccumulators(Warp threads, uint32_t columns,
                                      bool accumulates) {
  std::optional<uint32_t> token = getToken(threads[0]);
  if (token && accumulates)
    return findAccumulators(threads[0], *token);
  Accumulators &created =
      createAccumulators(threads[0].getWarpgroup(), columns);
  if (accumulates)
    for (Thread &thread : threads)
      for (uint32_t index = 0; index < columns / 2; ++index)
        created.values[locateAccumulator(thread, index, columns)] =
            thread.accumulators[index];
  return &created;
}

static void settle(Thread &thread) {
  std::optional<uint32_t> token = getToken(thread);
  Accumulators *found = token ? findAccumulators(thread, *token) : nullptr;
  if (!found)
    return;
  if (found->productsInFlight != 0)
    return thread.trap("a read of accumulators before their wait: no "
                       "wgmma.wait_group has completed their wgmma");
  found->isSettled = true;
  uint32_t columns = found->values.size() / rowsOfA;
  for (uint32_t index = 0; index < columns / 2; ++index)
    thread.accumulators[index] =
        found->values[locateAccumulator(thread, index, columns)];
}

static void checkSettled(Thread &thread) {
  if (getToken(thread))
    thread.trap("a read of accumulators before their wait: the result of a "
                "wgmma is used without rlx.wgmma.settle");
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

static void issue(Warp threads) {
  Thread &first = threads[0];
  Warpgroup &group = first.getWarpgroup();
  const WgmmaForm &form = first.getSite().wgmma;
  auto getShared = [&](const Thread &thread) {
    return std::tuple(form.hasRegisterA ? 0 : thread.get<uint64_t>(1),
                      thread.get<uint64_t>(2), thread.getFlag(3));
  };
  for (Thread &thread : threads)
    if (getShared(thread) != getShared(first))
      return thread.trap("the threads of a warpgroup give wgmma different "
                         "descriptors or flags");
  auto [a, b, accumulates] = getShared(first);
  if ((a | b) >> 49 & 7)
    return first.trap("a descriptor with a base offset is not emulated");
  if (!group.hasFenced || form.lacksFence)
    return first.trap("missing wgmma.fence: there is none between the last "
                      "write of a wgmma's registers and that wgmma");
  Accumulators *accumulators =
      takeAccumulators(threads, form.columns, accumulates);
  if (!accumulators)
    return;
  accumulators->token = tokenTag + group.tokens++ % tokenSerials;
  accumulators->isSettled = false;
  ++accumulators->productsInFlight;
  for (Thread &thread : threads)
    thread.accumulators[0] = llvm::bit_cast<float>(accumulators->token);
  group.products.push_back(
      {form, accumulators, a, b,
       form.hasRegisterA ? gatherRegisterA(threads) : std::vector<char>(),
       group.groups});
  startReading(threads, group.products.back());
}

/// Four rows of eight sums fit in the vector registers of any host.
static void multiply(MutableArrayRef<float> sums, const WideOperand &a,
                     const WideOperand &b, size_t depth) {
  using Floats = float __attribute__((vector_size(32)));
  size_t columns = sums.size() / rowsOfA;
  for (size_t row = 0; row < rowsOfA; row += 4) {
    for (size_t column = 0; column < columns; column += 8) {
      Floats tile[4], right;
      for (size_t i = 0; i < 4; ++i)
        std::memcpy(&tile[i], &sums[(row + i) * columns + column],
                    sizeof(Floats));
      for (size_t k = 0; k < depth; ++k) {
        std::memcpy(&right, &b.values[k][column], sizeof(Floats));
        for (size_t i = 0; i < 4; ++i)
          tile[i] += a.values[k][row + i] * right;
      }
      for (size_t i = 0; i < 4; ++i)
        std::memcpy(&sums[(row + i) * columns + column], &tile[i],
                    sizeof(Floats));
    }
  }
}

static void complete(const Thread &first, const Product &product) {
  SharedMemory &shared = first.block->shared;
  Stamp stamp = first.machine->stamp(first, warpgroupThreads, /*isAsync=*/true);
  Type type = product.form.type;
  auto read = [&](const SharedOperand &operand, WideOperand &wide) {
    operand.forEachChunk([&](uint32_t offset, uint32_t row, uint32_t byte) {
      wide.fill(type, shared.at(offset), row, byte, operand.isTransposed);
      shared.finishAsyncRead({offset, chunkBytes}, stamp);
    });
  };
  WideOperand a, b;
  read(getA(product), a);
  read(getB(product), b);
  for (uint32_t at = 0; at < product.registerA.size(); at += chunkBytes)
    a.fill(type, &product.registerA[at], at / depthBytes, at % depthBytes,
           /*isTransposed=*/false);
  multiply(product.accumulators->values, a, b, type == Type::E4M3 ? 32 : 16);
  --product.accumulators->productsInFlight;
}

static void waitForGroups(Warp threads) {
  Warpgroup &group = threads[0].getWarpgroup();
  for (auto pending = threads[0].get<uint64_t>(0);
       !group.products.empty() &&
       group.products.front().group + pending < group.groups;
       group.products.pop_front())
    complete(threads[0], group.products.front());
}

std::optional<Semantics> rlx::findWgmmaSemantics(StringRef name) {
  auto together = [](void (*run)(Warp)) {
    return Semantics{.together = run, .group = Semantics::Group::Warpgroup};
  };
  if (WgmmaForm::parse(name))
    return together(issue);
  return llvm::StringSwitch<std::optional<Semantics>>(name)
      .StartsWith("rlx.wgmma.settle.", Semantics{settle})
      .Case(accumulatorUse, Semantics{checkSettled})
      .Case("nvvm.wgmma.fence.sync.aligned", together([](Warp threads) {
              threads[0].getWarpgroup().hasFenced = true;
            }))
      .Case("nvvm.wgmma.commit_group.sync.aligned",
            together([](Warp threads) { ++threads[0].getWarpgroup().groups; }))
      .Case("nvvm.wgmma.wait_group.sync.aligned", together(waitForGroups))
      .Default(std::nullopt);
}
