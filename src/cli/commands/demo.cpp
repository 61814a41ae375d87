#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/installation.h"
#include "cli/lessons/lesson.h"
#include "cli/outputs.h"
#include "report/format.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

/// It shows what most people come for: a profile of an ordinary program.
constexpr const char* kFirstLesson = "coalescing";

class Demo : public Command {
 public:
  void declare(Options& options) override {
    options.text("NAME", "NAME", "The lesson; without one, a first is shown and the rest listed",
                 name_);
    outputs_.declare_json(options, document_);
    outputs_.declare(options, "--html", "an illustrated page; with no NAME, a tour of all lessons",
                     [this](const records::Sink& sink) {
                       report::write_page({report::page_data(document_)},
                                          shared_directory() + "/page", "tour.html", sink);
                     });
  }

  int run() override {
    std::vector<Lesson>& lessons = registered_lessons();
    std::ranges::sort(lessons, {}, &Lesson::position);
    if (name_.empty() && outputs_.is_wanted("--html")) return tour(lessons);
    std::string text = teach(find(lessons), document_);
    while (text.ends_with("\n\n")) text.pop_back();
    if (name_.empty()) text += "\nLessons, for `warpglass demo NAME`:\n" + list(lessons);
    outputs_.write(text);
    return 0;
  }

 private:
  std::string teach(const Lesson& lesson, Json& document) const {
    const bool is_drawn = outputs_.is_wanted("--html");
    document = {{"schema", 1}, {"lesson", lesson.name}};
    if (is_drawn) document["pictures"] = Json::object();
    std::string text = lesson.teach(document);
    if (is_drawn && lesson.illustrate != nullptr) lesson.illustrate(document["pictures"]);
    return text;
  }

  int tour(const std::vector<Lesson>& lessons) {
    document_ = {{"schema", 1}};
    for (const Lesson& lesson : lessons) {
      fmt::print(stderr, "Running the kernels of {}\n", lesson.name);
      teach(lesson, document_["lessons"].emplace_back());
    }
    outputs_.write("The tour has these lessons:\n" + list(lessons));
    return 0;
  }

  const Lesson& find(const std::vector<Lesson>& lessons) const {
    const std::string wanted = name_.empty() ? kFirstLesson : to_lower(trim(name_));
    std::vector<std::string> names;
    for (const Lesson& lesson : lessons) {
      if (wanted == lesson.name) return lesson;
      names.emplace_back(lesson.name);
    }
    fail("there is no lesson '{}'.{} The lessons are:\n{}", name_, suggestion(wanted, names),
         trim(list(lessons)));
  }

  static std::string list(const std::vector<Lesson>& lessons) {
    std::vector<report::Row> rows;
    rows.reserve(lessons.size());
    for (const Lesson& lesson : lessons) rows.push_back({lesson.name, lesson.summary});
    return report::table(rows, "ll");
  }

  std::string name_;
  Json document_;
  Outputs outputs_;
};

const Registration<Demo> kRegistration({
    .name = "demo",
    .position = 100,
    .summary = "Show a built-in lesson, which needs no input",
    .examples = R"(  warpglass demo
  warpglass demo anatomy
  warpglass demo vliw --html vliw.html
  warpglass demo --html tour.html)",
});

}  // namespace
}  // namespace warpglass::cli
