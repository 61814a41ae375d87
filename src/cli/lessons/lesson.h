#pragma once

#include <string>
#include <vector>

#include "records/json/tree.h"

namespace warpglass::cli {

/// Something that `warpglass demo` can show. It needs no input.
struct Lesson {
  const char* name;
  int position;  ///< Lower ones are listed first.
  const char* summary;
  /// Runs its kernels, adds its figures to the document, and returns its text. If a page is
  /// wanted, the document already has `pictures`.
  std::string (*teach)(Json& document);
  /// Runs those that only its page needs. src/report/tour has a script for each lesson.
  void (*illustrate)(Json& pictures) = nullptr;
};

std::vector<Lesson>& registered_lessons();

/// Define one at namespace scope to add a lesson.
struct LessonRegistration {
  explicit LessonRegistration(const Lesson& lesson) { registered_lessons().push_back(lesson); }
};

/// A paragraph, broken into lines and followed by an empty one.
std::string paragraph(const std::string& text);

}  // namespace warpglass::cli
