#include "api/opencl/compiler.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/opencl/capabilities.h"
#include "api/opencl/xe_extension.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace warpglass::api::opencl {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCacheKind = "opencl";

/// A folder for one tool's inputs and outputs.
class Workspace {
 public:
  Workspace() {
    const Cache cache(kCacheKind);
    path_ = cache.path_of("work-XXXXXX");
    if (::mkdtemp(path_.data()) == nullptr) fail("cannot make the folder {}", path_);
    hold_ = cache.hold_folder(fs::path(path_).filename().string());
  }
  ~Workspace() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  const std::string& path() const { return path_; }

  std::string add(const std::string& name, std::string_view contents) const {
    const fs::path file = fs::path(path_) / fs::path(name).relative_path().lexically_normal();
    if (!file.lexically_normal().native().starts_with(
            fs::path(path_).lexically_normal().native())) {
      throw BuildFailure{fmt::format("error: the header name {} leads out of its folder\n", name)};
    }
    fs::create_directories(file.parent_path());
    write_file(file, contents);
    return file;
  }

  /// Runs a tool that takes `-o FILE`, and returns that file.
  std::string run(std::vector<std::string> words, std::string& log) const {
    if (!find_on_path(words[0]))
      fail("OpenCL programs need {}, which is missing: install clang-19", words[0]);
    const std::string output = path_ + "/output";
    words.insert(words.end(), {"-o", output});
    const ToolResult result = run_tool(words);
    log += result.output + result.errors;
    if (result.exit_status != 0 || !fs::exists(output)) throw BuildFailure{log};
    return read_file(output, kGiB);
  }

 private:
  std::string path_;
  Descriptor hold_;
};

fs::path library_directory() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&library_directory), &own);
  return fs::path(own.dli_fname).parent_path();
}

std::string linker_path() { return library_directory() / "warpglass-opencl-link"; }
std::string builtins_path() { return library_directory() / "opencl-builtins.bc"; }
std::string libclc_path() { return library_directory() / "opencl-libclc.bc"; }

/// A portable build has clang inside its linker.
std::vector<std::string> clang_command() {
  const fs::path resources = library_directory() / "clang";
  if (!fs::exists(resources)) return {"clang-19"};
  return {linker_path(), "-clang", "-resource-dir", resources};
}

/// As a shell would split them.
std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = '\0';
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == '\0' && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (letter == '\\' && i + 1 < text.size() && (text[i + 1] == '"' || text[i + 1] == ' ')) {
      words.back() += text[++i];
    } else if (letter == quote || (quote == '\0' && letter == '"')) {
      quote = letter == quote ? '\0' : letter;
    } else {
      words.back() += letter;
    }
  }
  return words;
}

ArgumentInfo read_argument(const nlohmann::json& entry) {
  using Kind = ArgumentInfo::Kind;
  // clang's numbers for OpenCL's address spaces.
  constexpr std::array<cl_kernel_arg_address_qualifier, 4> kSpaces = {
      CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_CONSTANT,
      CL_KERNEL_ARG_ADDRESS_LOCAL};
  ArgumentInfo argument{.bytes = entry.at("bytes"),
                        .name = entry.at("name"),
                        .type_name = entry.at("type"),
                        .address_space = kSpaces.at(entry.at("address_space"))};
  const std::string access = entry.at("access");
  argument.access = access == "read_only"    ? CL_KERNEL_ARG_ACCESS_READ_ONLY
                    : access == "write_only" ? CL_KERNEL_ARG_ACCESS_WRITE_ONLY
                                             : CL_KERNEL_ARG_ACCESS_NONE;
  const std::string qualifiers = entry.at("qualifiers");
  if (qualifiers.find("const") != std::string::npos)
    argument.qualifiers |= CL_KERNEL_ARG_TYPE_CONST;
  if (qualifiers.find("restrict") != std::string::npos)
    argument.qualifiers |= CL_KERNEL_ARG_TYPE_RESTRICT;
  if (qualifiers.find("volatile") != std::string::npos)
    argument.qualifiers |= CL_KERNEL_ARG_TYPE_VOLATILE;
  if (argument.address_space != CL_KERNEL_ARG_ADDRESS_PRIVATE) argument.kind = Kind::Buffer;
  if (argument.address_space == CL_KERNEL_ARG_ADDRESS_LOCAL) argument.kind = Kind::Local;
  if (argument.access != CL_KERNEL_ARG_ACCESS_NONE) argument.kind = Kind::Image;
  if (entry.at("base_type") == "sampler_t") argument.kind = Kind::Sampler;
  return argument;
}

/// Throws a json::exception if the linker's output is damaged.
Executable read_executable(const std::string& text) {
  const auto document = nlohmann::json::parse(text);
  Executable executable{document.at("ptx")};
  for (const auto& entry : document.at("kernels")) {
    KernelInfo& kernel = executable.kernels.emplace_back(
        KernelInfo{entry.at("name"), {}, entry.at("required_size"), entry.at("attributes")});
    for (const auto& argument : entry.at("arguments"))
      kernel.arguments.push_back(read_argument(argument));
  }
  return executable;
}

}  // namespace

