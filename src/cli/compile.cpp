#include "cli/compile.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "cli/installation.h"
#include "cli/terminal.h"
#include "cli/tracer/tracer.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr Bytes kLargestText = kMiB * 256;
constexpr std::string_view kCacheKind = "programs-2";

/// The variables that change what nvcc, the host's compiler or the linker make. Each may name a
/// path in the working folder.
constexpr std::array kBuildVariables{
    "CICC_PATH",         "COMPILER_PATH",     "CPATH",      "CPLUS_INCLUDE_PATH", "CUDAFE_FLAGS",
    "C_INCLUDE_PATH",    "GCC_EXEC_PREFIX",   "INCLUDES",   "LD_RUN_PATH",        "LIBRARIES",
    "LIBRARY_PATH",      "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "PTXAS_FLAGS",
    "SOURCE_DATE_EPOCH", "SYSTEM_INCLUDES"};

/// A manifest is a set of the tracer's entries.
std::string manifest_entry(const std::string& path) {
  return fmt::format("{} {}", fingerprint(path), path);
}

std::string path_in(const std::string& entry) { return entry.substr(entry.find(' ') + 1); }

bool is_current(const std::optional<std::string>& manifest) {
  if (!manifest) return false;
  std::istringstream entries(*manifest);
  for (std::string entry; std::getline(entries, entry, '\0');) {
    if (manifest_entry(path_in(entry)) != entry) return false;
  }
  return true;
}

bool has_flag(const Words& flags, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(flags, [&](const std::string& flag) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return flag.starts_with(prefix); });
  });
}

/// One build, in a scratch folder that nothing else uses meanwhile.
class Compilation {
 public:
  Compilation(std::string nvcc, std::string scratch, const Bounds& bounds)
      : nvcc_(std::move(nvcc)),
        scratch_(std::move(scratch)),
        trace_(scratch_ + "/trace"),
        bounds_(bounds),
        tracer_(::open((library_directory() + "/libwarpglass_tracer.so").c_str(),
                       O_RDONLY | O_CLOEXEC)) {
    if (!tracer_) fail("libwarpglass_tracer.so is missing; build or install Warpglass again");
    fs::remove_all(scratch_);
    fs::create_directory(scratch_);
    write_file(trace_, manifest_entry(nvcc_) + '\0');
  }
  Compilation(const Compilation&) = delete;
  ~Compilation() {
    std::error_code ignored;
    fs::remove_all(scratch_, ignored);
  }

  /// Builds `program` and returns its manifest, unless the tracer could not follow the build.
  std::optional<std::string> build(const std::string& source, unsigned architecture,
                                   const Words& user_flags, const std::string& program) {
    Words arguments = default_flags(architecture, user_flags);
    arguments.push_back(source);
    arguments.insert(arguments.end(), user_flags.begin(), user_flags.end());
    arguments.push_back("-L" + library_directory());
    // The loader may not know the toolkit's own libraries, such as NVRTC. Warpglass's come first.
    const fs::path toolkit = fs::canonical(nvcc_).parent_path().parent_path();
    const bool is_from_wheels = !fs::exists(toolkit / "lib64") && fs::exists(toolkit / "lib");
    const fs::path libraries = toolkit / (is_from_wheels ? "lib" : "lib64");
    if (is_from_wheels) arguments.push_back("-L" + name_for_linker(libraries));
    if (toolkit.string().find_first_of(" ,") == std::string::npos)
      arguments.push_back("-Xlinker=--enable-new-dtags,-rpath," + libraries.string());

    const std::string draft = scratch_ + "/program";
    arguments.insert(arguments.end(), {"-o", draft});
    if (!run(arguments) || !fs::exists(draft)) {
      fail("nvcc cannot build {}:\n{}", source, trim(output_));
    }
    say(output_);
    fs::rename(draft, program);
    return manifest(source, program);
  }

