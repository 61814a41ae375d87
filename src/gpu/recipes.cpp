#include "gpu/recipes.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "gpu/document.h"
#include "support/error.h"

namespace warpglass::gpu {
namespace {

constexpr std::string_view kInstructions = "instructions.";
constexpr std::string_view kGuard = ":guard";

Executor executor_named(std::string_view name, const std::string& place) {
  using enum Executor;
  constexpr std::pair<std::string_view, Executor> kNames[] = {
      {"fp32", Fp32},
      {"fp64", Fp64},
      {"fp16", Fp16},
      {"special", Special},
      {"convert", Convert},
      {"matrix", Matrix},
      {"integer", Integer},
      {"multiply", Multiply},
      {"wide_multiply", WideMultiply},
      {"high_multiply", HighMultiply},
      {"integer_or_multiply", IntegerOrMultiply},
      {"scalar", Scalar},
      {"constant_load", ConstantLoad},
      {"exchange", Exchange},
      {"branch", Branch}};
  for (const auto& [known, executor] : kNames) {
    if (known == name) return executor;
  }
  fail("{}: no instruction can run on '{}'", place, name);
}

}  // namespace

const RecipeBook& RecipeBook::of(std::string_view compiler) {
  // Never destroyed, since kernels may still be timed while the process exits.
  static const auto& books = *[] {
    auto* all = new std::map<std::string_view, RecipeBook>;
    for (const BuiltinDocument& document : builtin_recipes())
      (*all)[document.name].read(document.name);
    return all;
  }();
  return books.at(compiler);
}

void RecipeBook::read(std::string_view compiler) {
  const auto documents = builtin_recipes();
  const auto document = std::ranges::find(documents, compiler, &BuiltinDocument::name);
  if (document == documents.end()) fail("there are no recipes of '{}'", compiler);
  const std::string origin = fmt::format("gpus/recipes/{}.toml", compiler);
  for (const Setting& setting : parse_document(document->text, origin)) {
    if (setting.key == "base") {
      read(setting.value);
    } else if (setting.key.starts_with(kInstructions)) {
      const Executor executor =
          executor_named(std::string_view(setting.key).substr(kInstructions.size()), setting.place);
      std::istringstream names(setting.value);
      for (std::string name; names >> name;) executors_[name] = executor;
    } else {
      recipes_[setting.key] = parse(setting.value, setting.place);
    }
  }
}

std::vector<Ingredient> RecipeBook::parse(const std::string& text, const std::string& place) const {
  std::vector<Ingredient> ingredients;
  std::istringstream words(text);
  bool starts_stage = false;
  for (std::string word; words >> word;) {
    const bool ends_stage = word.ends_with(';');
    if (ends_stage) word.pop_back();
    const bool is_guard = word.ends_with(kGuard);
    if (is_guard) word.resize(word.size() - kGuard.size());
    const auto known = executors_.find(word);
    if (known == executors_.end()) fail("{}: {} is not under [instructions]", place, word);
    ingredients.push_back(
        {known->first, known->second, std::exchange(starts_stage, ends_stage), is_guard});
  }
  return ingredients;
}

Recipe RecipeBook::operator[](std::string_view name) const {
  const auto found = recipes_.find(name);
  if (found == recipes_.end()) fail("the compiler has no recipe for {}", name);
  return found->second;
}

std::vector<std::string> compiler_names() {
  std::vector<std::string> names;
  for (const BuiltinDocument& document : builtin_recipes()) names.emplace_back(document.name);
  return names;
}

}  // namespace warpglass::gpu
