// Each TWINS block is two programs, which differ only where they test kBug:
//
//   ./PROGRAM NAME bug
//   ./PROGRAM NAME fixed
//
// A comment "finds KIND" marks the line that the first must be reported on; a race has two.

#pragma once

#include <cstdio>
#include <map>
#include <string>

inline std::map<std::string, void (*)()>& programs() {
  static std::map<std::string, void (*)()> by_name;
  return by_name;
}

#define TWINS(name)                                                                \
  template <bool kBug>                                                             \
  void name##_twins();                                                             \
  const bool name##_is_known = (programs()[#name " bug"] = name##_twins<true>,     \
                                programs()[#name " fixed"] = name##_twins<false>); \
  template <bool kBug>                                                             \
  void name##_twins()

inline bool run_named_program(int argc, char** argv) {
  const auto found =
      argc == 3 ? programs().find(argv[1] + std::string(" ") + argv[2]) : programs().end();
  if (found == programs().end()) {
    std::fprintf(stderr, "usage: %s NAME bug|fixed\n", argv[0]);
    return false;
  }
  found->second();
  return true;
}
