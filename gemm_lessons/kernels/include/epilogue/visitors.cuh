// Our tree's nodes as those of CUTLASS's epilogue visitor trees.
#pragma once

#include "config.cuh"  // BLOCK_M/N/K
#include <cutlass/epilogue/fusion/sm90_callbacks_tma_warpspecialized.hpp>
#include "tree.cuh"

namespace fusion = cutlass::epilogue::fusion;

using TileShape = cute::Shape<cute::Int<BLOCK_M>, cute::Int<BLOCK_N>, cute::Int<BLOCK_K>>;

// CUTLASS has its own names for the 16-bit types.
template <typename T>
using Element =
    cute::conditional_t<sizeof(T) == 4, float,
                        cute::conditional_t<IS_BF16<T>, cutlass::bfloat16_t, cutlass::half_t>>;

template <typename T>
Element<T>* elements(T* data) {
  return reinterpret_cast<Element<T>*>(data);
}

// Where the one whole matrix that a tree may read lies. T is void if it reads none.
template <typename T>
struct Rows {
  const T* data;
  int64 stride;
};

// A computing node takes a functor of arrays. This makes one from a function of functions.cuh.
template <auto FUNCTION>
struct Each {
  template <typename Array>
  struct Functor {
    template <typename... More>
    __device__ Array operator()(Array x, const More&... more) const {
#pragma unroll
      for (int i = 0; i < Array::kElements; ++i) {
        x[i] = FUNCTION(x[i], more[i]...);
      }
      return x;
    }
  };
};

// The leaves.
using Product = fusion::Sm90AccFetch;
using Number = fusion::Sm90ScalarBroadcast<float>;
template <typename T>
using OneRow = fusion::Sm90RowBroadcast<0, TileShape, Element<T>, float>;
template <typename T>
using OneColumn = fusion::Sm90ColBroadcast<0, TileShape, Element<T>, float,
                                           cute::Stride<cute::_1, cute::_0, cute::_0>, 1>;
template <typename T>
using WholeMatrix = fusion::Sm90SrcFetch<Element<T>>;

// A function of its children, whose result is a T.
template <auto FUNCTION, typename T, typename... Children>
using Node = fusion::Sm90EVT<fusion::Sm90Compute<Each<FUNCTION>::template Functor, T, float,
                                                 cutlass::FloatRoundStyle::round_to_nearest>,
                             Children...>;
template <auto FUNCTION, typename... Children>
using Compute = Node<FUNCTION, float, Children...>;

// The root must have the result's type.
__device__ inline float same(float x) {
  return x;
}
template <typename Child>
using Rounded = Node<same, Element<Out>, Child>;
