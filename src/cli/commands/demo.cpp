#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/lessons/lesson.h"
#include "cli/outputs.h"
#include "report/format.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

class Demo : public Command {
 public:
  void declare(Options& options) override {
    options.text("NAME", "NAME", "The lesson; without one, the first is shown and the rest listed",
                 name_);
    outputs_.declare_json(options, document_);
  }

  int run() override {
    std::vector<Lesson>& lessons = registered_lessons();
    std::ranges::sort(lessons, {}, &Lesson::position);
    const Lesson& lesson = name_.empty() ? lessons.front() : find(lessons);
    document_ = {{"schema", 1}, {"lesson", lesson.name}};
    std::string text = lesson.teach(document_);
    while (text.ends_with("\n\n")) text.pop_back();
    if (name_.empty()) text += "\nLessons, for `warpglass demo NAME`:\n" + list(lessons);
    outputs_.write(text);
    return 0;
  }

 private:
  const Lesson& find(const std::vector<Lesson>& lessons) const {
    const std::string wanted = to_lower(trim(name_));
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
  warpglass demo vliw --json -)",
});

}  // namespace
}  // namespace warpglass::cli
