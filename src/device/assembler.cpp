#include "device/assembler.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <fstream>
#include <sstream>

#include "ptx/target.h"
#include "support/cache.h"
#include "support/descriptor.h"
#include "support/fingerprint.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace warpglass::device {
namespace {

constexpr Bytes kLargestDebugText = kKiB * 512;

/// A file in memory that other processes can open.
struct ScratchFile {
  Descriptor descriptor{::memfd_create("code", MFD_CLOEXEC)};
  std::string path = fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor.get());
};

/// Without its input and its output.
std::vector<std::string> assembler_command(const std::string& assembler, const Code& code,
                                           const ptx::Function& kernel) {
  const ptx::Target target{code.assembler_capability,
                           ptx::target_of_text(code.ptx.at(kernel.unit)).features};
  std::vector<std::string> command{assembler, "--gpu-name", "sm_" + target.name(), "--entry",
                                   kernel.name};
  if (code.ptx.size() > 1) command.emplace_back("--compile-only");
  std::istringstream options(ptx::write_assembler_options(code.options));
  for (std::string word; options >> word;) command.push_back(word);
  return command;
}

ToolResult assemble(std::vector<std::string> command, const std::string& text,
                    const std::string& output) {
  const ScratchFile input;
  std::ofstream(input.path) << text;
  command.insert(command.end(), {"--output-file", output, input.path});
  return run_tool(command);
}

/// `make` gives an empty text if it fails.
template <class Make>
std::string cached(std::string_view kind, std::string key, const std::vector<std::string>& command,
                   const std::string& text, Make make) {
  key += fingerprint(command.front()) + digest(text);
  for (const std::string& word : command) key += ' ' + word;
  const Cache cache(kind);
  if (std::optional<std::string> known = cache.read(digest(key))) return *known;
  std::string made = make();
  if (!made.empty()) cache.write(digest(key), made);
  return made;
}

/// ptxas reports "Used 32 registers" for the kernel, after naming it.
std::optional<unsigned> registers_in_report(std::string_view report, const std::string& kernel) {
  constexpr std::string_view kLead = "Used ";
  const size_t place = report.find(kLead, report.find(fmt::format("'{}'", kernel)));
  if (place == std::string_view::npos) return std::nullopt;
  unsigned registers = 0;
  std::from_chars(report.begin() + place + kLead.size(), report.end(), registers);
  return registers;
}

}  // namespace

std::optional<unsigned> count_registers(const Code& code, const ptx::Function& kernel) {
  const std::optional<std::string> assembler = find_on_path("ptxas");
  if (code.assembler_capability == 0 || !assembler) return std::nullopt;
  const std::string& text = code.ptx.at(kernel.unit);
  std::vector<std::string> command = assembler_command(*assembler, code, kernel);
  command.emplace_back("--verbose");
  const std::string report = cached("registers", "", command, text, [&] {
    const ToolResult result = assemble(command, text, "/dev/null");
    return result.exit_status == 0 ? result.output + result.errors : "";
  });
  return registers_in_report(report, kernel.name);
}

analysis::Listing list_machine_code(const Code& code, const ptx::Function& kernel) {
  if (code.assembler_capability == 0) return {.why_absent = "ptxas is not its compiler"};
  if (code.ptx.size() > 1) return {.why_absent = "it is linked from several PTX texts"};
  // ptxas would read the debugging information of the whole module again for each kernel.
  if (code.ptx.front().size() > kLargestDebugText.count() &&
      code.ptx.front().find(".debug_info") != std::string::npos)
    return {.why_absent = "a large module that is built with -G takes too long to list"};
  const std::optional<std::string> assembler = find_on_path("ptxas");
  const std::optional<std::string> disassembler = find_on_path("nvdisasm");
  if (!assembler || !disassembler)
    return {.why_absent = fmt::format("{} is not on PATH", assembler ? "nvdisasm" : "ptxas")};
  const std::string& text = code.ptx.front();
  std::vector<std::string> command = assembler_command(*assembler, code, kernel);
  command.emplace_back("--generate-line-info");
  return {.text = cached("listings", fingerprint(*disassembler), command, text,
                         [&]() -> std::string {
                           const ScratchFile cubin;
                           if (assemble(command, text, cubin.path).exit_status != 0) return {};
                           const ToolResult result =
                               run_tool({*disassembler, "-c", "-gp", cubin.path});
                           return result.exit_status == 0 ? result.output : "";
                         }),
          .why_absent = "ptxas or nvdisasm refused it"};
}

}  // namespace warpglass::device
