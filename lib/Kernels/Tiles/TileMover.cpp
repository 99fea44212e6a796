//===- TileMover.cpp - Between fragments and a lane's values --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TileMover.h"

#include "Kernels/Builder/NumberCodecs.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

Scalar TileMover::getRow(int64_t slot) {
  return layout.getRow(b, slot % layout.slots) +
         slot / layout.slots * layout.side;
}

int64_t TileMover::getSlot(RegisterTileType tile, int64_t index) const {
  int64_t down = index / layout.words / (tile.getColumns() / layout.side);
  return down * layout.slots + layout.getSlot(index % layout.words);
}

TileMover::Place TileMover::locate(RegisterTileType tile, int64_t index) {
  int64_t across = index / layout.words % (tile.getColumns() / layout.side);
  int64_t slot = getSlot(tile, index);
  return {getRow(slot),
          layout.getColumn(b, index % layout.words) + across * layout.side,
          slot};
}

Value TileMover::exchange(StringRef name, int64_t bytes,
                          function_ref<void(Value)> write) {
  // The reads of a loop's last turn must be over.
  Block *block = b.getInsertionBlock();
  Operation *parent = block->getParentOp();
  if ((isa<LoopLikeOpInterface>(parent) ||
       parent->getParentOfType<LoopLikeOpInterface>()) &&
      block->getOps<BarrierOp>().empty())
    b.barrier();
  auto buffer = b.reserve(name, warps * bytes).getDefiningOp<SharedOp>();
  buffer.removeOffsetAttr();
  Value own = b.advance(buffer, b.warp(), bytes);
  write(own);
  b.barrier();
  return own;
}

Scalars TileMover::unpack(RegisterTileType tile, ValueRange fragments) {
  Scalars values;
  auto append = [&](ValueRange words) {
    for (Value word : words)
      values.push_back(b.wrap(word));
  };
  auto isPacked = [](Value fragment) {
    return fragment.getDefiningOp<PackOp>() != nullptr;
  };
  if (llvm::all_of(fragments,
                   [](Value own) { return own.getDefiningOp<ZerosOp>(); })) {
    values.assign(fragments.size() * layout.words, b.real(0));
  } else if (llvm::all_of(fragments, isPacked)) {
    for (Value fragment : fragments)
      append(fragment.getDefiningOp<PackOp>().getWords());
  } else if (!b.target.hasOpaqueFragments()) {
    SmallVector<Type> types(layout.words, b.getF32Type());
    for (Value fragment : fragments)
      append(UnpackOp::create(b, types, fragment).getValues());
  } else {
    // Eight more, so that the rows fall in different banks.
    int64_t rowBytes = 4 * (tile.getColumns() + 8);
    Value own = exchange("sums", tile.getRows() * rowBytes, [&](Value address) {
      store(tile, fragments, address, rowBytes);
    });
    while (std::ssize(values) < std::ssize(fragments) * layout.words) {
      auto [row, column, slot] = locate(tile, std::ssize(values));
      values.append(
          b.loadFloats(b.advance(b.advance(own, row, rowBytes), column, 4),
                       layout.getRunLength()));
    }
  }
  return values;
}

Values TileMover::pack(ArrayRef<Scalar> values) {
  auto type = b.getType<FragmentType>(b.getF32Type(), /*isSum=*/true);
  Values fragments;
  for (; !values.empty(); values = values.drop_front(layout.words))
    fragments.push_back(PackOp::create(
        b, type, llvm::to_vector_of<Value>(values.take_front(layout.words))));
  return fragments;
}

