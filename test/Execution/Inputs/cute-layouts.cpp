//===- cute-layouts.cpp - CuTe's layouts, as JSON -------------------------===//
// SPDX-License-Identifier: Apache-2.0

// Evaluates NVIDIA's own layouts and descriptors on the host, for
// emulator-layouts.py.

#include <cute/tensor.hpp>

#include <cute/atom/copy_traits_sm90.hpp>
#include <cute/atom/mma_traits_sm89.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

using namespace cute;
using GMMA::Major;

alignas(1024) static char shared[1 << 16];

/// Prints `get(i, j)` as a list of lists.
template <typename Get>
static void printTable(int rows, int columns, Get get) {
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j)
      printf("%s%ld", j ? "," : i ? "],[" : "[[", static_cast<long>(get(i, j)));
  printf("]]");
}

/// For each thread and each of its values, a column-major index.
template <typename Layout>
static void printFragment(const char *name, Layout layout) {
  printf("\"%s\":", name);
  printTable(size<0>(layout), size<1>(layout), layout);
  printf(",\n");
}

template <typename Op>
static void printStore(const char *source, const char *target) {
  printFragment(source, upcast<16>(typename Copy_Traits<Op>::SrcLayout()));
  printFragment(target, upcast<16>(typename Copy_Traits<Op>::DstLayout()));
}

/// A tile of 128 rows of 128 bytes: the byte of each element, and for each step
/// along k, the descriptor.
template <typename T, Major Order, typename Atom, typename Steps>
static void printTile(const char *name, int swizzle, Atom atom, Steps steps) {
  constexpr int depth = 32 / sizeof(T);
  Tensor tile =
      make_tensor(make_smem_ptr(reinterpret_cast<T *>(shared)),
                  tile_to_shape(atom, Shape<_128, Int<4 * depth>>(), steps));
  auto locate = [](auto &element) {
    return reinterpret_cast<char *>(&element) - shared;
  };
  printf("\"%s %d\":{\"bytes\":", name, swizzle);
  printTable(size<0>(tile), size<1>(tile),
             [&](int row, int k) { return locate(tile(row, k)); });
  printf(",\"descriptors\":[");
  for (int step = 0; step < 4; ++step) {
    Tensor slice =
        local_tile(tile, Shape<_128, Int<depth>>(), make_coord(0, step));
    // On the host CuTe leaves the address out, and complains.
    GmmaDescriptor descriptor = GMMA::make_gmma_desc<Order>(slice);
    descriptor.bitfield.start_address_ =
        locate(*raw_pointer_cast(slice.data())) >> 4;
    printf("%s%lu", step ? "," : "", descriptor.desc_);
  }
  printf("]},\n");
}

template <typename T, Major Order, typename Steps = Step<_1, _2>>
static void printTiles(const char *name) {
  printTile<T, Order>(name, 0, GMMA::Layout_INTER_Atom<T, Order>(), Steps());
  printTile<T, Order>(name, 32, GMMA::Layout_SW32_Atom<T, Order>(), Steps());
  printTile<T, Order>(name, 64, GMMA::Layout_SW64_Atom<T, Order>(), Steps());
  printTile<T, Order>(name, 128, GMMA::Layout_SW128_Atom<T, Order>(), Steps());
}

int main() {
  printf("{");
  printTiles<uint16_t, Major::K>("k16");
  printTiles<uint8_t, Major::K>("k8");
  printTiles<uint16_t, Major::MN>("mn16");
  // The other order of atoms exchanges the sizes of the two strides.
  printTiles<uint16_t, Major::MN, Step<_2, _1>>("mn16-by-k");

  using Half = MMA_Traits<SM90_64x128x16_F32F16F16_RS<Major::K, Major::K>>;
  using Byte = MMA_Traits<SM90_64x128x32_F32E4M3E4M3_RS_TN<>>;
  using Warp = MMA_Traits<SM89_16x8x32_F32E4M3E4M3F32_TN>;
  printFragment("wgmma a16", Half::ALayout());
  printFragment("wgmma a8", Byte::ALayout());
  printFragment("wgmma c", Half::CLayout());
  printFragment("mma a", Warp::ALayout());
  printFragment("mma b", Warp::BLayout());
  printFragment("mma c", Warp::CLayout());
  printStore<SM90_U32x4_STSM_N>("stmatrix source", "stmatrix target");
  printStore<SM90_U16x8_STSM_T>("stmatrix.trans source",
                                "stmatrix.trans target");
  printf("\"\":null}\n");
}