 private:
  /// NVIDIA's wheels have libcublas.so.13 but no libcublas.so. Returns a folder of links by such
  /// names.
  std::string name_for_linker(const fs::path& libraries) const {
    const fs::path folder = fs::path(scratch_) / "lib";
    fs::create_directory(folder);
    for (const fs::path& file : fs::directory_iterator(libraries)) {
      const std::string name = file.filename();
      const size_t version = name.find(".so.");
      std::error_code is_there_already;
      fs::create_symlink(file,
                         folder / name.substr(0, version == name.npos ? version : version + 3),
                         is_there_already);
    }
    return folder;
  }

  bool run(const Words& arguments) {
    Job job{.words = {nvcc_}, .output_file = scratch_ + "/output", .bounds = bounds_};
    job.words.insert(job.words.end(), arguments.begin(), arguments.end());
    job.without_input = true;
    // The loader would split the library's own path at a space.
    const char* preloaded = std::getenv("LD_PRELOAD");
    job.environment = {{"TMPDIR", scratch_},
                       {kTraceVariable, trace_},
                       {"LD_PRELOAD", fmt::format("/proc/{}/fd/{}:{}", ::getpid(), tracer_.get(),
                                                  preloaded != nullptr ? preloaded : "")}};
    const JobEnd end = supervise(job);
    if (end.signal != 0 || end.interrupt != 0 || !end.limit.empty()) throw BuildStopped{end};
    output_ = read_file(job.output_file, kLargestText);
    return end.exit_status == 0;
  }

  /// The newest target that is not newer than `wanted`, else the oldest.
  unsigned nearest_target(unsigned wanted) {
    std::vector<unsigned> targets;
    const bool listed = run({"--list-gpu-arch"});
    for (const std::string& word : split_words(output_)) {
      constexpr std::string_view kPrefix = "compute_";
      if (word.starts_with(kPrefix)) targets.push_back(std::stoul(word.substr(kPrefix.size())));
    }
    if (!listed || targets.empty()) fail("{} does not work:\n{}", nvcc_, trim(output_));
    std::ranges::sort(targets);
    const auto newer = std::ranges::upper_bound(targets, wanted);
    return newer == targets.begin() ? *newer : *std::prev(newer);
  }

  Words default_flags(unsigned architecture, const Words& user_flags) {
    Words flags{"-Wno-deprecated-gpu-targets"};
    if (!has_flag(user_flags, {"-arch", "--gpu-architecture", "-gencode", "--generate-code"})) {
      // From sm_90 on, a GPU's own target has instructions that later ones lack, such as wgmma.
      constexpr unsigned kFirstWithOwnFeatures = 90;
      const unsigned target = nearest_target(architecture);
      flags.push_back(
          target == architecture && target >= kFirstWithOwnFeatures
              ? fmt::format("-gencode=arch=compute_{0}a,code=[sm_{0}a,compute_{0}a]", target)
              : fmt::format("-arch=sm_{}", target));
    }
    if (!has_flag(user_flags, {"-G", "--device-debug"})) flags.emplace_back("-lineinfo");
    flags.emplace_back("-Xcompiler=-gdwarf-4,-g1");
    if (!has_flag(user_flags, {"-O", "--optimize", "-G", "--debug"})) flags.emplace_back("-O2");
    return flags;
  }

  std::optional<std::string> manifest(const std::string& source, const std::string& program) const {
    if (!fs::exists(trace_)) return std::nullopt;
    std::set<std::string> entries{manifest_entry(program)};
    bool has_source = false;
    std::istringstream trace(read_file(trace_, kLargestText));
    for (std::string entry; std::getline(trace, entry, '\0');) {
      const std::string path = path_in(entry);
      has_source |= path == source;
      const bool is_input = !path.starts_with(scratch_) && !path.starts_with("/proc/") &&
                            !path.starts_with("/sys/") && !path.starts_with("/dev/fd/");
      if (is_input) entries.insert(entry);
    }
    if (!has_source) return std::nullopt;
    return fmt::to_string(fmt::join(entries, std::string_view("\0", 1)));
  }

