#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <span>
#include <system_error>

#include "cli/command.h"
#include "cli/process/supervisor.h"
#include "cli/terminal.h"
#include "support/error.h"

namespace warpglass::cli {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kAbout =
    "Warpglass is a GPU in software: it runs, checks and profiles unmodified GPU programs\n"
    "on a machine that has no GPU.\n";

constexpr const char* kExamples = R"(  warpglass demo
  warpglass run saxpy.cu
  warpglass profile --gpu h100 ./my_program --size 1024
  warpglass run ctest -j8
  warpglass profile --help)";

bool looks_like_option(const std::string& word) { return word.size() > 1 && word[0] == '-'; }

void print_overview() {
  fmt::print("{}\nUsage: warpglass COMMAND [OPTIONS] ...\n\nCommands:\n", kAbout);
  for (const auto& [info, command] : registered_commands()) {
    fmt::print("  {:<11}{}\n", info.name, info.summary);
  }
  fmt::print("\nExamples:\n{}\n", kExamples);
}

RegisteredCommand& find_command(const std::string& name) {
  Words names;
  for (RegisteredCommand& entry : registered_commands()) {
    if (name == entry.info.name) return entry;
    names.emplace_back(entry.info.name);
  }
  fail("there is no command \"{}\".{} See warpglass --help.", name, suggestion(name, names));
}

void declare_to_parser(const Option& option, CLI::App& parser) {
  CLI::Option* added = option.value_name.empty()
                           ? parser.add_flag(option.name, option.help)
                           : parser.add_option(option.name, CLI::callback_t{}, option.help);
  if (!option.value_name.empty()) added->type_name(option.value_name);
  if (looks_like_option(option.name)) added->take_all();
  if (option.repeats) added->expected(1, -1)->allow_extra_args();
  added->required(option.required);
}

/// The number of words before PROGRAM. Fails on an option that the command does not have.
size_t count_own_words(const Words& words, const CLI::App& parser, bool takes_program) {
  size_t count = 0;
  while (count < words.size() && words[count] != "--") {
    const std::string& word = words[count];
    if (!looks_like_option(word) && takes_program) break;
    ++count;
    if (!looks_like_option(word)) continue;
    const std::string name = word.substr(0, word.find('='));
    const CLI::Option* option = parser.get_option_no_throw(name);
    if (option == nullptr) {
      Words names;
      for (const CLI::Option* known : parser.get_options()) names.push_back(known->get_name());
      fail("there is no option {}.{} See {} --help.", name, suggestion(name, names),
           parser.get_name());
    }
    if (option->get_items_expected_min() > 0 && name == word) ++count;
  }
  return takes_program ? std::min(count, words.size()) : words.size();
}

void accept_value(const Option& option, const std::string& name, const std::string& value) {
  try {
    option.accept(value);
  } catch (const Error& error) {
    if (!looks_like_option(name)) throw;
    fail("{}: {}", name, error.what());
  }
}

void accept_values(const Options& options, const CLI::App& parser) {
  for (const Option& option : options.all()) {
    const std::string name = option.name.substr(option.name.rfind(',') + 1);
    for (const std::string& value : parser.get_option(name)->results())
      accept_value(option, name, value);
  }
}

/// --error-exitcode is the status of bad usage too, so it is picked out of words that do not parse.
void rescue_error_status(const Options& options, const Words& words) {
  const std::string name = "--error-exitcode";
  const auto option = std::ranges::find(options.all(), name, &Option::name);
  if (option == options.all().end()) return;
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    if (words[i].starts_with(name + "="))
      return accept_value(*option, name, words[i].substr(name.size() + 1));
    if (words[i] == name && i + 1 < words.size()) return accept_value(*option, name, words[i + 1]);
  }
}

/// `profile x.cu --gpu t4` would otherwise time the default GPU without a word.
void point_out_late_options(const Words& program, const CLI::App& parser) {
  if (program.empty() || !program.front().ends_with(".cu")) return;
  for (const std::string& word : program) {
    const std::string name = word.substr(0, word.find('='));
    if (!name.starts_with("--") || parser.get_option_no_throw(name) == nullptr) continue;
    say(fmt::format("warpglass: {} goes to {}; Warpglass's own options come before it\n", name,
                    program.front()));
  }
}

int run_command(RegisteredCommand& entry, const Words& words) {
  Options options;
  entry.command->declare(options);
  const bool takes_program = options.program() != nullptr;

  CLI::App parser(entry.info.summary, fmt::format("warpglass {}", entry.info.name));
  for (const Option& option : options.all()) declare_to_parser(option, parser);
  parser.footer(fmt::format("Examples:\n{}", entry.info.examples));

  auto rest = words.begin();
  try {
    rest += count_own_words(words, parser, takes_program);
    parser.parse(Words(std::make_reverse_iterator(rest), words.rend()));
    accept_values(options, parser);
  } catch (const CLI::CallForHelp&) {
    if (takes_program) parser.add_option("PROGRAM", "A .cu file, an executable or any command");
    if (takes_program) parser.add_option("ARGS", "Its arguments; Warpglass's options come first");
    fmt::print("{}", parser.help());
    return 0;
  } catch (const CLI::ParseError& error) {
    rescue_error_status(options, words);
    fail("{}. See {} --help.", error.what(), parser.get_name());
  } catch (const Error&) {
    rescue_error_status(options, words);
    throw;
  }

  if (takes_program) {
    if (rest != words.end() && *rest == "--") {
      ++rest;
    } else {
      point_out_late_options({rest, words.end()}, parser);
    }
    if (rest == words.end()) fail("name a program, as in: {} saxpy.cu", parser.get_name());
    options.program()->assign(rest, words.end());
  }
  return entry.command->run();
}

/// A closed pipe or a limit on file sizes must not end the command before its files are written. A
/// handler, unlike ignoring the signal, is not passed on to the program.
void survive_failed_writes() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, [](int) {}) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

int dispatch(const Words& words) {
  std::ranges::sort(registered_commands(), {},
                    [](const RegisteredCommand& entry) { return entry.info.position; });
  if (words.empty()) {
    print_overview();
    return exit_statuses().own_failure;
  }
  const std::string& first = words.front();
  if (first == "--version") {
    fmt::print("warpglass {}\n", WARPGLASS_VERSION);
    return 0;
  }
  if (first == "help" && words.size() > 1) return run_command(find_command(words[1]), {"--help"});
  if (first == "--help" || first == "-h" || first == "help") {
    print_overview();
    return 0;
  }
  return run_command(find_command(first), {words.begin() + 1, words.end()});
}

}  // namespace
}  // namespace warpglass::cli

int main(int argc, char** argv) {
  using namespace warpglass;
  cli::survive_failed_writes();
  try {
    const int status = cli::dispatch({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    return status;
  } catch (const cli::Interrupted& interrupted) {
    cli::die_by_signal(interrupted.signal);
  } catch (const std::exception& error) {
    const auto* failure = dynamic_cast<const std::system_error*>(&error);
    if (failure != nullptr && failure->code() == std::errc::broken_pipe)
      cli::die_by_signal(SIGPIPE);
    std::fprintf(stderr, "warpglass: %s\n", error.what());
    return cli::exit_statuses().own_failure;
  }
}
