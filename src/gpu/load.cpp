#include "gpu/load.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "gpu/document.h"
#include "gpu/keys.h"
#include "gpu/validate.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::gpu {
namespace {

constexpr std::string_view kSchema = "1";
constexpr size_t kLongestBaseChain = 16;
constexpr std::string_view kInherited = "as in ";
constexpr std::string_view kDerived = "derived";

std::string canonical(std::string_view name) {
  std::string letters = to_lower(name);
  std::erase_if(letters, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  return letters;
}

bool names_a_file(std::string_view name) {
  return name.find('/') != std::string_view::npos || to_lower(name).ends_with(".toml");
}

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

const BuiltinDocument& find_builtin(std::string_view name) {
  for (const BuiltinDocument& document : builtin_documents()) {
    if (canonical(document.name) == canonical(name)) return document;
  }
  const auto close = nearest(canonical(name), builtin_names());
  fail("unknown GPU '{}'; {}`warpglass gpus` lists them, and a file's name must end in .toml", name,
       close ? fmt::format("did you mean '{}'? ", *close) : "");
}

GigabytesPerSecond pin_bandwidth(const Dram& dram) {
  const double bits = dram.signalling == "sdr"    ? 1
                      : dram.signalling == "ddr"  ? 2
                      : dram.signalling == "pam3" ? 3
                                                  : 4;
  return GigabytesPerSecond(dram.pins * dram.clock.count() * bits / 8 / 1e3);
}

GigabytesPerSecond link_bandwidth(const HostLink& host) {
  const unsigned generation = host.pcie_generation;
  const double gigatransfers = generation <= 2 ? 2.5 * generation : std::exp2(generation);
  const double encoding = generation <= 2 ? 8.0 / 10 : generation <= 5 ? 128.0 / 130 : 242.0 / 256;
  return GigabytesPerSecond(gigatransfers * encoding * host.lanes / 8);
}

/// Applies documents and overrides in order, remembering where each key was set.
class Builder {
 public:
  Builder() : keys_(keys_of(gpu_)) {
    for (const Setting& setting : parse_document(common_document().text, "gpus/common/fitted.toml"))
      apply(setting);
  }

  void apply_named(std::string_view name) {
    if (!names_a_file(name)) {
      const BuiltinDocument& builtin = find_builtin(name);
      return apply_document(builtin.text, fmt::format("gpus/{}.toml", builtin.name), builtin.name);
    }
    const std::string path(name);
    const std::string_view file = name.substr(folder_of(name).size());
    apply_document(read_text_file(path, kMiB), path, file.substr(0, file.rfind('.')));
  }

  void apply_document(std::string_view text, const std::string& origin, std::string_view name) {
    const std::vector<Setting> settings = parse_document(text, origin);
    const auto base = std::ranges::find(settings, "base", &Setting::key);
    if (base != settings.end()) {
      apply_base(*base, origin);
      gpu_.expected_error = 0;
      gpu_.sources.erase("expected_error");
      gpu_.confidence = "estimated";  // The base's record does not vouch for a changed machine.
      for (auto& [key, source] : gpu_.sources) {
        const bool is_inherited = source.starts_with(kInherited);
        if (!source.empty() && !is_inherited)
          source = fmt::format("{}{}: {}", kInherited, gpu_.name, source);
      }
      gpu_.note = fmt::format("A variation on {}.", gpu_.name);
    }
    origin_ = origin;
    is_builtin_ = std::ranges::count(builtin_documents(), text, &BuiltinDocument::text) != 0;
    apply({"name", std::string(name), "", origin});
    for (const Setting& setting : settings) {
      if (setting.key == "schema" && setting.value != kSchema) {
        fail("{}: schema {} is unknown; this version reads {}", setting.place, setting.value,
             kSchema);
      }
      if (setting.key != "base" && setting.key != "schema") apply(setting);
    }
  }

  void apply_override(const std::string& text) {
    is_builtin_ = false;
    const size_t equals = text.find('=');
    if (equals == std::string::npos) fail("--set {}: expected KEY=VALUE, as in units=64", text);
    const std::string key = to_lower(trim(std::string_view(text).substr(0, equals)));
    if (key == "mode" && gpu_.mode.empty()) {
      fail("--set {}: {} has no CU and WGP modes; rx6900xt has", text, gpu_.name);
    }
    if (key != "mode") apply({"confidence", "estimated", "changed by --set", "--set " + text});
    if (key == "clock.mhz") apply({"clock.hold", "true", "--set", "--set " + text});
    apply({key, text.substr(equals + 1), "--set", "--set " + text});
  }

  Description finish() {
    if (is_stale("dram.bandwidth", {"dram.pins", "dram.mhz", "dram.signalling"})) {
      gpu_.dram.bandwidth = pin_bandwidth(gpu_.dram);
      gpu_.sources["dram.bandwidth"] = fmt::format("{}: pins x clock x signalling", kDerived);
    }
    if (gpu_.host.pcie_generation > 0 &&
        is_stale("host.bandwidth", {"host.pcie_generation", "host.lanes"})) {
      gpu_.host.bandwidth = link_bandwidth(gpu_.host);
      gpu_.sources["host.bandwidth"] = fmt::format("{}: rate x lanes x encoding", kDerived);
    }
    if (gpu_.l2.size == Bytes(0) && gpu_.l2.partitions > 1) {
      gpu_.l2.partitions = 1;
      gpu_.sources["l2.partitions"] = fmt::format("{}: there is no L2 to keep a copy in", kDerived);
    }
    if (gpu_.title.empty()) gpu_.title = gpu_.name;
    gpu_.limits.shared_per_block_optin =
        std::max(gpu_.limits.shared_per_block_optin, gpu_.limits.shared_per_block);
    if (const auto flaw = find_flaw(gpu_)) {
      const size_t blamed = last_mention(flaw->keys);
      fail("{}: {}", blamed == 0 ? origin_ : applied_[blamed - 1].place, flaw->cause);
    }
    return gpu_;
  }

 private:
  void apply_base(const Setting& base, const std::string& origin) {
    std::string name = base.value;
    if (names_a_file(name) && !name.starts_with('/')) name.insert(0, folder_of(origin));
    chain_.push_back(origin);
    if (chain_.size() > kLongestBaseChain || std::ranges::find(chain_, name) != chain_.end()) {
      fail("{}: base '{}' leads back to itself; end the chain at a built-in GPU", base.place,
           base.value);
    }
    try {
      apply_named(name);
    } catch (const Error& error) {
      if (chain_.back() != origin) throw;  // A deeper file has already named its place.
      fail("{}: in base: {}", base.place, error.what());
    }
  }

  void apply(const Setting& setting) {
    const auto key = std::ranges::find(keys_, setting.key, &Key::name);
    if (key == keys_.end()) {
      std::vector<std::string> names(keys_.size());
      std::ranges::transform(keys_, names.begin(), &Key::name);
      const auto close = nearest(setting.key, names);
      fail("{}: unknown key '{}'; {}`warpglass gpus h100` shows the keys", setting.place,
           setting.key, close ? fmt::format("did you mean '{}'? ", *close) : "");
    }
    const std::string before = key->value();
    try {
      key->assign(setting.value);
    } catch (const Error& error) {
      fail("{}: {}: {}", setting.place, setting.key, error.what());
    }
    gpu_.sources[setting.key] = setting.source;
    const bool is_changed = key->value() != before;
    // A listing shows what the real compiler does, whatever a description would have it do.
    const bool steers_compiler = setting.key.starts_with("compiler.") ||
                                 setting.key == "limits.registers_per_thread" ||
                                 setting.key == "unit.wave_width";
    if (steers_compiler && setting.key != "compiler.listings" && is_changed && !is_builtin_ &&
        gpu_.compiler.listings) {
      gpu_.compiler.listings = false;
      gpu_.sources["compiler.listings"] = fmt::format("{}: {} was changed", kDerived, setting.key);
    }
    applied_.push_back(setting);
  }

  /// The position, from 1, of the last setting of any of `keys`; 0 if there is none.
  size_t last_mention(const std::vector<std::string>& keys) const {
    size_t position = applied_.size();
    while (position > 0 && std::ranges::count(keys, applied_[position - 1].key) == 0) --position;
    return position;
  }

  /// Whether a derived figure was not given after the last change to what it is derived from.
  bool is_stale(const std::string& figure, const std::vector<std::string>& inputs) const {
    return last_mention(inputs) > last_mention({figure});
  }

  Description gpu_;
  std::vector<Key> keys_;
  std::vector<Setting> applied_;
  std::vector<std::string> chain_;
  std::string origin_;
  bool is_builtin_ = false;  ///< What is being applied.
};

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const bool plain = c != '"' && c != '\\' && std::iscntrl(static_cast<unsigned char>(c)) == 0;
    result += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<unsigned>(c));
  }
  return result + '"';
}

}  // namespace

std::vector<std::string> builtin_names() {
  std::vector<std::string> names;
  for (const BuiltinDocument& document : builtin_documents()) names.emplace_back(document.name);
  return names;
}

Description load(std::string_view name_or_file, std::span<const std::string> overrides) {
  Builder builder;
  builder.apply_named(trim(name_or_file));
  for (const std::string& text : overrides) builder.apply_override(text);
  return builder.finish();
}

std::string to_text(const Description& description) {
  Description copy = description;
  Description defaults;
  const std::vector<Key> keys = keys_of(copy);
  const std::vector<Key> default_keys = keys_of(defaults);
  std::string text = fmt::format("schema = {}\n", kSchema);
  for (size_t index = 0; index < keys.size(); ++index) {
    const Key& key = keys[index];
    if (!copy.sources.contains(key.name) && key.value() == default_keys[index].value()) continue;
    const std::string& source = copy.sources[key.name];
    text += fmt::format("{} = {}{}{}\n", key.name, in_quotes(key.value()),
                        source.empty() ? "" : "  # ", source);
  }
  return text;
}

Description from_text(std::string_view text, const std::string& origin) {
  Builder builder;
  builder.apply_document(text, origin, "custom");
  return builder.finish();
}

}  // namespace warpglass::gpu