std::optional<std::vector<std::string>> translate_options(std::string_view options, bool links) {
  constexpr auto kPassedOn = std::to_array<std::string_view>(
      {"-w", "-Werror", "-cl-std=CL1.0", "-cl-std=CL1.1", "-cl-std=CL1.2", "-cl-std=CL3.0",
       "-cl-single-precision-constant", "-cl-mad-enable", "-cl-no-signed-zeros",
       "-cl-unsafe-math-optimizations", "-cl-finite-math-only", "-cl-fast-relaxed-math"});
  // These ask for what is always so, or change only how fast the code is.
  constexpr auto kIgnored = std::to_array<std::string_view>(
      {"-g", "-cl-opt-disable", "-cl-kernel-arg-info", "-cl-denorms-are-zero",
       "-cl-strict-aliasing", "-cl-uniform-work-group-size", "-cl-no-subgroup-ifp",
       "-cl-fp32-correctly-rounded-divide-sqrt"});
  constexpr auto kNvidiaTuning = std::to_array<std::string_view>(
      {"-cl-nv-verbose", "-cl-nv-maxrregcount", "-cl-nv-opt-level", "-cl-nv-arch"});
  const std::vector<std::string> words = split_words(options);
  std::vector<std::string> flags;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "-cl-denorms-are-zero" || word == "-cl-fast-relaxed-math")
      flags.insert(flags.end(), {"-Xclang", "-fdenormal-fp-math-f32=preserve-sign"});
    if (word.starts_with("-D") || word.starts_with("-I") || word.starts_with("-U")) {
      if (word.size() == 2 && i + 1 == words.size()) return std::nullopt;
      flags.push_back(word.size() == 2 ? word + words[++i] : word);
    } else if (word == "-cl-std=CL2.0") {
      flags.emplace_back(
          "-cl-std=CL3.0");  // Much of what is written for 2.0 needs none of its options.
    } else if (std::ranges::find(kPassedOn, word) != kPassedOn.end()) {
      flags.push_back(word);
    } else if (word == "-create-library" || word == "-enable-link-options") {
      if (!links || std::ranges::count(words, "-create-library") == 0) return std::nullopt;
    } else if (std::ranges::count(kIgnored, word) == 0 &&
               std::ranges::count(kNvidiaTuning, word.substr(0, word.find('='))) == 0) {
      return std::nullopt;
    }
  }
  return flags;
}

std::string compile_source(const std::string& source, const std::vector<std::string>& flags,
                           const std::map<std::string, std::string>& headers, std::string& log) {
  // The source stays in the cache, so that reports can show its lines.
  const std::string file =
      Cache(kCacheKind).write_plain(fmt::format("program-{:.12}.cl", digest(source)), source);
  const Workspace workspace;
  for (const auto& [name, text] : headers) workspace.add("include/" + name, text);

  std::string available = "-cl-ext=-all";
  for (const auto& names : {extensions(), language_features()}) {
    for (const std::string& name : names) available += ",+" + name;
  }
  std::vector<std::string> words = clang_command();
  words.insert(words.end(), {"-x",
                             "cl",
                             "-cl-std=CL1.2",
                             "--target=nvptx64-nvidia-nvcl",
                             "-march=sm_75",
                             "-nogpulib",
                             "-c",
                             "-emit-llvm",
                             "-O2",
                             "-Xclang",
                             "-disable-llvm-passes",
                             "-Xclang",
                             available,
                             "-cl-kernel-arg-info",
                             "-gline-directives-only",
                             "-fdebug-compilation-dir=/",
                             "-D__OPENCL_VERSION__=300",
                             "-D__IMAGE_SUPPORT__=1",
                             "-D__opencl_c_atomic_scope_device=1",
                             "-Dcl_khr_subgroup_shuffle=1",
                             "-Dcl_khr_subgroup_shuffle_relative=1",
                             "-I" + workspace.path() + "/include",
                             "-I.",
                             file});
  if (has_xe_extension()) {
    words.insert(words.end(), {"-include", workspace.add("xe.h", xe_declarations())});
  }
  words.insert(words.end(), flags.begin(), flags.end());
  return workspace.run(words, log);
}

std::string link_bitcode(const std::vector<std::string>& parts) {
  const Workspace workspace;
  std::vector<std::string> words = {linker_path()};
  for (const std::string& part : parts)
    words.push_back(workspace.add(fmt::format("{}.bc", words.size()), part));
  std::string log;
  return workspace.run(words, log);
}

Executable make_executable(const std::string& bitcode) {
  const Cache cache(kCacheKind);
  const std::string key =
      digest(fmt::format("{} {} {} {} {}", WARPGLASS_VERSION, fingerprint(linker_path()),
                         fingerprint(builtins_path()), fingerprint(libclc_path()), bitcode));
  if (const auto entry = cache.read(key)) return read_executable(*entry);
  const Workspace workspace;
  std::string log;
  // Our functions come first, to replace those of libclc's that are wrong for this target.
  const std::string text = workspace.run({linker_path(), workspace.add("program.bc", bitcode),
                                          "-builtins", builtins_path(), "-builtins", libclc_path()},
                                         log);
  cache.write(key, text);
  return read_executable(text);
}

}  // namespace warpglass::api::opencl