  std::string nvcc_;
  std::string scratch_;
  std::string trace_;
  Bounds bounds_;
  Descriptor tracer_;
  std::string output_;
};

/// Everything besides the files that decides what gets built.
std::string cache_key(const std::string& nvcc, const std::string& source, unsigned architecture,
                      const Words& user_flags) {
  Words parts = user_flags;
  for (const char* name : kBuildVariables) {
    if (const char* value = std::getenv(name)) parts.push_back(fmt::format("{}={}", name, value));
  }
  // nvcc hands its flags to a shell.
  if (std::ranges::any_of(parts, [](const auto& part) { return part.find('$') != part.npos; })) {
    for (char** variable = environ; *variable != nullptr; ++variable) parts.emplace_back(*variable);
  }
  if (!parts.empty()) parts.push_back(fs::current_path());
  const char* path = std::getenv("PATH");
  parts.insert(parts.end(), {WARPGLASS_VERSION, library_directory(), path != nullptr ? path : "",
                             fs::absolute(nvcc), source, std::to_string(architecture)});
  return digest(fmt::to_string(fmt::join(parts, std::string_view("\0", 1))));
}

/// After a link to a folder, ".." does not lead where its spelling suggests.
fs::path absolute_path(const fs::path& source) {
  if (std::ranges::count(source, "..") == 0) return fs::absolute(source).lexically_normal();
  return fs::canonical(source.parent_path()) / source.filename();
}

}  // namespace

Executable compile_cuda(const std::string& source, unsigned architecture, const Words& user_flags,
                        const Bounds& bounds) {
  if (fs::exists(source) && !fs::is_regular_file(source)) fail("{} is not a plain file", source);
  read_file(source, kLargestText);
  const auto nvcc = find_nvcc();
  if (!nvcc) fail("{} needs nvcc, and there is none on PATH: {}", source, how_to_get_nvcc());
  const fs::path absolute = absolute_path(source);
  // nvcc pastes file names between double quotes in the shell commands that it runs.
  if (absolute.string().find_first_of("\"`$\n") != std::string::npos) {
    fail("nvcc cannot take a path that holds \", ` or $; rename or move {}", absolute.string());
  }

  const Cache cache(kCacheKind);
  const std::string key = cache_key(*nvcc, absolute, architecture, user_flags);
  const fs::path entry = cache.path_of(key);
  Executable executable{entry / absolute.stem(), cache.hold_folder(key)};
  const std::string manifest = key + "/.inputs";
  if (is_current(cache.read(manifest))) return executable;

  const auto lock = wait_for_lock(entry / ".lock", bounds);
  if (!lock) throw BuildStopped{timed_out(*bounds.timeout)};
  if (is_current(cache.read(manifest))) return executable;  // Another process has just built it.
  if (::isatty(STDERR_FILENO) != 0) say(fmt::format("warpglass: compiling {}\n", source));
  cache.trim();
  const auto inputs = Compilation(fs::absolute(*nvcc), entry / ".build", bounds)
                          .build(absolute, architecture, user_flags, executable.path);
  if (inputs) cache.write(manifest, *inputs);
  return executable;
}

Words split_words(const std::string& line) {
  Words words;
  bool in_word = false;
  char quote = 0;
  const auto word = [&]() -> std::string& {
    if (!std::exchange(in_word, true)) words.emplace_back();
    return words.back();
  };
  for (size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (letter == '\\' && quote != '\'' && i + 1 < line.size()) {
      if (line[++i] != '\n') word() += line[i];
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
      word();
    } else if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
    } else {
      word() += letter;
    }
  }
  if (quote != 0) fail("a quote is not closed in: {}", line);
  return words;
}

}  // namespace warpglass::cli
