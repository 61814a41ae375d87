#include "device/operators.h"

#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <vector>

#include "support/elf.h"
#include "support/mapped_file.h"
#include "support/python_line.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

using Words = std::initializer_list<std::string_view>;

constexpr std::string_view kOperatorSpace = "_ZN2at4_ops";
constexpr std::string_view kNodeSpace = "_ZN5torch8autograd9generated";
constexpr std::string_view kAccumulation = "_ZN5torch8autograd14AccumulateGrad5apply";
constexpr std::string_view kEngine = "_ZN5torch8autograd6Engine11thread_main";

struct Symbol {
  uintptr_t start;
  std::string name;
};

/// By the address of their ends.
using Symbols = std::map<uintptr_t, Symbol>;

int add_symbols(dl_phdr_info* object, size_t /*size*/, void* symbols) {
  if (!std::string_view(object->dlpi_name).ends_with("/libtorch_cpu.so")) return 0;
  const MappedFile file(object->dlpi_name);
  const elf::SymbolTable table = elf::Object(file.bytes()).symbols(SHT_DYNSYM);
  for (size_t index = 0; const auto symbol = table.at(index); ++index) {
    const std::string_view name = table.name_of(*symbol);
    if ((name.starts_with(kOperatorSpace) && name.find("4callE") != name.npos) ||
        (name.starts_with(kNodeSpace) && name.find("5applyE") != name.npos) ||
        name.starts_with(kAccumulation) || name.starts_with(kEngine)) {
      const uintptr_t start = object->dlpi_addr + symbol->st_value;
      static_cast<Symbols*>(symbols)->emplace(start + symbol->st_size,
                                              Symbol{start, std::string(name)});
    }
  }
  return 1;
}

/// The mangled name's next part, which its length precedes.
std::string part_after(std::string_view space, const std::string& symbol) {
  size_t digits = 0;
  const size_t length = std::stoul(symbol.substr(space.size()), &digits);
  return symbol.substr(space.size() + digits, length);
}

bool remove_suffix(std::string& name, Words suffixes) {
  for (const std::string_view suffix : suffixes) {
    if (name.size() <= suffix.size() || !name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    return true;
  }
  return false;
}

/// From "sum_dim_IntList" to "sum".
std::string without_overload(std::string name) {
  const auto capital = std::ranges::adjacent_find(
      name, [](char first, char second) { return first == '_' && std::isupper(second) != 0; });
  name.erase(capital, name.end());
  while (remove_suffix(name, {"_out", "_dim", "_int", "_layout", "_dtype", "_device", "_self",
                              "_input", "_vec", "_correction"})) {
  }
  return name;
}

std::vector<std::string> identifiers_in(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char letter : text) {
    if (std::isalpha(letter) != 0 || letter == '_' ||
        (std::isdigit(letter) != 0 && !words.back().empty())) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kTypes{
    {{"complex", "complex"},
     {"BFloat16", "bf16"},
     {"bfloat16_t", "bf16"},
     {"Half", "f16"},
     {"half_t", "f16"},
     {"float", "f32"},
     {"double", "f64"},
     {"long", "i64"},
     {"bool", "bool"}}};

std::string type_among(const std::vector<std::string>& words) {
  for (const auto& [written, shown] : kTypes) {
    if (std::ranges::count(words, written) > 0) return "<" + std::string(shown) + ">";
  }
  return "";
}

/// Whether a word of a generic kernel's arguments is only part of the machinery.
bool is_plumbing(const std::string& word) {
  const Words exact{
      "",      "at",       "native",          "anonymous",      "namespace", "std",   "c10", "void",
      "int",   "unsigned", "signed",          "char",           "short",     "u",     "ul",  "true",
      "false", "const",    "binary_internal", "func_wrapper_t", "ReduceOp",  "detail"};
  const Words parts{"gpu_kernel", "naryFunctor", "TensorList",
                    "OpScalar",   "OpList",      "UnaryOpFunctor"};
  return std::ranges::count(exact, word) > 0 ||
         std::ranges::count(kTypes, word, [](const auto& type) { return type.first; }) > 0 ||
         std::ranges::any_of(parts,
                             [&](std::string_view part) { return word.find(part) != word.npos; });
}

std::string operation_in(std::string word) {
  for (const std::string_view prefix :
       {"CUDAFunctorOnSelf_", "CUDAFunctorOnOther_", "CUDAFunctor_", "launch_"}) {
    if (word.starts_with(prefix)) word.erase(0, prefix.size());
  }
  while (remove_suffix(word, {"_cuda", "_impl", "Impl", "_kernel", "Kernel", "CUDA", "Functor",
                              "_functor", "Ops"})) {
  }
  std::string snake;
  for (size_t i = 0; i < word.size(); ++i) {
    if (i > 0 && std::isupper(word[i]) != 0 && std::islower(word[i - 1]) != 0) snake += '_';
    snake += word[i];
  }
  return to_lower(snake);
}

}  // namespace

Operator current_operator() {
  if (!is_python_process()) return {};
  // The caller holds the system's mutex. PyTorch may be imported after the first launch.
  static auto& symbols = *new Symbols;
  if (symbols.empty()) ::dl_iterate_phdr(add_symbols, &symbols);
  if (symbols.empty()) return {};

  Operator outermost;
  std::array<void*, 192> frames{};
  for (const void* frame : std::span(frames.data(), ::backtrace(frames.data(), frames.size()))) {
    const auto address = reinterpret_cast<uintptr_t>(frame) - 1;
    const auto found = symbols.upper_bound(address);
    if (found == symbols.end() || address < found->second.start) continue;
    const std::string& symbol = found->second.name;
    if (symbol.starts_with(kEngine)) return {outermost.name, true};
    outermost.name = symbol.starts_with(kAccumulation) ? "AccumulateGrad"
                     : symbol.starts_with(kNodeSpace)
                         ? part_after(kNodeSpace, symbol)
                         : "aten::" + without_overload(part_after(kOperatorSpace, symbol));
  }
  return outermost;
}

std::string label_of_kernel(const std::string& symbol) {
  const std::string name = demangle(symbol);
  const std::string plain = plain_function_name(symbol);
  const size_t start = name.find(plain + '<');
  if (start == name.npos || (name.find("at::") == name.npos && name.find("pytorch_") == name.npos))
    return "";
  const std::vector<std::string> words =
      identifiers_in(name.substr(start + plain.size(), name.rfind(">(") - start - plain.size()));
  const bool is_foreach = plain == "multi_tensor_apply_kernel";
  const bool is_generic =
      is_foreach || plain == "reduce_kernel" || plain.find("elementwise_") != plain.npos;
  const auto operation = std::ranges::find_if_not(words, is_plumbing);
  if (!is_generic || operation == words.end()) return plain + type_among(words);
  return (is_foreach ? "foreach_" : "") + operation_in(*operation) + type_among(words);
}

}  // namespace warpglass::device
