#pragma once

#include "gpu/description.h"
#include "gpu/recipes.h"
#include "lower/facts.h"

namespace warpglass::lower {

using gpu::Recipe;

/// Chooses among the recipes of the GPU's compiler, for an instruction that accesses no memory.
Recipe recipe_of(const ptx::Instruction& instruction, const Facts& facts,
                 const gpu::Description& gpu);

inline Recipe recipe_named(std::string_view name, const gpu::Description& gpu) {
  return gpu::RecipeBook::of(gpu.compiler.recipes)[name];
}

/// Whether it is a single instruction that runs there.
inline bool is_one(Recipe recipe, gpu::Executor executor) {
  return recipe.size() == 1 && recipe.front().executor == executor;
}

/// Whether a constant that vector arithmetic needs must first be loaded, at some latency.
inline bool loads_constants(const gpu::Description& gpu) {
  return !gpu.compiler.constant_operands && !gpu.compiler.scalar_loads;
}

/// Whether its expansion has a branch in it, across which the compiler moves nothing.
bool has_slow_path(const ptx::Instruction& instruction, const Facts& facts,
                   const gpu::Description& gpu);

/// One warp's multiply-adds in a matrix product, or 0 for any other instruction.
uint32_t matrix_multiply_adds(const ptx::Instruction& instruction);

/// The FP16 multiply-adds that would keep the matrix pipe busy for as long.
double matrix_work(const ptx::Instruction& instruction, const gpu::Description& gpu);

/// One warp's share of what an asynchronous product reads from shared memory.
Bytes shared_operand_bytes(const ptx::Instruction& instruction);

}  // namespace warpglass::lower