Values TileMover::packAsInput(RegisterTileType input, ArrayRef<Scalar> values) {
  auto type = b.getType<FragmentType>(input.getElement(), /*isSum=*/false);
  Element element = input.getElement().isBF16() ? Element::BF16 : Element::F16;
  Values fragments;
  if (b.target.hasOpaqueFragments()) {
    int64_t rowBytes =
        SharedTileType::countRowBytes(input.getColumns(), input.getElement());
    Value own = exchange("input", input.getRows() * rowBytes, [&](Value tile) {
      for (int64_t index = 0; index < std::ssize(values); index += 2) {
        auto [row, column, slot] = locate(input, index);
        b.store(b.locateInTile(tile, row, column * 2, rowBytes),
                encode(b, values.slice(index, 2), element), 4);
      }
    });
    for (int64_t row = 0; row < input.getRows(); row += layout.side)
      for (int64_t at = 0; at < input.getColumns(); at += layout.side)
        fragments.push_back(LoadFragmentOp::create(b, type, own, b.integer(row),
                                                   b.integer(at), rowBytes));
    return fragments;
  }

  for (; !values.empty(); values = values.drop_front(layout.words)) {
    Scalars row;
    for (Scalar value : values.take_front(layout.words)) {
      if (!layout.isInterleaved) {
        row.push_back(value);
        continue;
      }
      // Each lane needs the whole row.
      Scalar other = b.wrap(ShuffleOp::create(b, value, 16));
      Scalar isEven = b.lane() < 16;
      row.append({select(isEven, value, other), select(isEven, other, value)});
    }
    fragments.push_back(PackOp::create(
        b, type, llvm::to_vector_of<Value>(encode(b, row, element))));
  }
  return fragments;
}

Values TileMover::scale(RegisterTileType tile, ValueRange fragments,
                        ValueRange factors) {
  if (!b.target.hasOpaqueFragments()) {
    Scalars values = unpack(tile, fragments);
    for (auto [index, value] : llvm::enumerate(values))
      value = value * b.wrap(factors[getSlot(tile, index)]);
    return pack(values);
  }

  // A diagonal matrix for each row of fragments.
  auto column = b.getType<RegisterTileType>(tile.getRows(), layout.side,
                                            b.getF32Type(), TileLayout::Sums);
  int64_t rowBytes = 4 * layout.side;
  Value own =
      exchange("row scales", tile.getRows() * rowBytes, [&](Value address) {
        Scalars values;
        while (std::ssize(values) < std::ssize(factors) * layout.words) {
          Place place = locate(column, std::ssize(values));
          values.push_back(select(place.row % layout.side == place.column,
                                  b.wrap(factors[place.slot]), 0));
        }
        storeValues(column, values, address, rowBytes);
      });
  Values scaled;
  for (auto [index, fragment] : llvm::enumerate(fragments)) {
    int64_t down = index / (tile.getColumns() / layout.side);
    scaled.push_back(ScaleRowsOp::create(
        b, b.advance(own, b.integer(down), layout.side * rowBytes), fragment));
  }
  return scaled;
}

void TileMover::storeValues(RegisterTileType tile, ArrayRef<Scalar> values,
                            Value address, int64_t rowBytes) {
  int64_t run = std::min<int64_t>(layout.getRunLength(), 2);
  for (int64_t index = 0; index < std::ssize(values); index += run) {
    auto [row, column, slot] = locate(tile, index);
    b.store(b.advance(b.advance(address, row, rowBytes), column, 4),
            encode(b, values.slice(index, run), Element::F32), 4 * run);
  }
}

void TileMover::store(RegisterTileType tile, ValueRange fragments,
                      Value address, int64_t rowBytes) {
  if (layout.isTransposed)
    return storeValues(tile, unpack(tile, fragments), address, rowBytes);
  for (int64_t row = 0; row < tile.getRows(); row += layout.side) {
    for (int64_t at = 0; at < tile.getColumns(); at += layout.side) {
      StoreFragmentOp::create(
          b, b.advance(address, b.integer(row * rowBytes + 4 * at)),
          fragments.front(), rowBytes);
      fragments = fragments.drop_front();
    }
  }
}

Value TileMover::reload(PackOp pack) {
  auto tile = b.getType<RegisterTileType>(layout.side, layout.side,
                                          b.getF32Type(), TileLayout::Sums);
  int64_t rowBytes = 4 * layout.side;
  Value own = exchange("sums", layout.side * rowBytes, [&](Value address) {
    storeValues(tile, unpack(tile, pack.getResult()), address, rowBytes);
  });
  return LoadFragmentOp::create(b, pack.getType(), own, b.integer(0),
                                b.integer(0), rowBytes);
}
