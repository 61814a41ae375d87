#include "records/json/read.h"

#include <cstring>
#include <filesystem>
#include <fstream>

#include "records/json/convert.h"
#include "records/json/write.h"
#include "support/text.h"

namespace warpglass::records {
namespace {

constexpr size_t kDeepest = 32;

/// The keys of these objects are the user's own words: paths and the names of functions.
bool has_free_keys(std::string_view name) {
  return name == "sources" || name == "not_simulated" || name == "curves";
}

bool holds_keyword(std::string_view name) {
  return name == "outcome" || name == "limiter" || name == "direction" || name == "kind" ||
         name == "stall" || name == "main_pipe";
}

void clean(std::string& word) {
  const auto is_clean = [](char letter) { return letter > ' ' && (letter < 'A' || letter > 'Z'); };
  if (!std::ranges::all_of(word, is_clean)) word = to_lower(trim(word));
}

/// What the parser throws, as opposed to the converter.
struct NotJson : Error {
  using Error::Error;
};

/// Builds a document's tree from the parser's events, but for the elements of its long lists, each
/// of which becomes a record as soon as it is whole.
class Builder {
 public:
  explicit Builder(Converter& converter) : converter_(converter) {}

  Json root;

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }

  bool string(std::string& value) {
    if (!open_.empty() && holds_keyword(open_.back().key)) clean(value);
    return add(value);
  }

  bool key(std::string& key) {
    if (!open_.back().has_free_keys) clean(key);
    open_.back().key = key;
    return true;
  }

  bool start_object(size_t /*size*/) { return open({.is_object = true}); }

  bool start_array(size_t /*size*/) {
    const bool is_in_run = open_.size() == 3 && open_[0].key == "runs";
    const std::string_view key =
        open_.size() == 1 || is_in_run ? open_.back().key : std::string_view();
    if (key == "launches") return open({converter_.start_list<Launch>(), Holds::Launches});
    if (key == "transfers") return open({converter_.start_list<Transfer>(), Holds::Transfers});
    if (key == "library_calls") return open({converter_.start_list<LibraryCall>(), Holds::Calls});
    return open({Json::array()});
  }

  bool end_object() {
    // Members are gathered apart, since an ordered object copies them all whenever it grows.
    Level& level = open_.back();
    level.value = Json::object();
    Json::object_t::Container& members = level.value.get_ref<Json::object_t&>();
    members.reserve(level.members.size());
    for (auto& [key, member] : level.members)
      members.emplace_back(std::move(key), std::move(member));
    return end_array();
  }

  bool end_array() {
    Json value = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(value));
  }

  static bool parse_error(size_t /*position*/, const std::string& /*token*/,
                          const Json::exception& error) {
    const std::string_view cause = error.what();
    fail<NotJson>("{:.200}", cause.substr(cause.find("] ") + 2));
  }

 private:
  enum class Holds { Trees, Launches, Transfers, Calls };

  struct Level {
    Json value;
    Holds holds = Holds::Trees;
    bool is_object = false;
    bool has_free_keys = false;
    std::string key;
    std::vector<std::pair<std::string, Json>> members;
  };

  bool open(Level level) {
    if (open_.size() > kDeepest) fail("it nests too deeply");
    level.has_free_keys =
        !open_.empty() && (open_.back().has_free_keys || has_free_keys(open_.back().key));
    open_.push_back(std::move(level));
    return true;
  }

  bool add(Json value) {
    if (open_.empty()) {
      root = std::move(value);
    } else if (Level& level = open_.back(); level.is_object) {
      level.members.emplace_back(std::move(level.key), std::move(value));
    } else if (level.holds == Holds::Launches) {
      converter_.add_to_list<Launch>(value, "launches");
    } else if (level.holds == Holds::Transfers) {
      converter_.add_to_list<Transfer>(value, "transfers");
    } else if (level.holds == Holds::Calls) {
      converter_.add_to_list<LibraryCall>(value, "library_calls");
    } else {
      level.value.push_back(std::move(value));
    }
    return true;
  }

  Converter& converter_;
  std::vector<Level> open_;
};

std::ifstream open_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot read {}: {}", path, std::strerror(errno));
  if (std::filesystem::is_directory(path)) fail("cannot read {}: it is a folder", path);
  if (file.peek() == 0xff || file.peek() == 0xfe)
    fail("{} is saved as UTF-16; save it as UTF-8", path);
  return file;
}

template <class Document>
Saved converted(const Json& tree, Converter& converter) {
  Document document;
  converter.convert(tree, document, "the document");
  return document;
}

}  // namespace

Saved read_saved(const std::string& path) {
  std::ifstream file = open_text(path);
  Converter converter;
  Builder builder(converter);
  Json& tree = builder.root;
  try {
    Json::sax_parse(file, &builder);
    if (tree.contains("schema") && tree["schema"] == kSchema) {
      if (tree.contains("runs")) return converted<Comparison>(tree, converter);
      if (tree.contains("findings")) return converted<Check>(tree, converter);
      if (tree.contains("launches") && tree["launches"].is_binary())
        return converted<Profile>(tree, converter);
      return std::make_shared<const Json>(std::move(tree));
    }
  } catch (const NotJson& error) {
    fail("{} is not JSON: {}", path, error.what());
  } catch (const Error& error) {
    fail("{} is damaged, or of another kind: {}", path, error.what());
  }
  if (!tree.contains("schema")) fail("{} is not a report from --json: it has no \"schema\"", path);
  fail("{} has schema {:.40}, and this version of Warpglass reads {}", path,
       json_text(tree["schema"]), kSchema);
}

}  // namespace warpglass::records
