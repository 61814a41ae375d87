#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warpglass::gpu {

/// Where a machine instruction runs.
enum class Executor : uint8_t {
  Fp32,
  Fp64,
  Fp16,
  Special,
  Convert,
  Matrix,
  Integer,
  Multiply,
  WideMultiply,  ///< For all 64 bits of the product.
  HighMultiply,  ///< For the upper 32.
  IntegerOrMultiply,
  Scalar,
  ConstantLoad,  ///< Into a vector register.
  Exchange,      ///< Between lanes.
  Branch,        ///< Round a slow path, at the end of a recipe.
};

struct Ingredient {
  std::string_view name;
  Executor executor{};
  bool starts_stage = false;  ///< It needs the results of the stage before, as do those after it.
  bool is_guard = false;      ///< It is a comparison that guards what follows.
};

/// The machine instructions that one PTX instruction becomes. They live as long as the process.
using Recipe = std::span<const Ingredient>;

/// One file of gpus/recipes.
class RecipeBook {
 public:
  /// The name must be among `compiler_names`.
  static const RecipeBook& of(std::string_view compiler);

  /// For a name such as "f32.div". Fails if the book has none.
  Recipe operator[](std::string_view name) const;
  const auto& recipes() const { return recipes_; }

 private:
  void read(std::string_view compiler);
  std::vector<Ingredient> parse(const std::string& text, const std::string& place) const;

  std::map<std::string, Executor, std::less<>> executors_;
  std::map<std::string, std::vector<Ingredient>, std::less<>> recipes_;
};

std::vector<std::string> compiler_names();

}  // namespace warpglass::gpu
