// A program in this folder prints what the APIs answer on one topic, given as its argument. Each
// topic has a process of its own, so that a fault in one leaves the others alone.
// A line `// nvcc: FLAGS` in the program adds to `-arch=sm_90 -lcuda`.

#pragma once

#include <cstring>
#include <initializer_list>

#include "../show.h"

struct Topic {
  const char* name;
  void (*run)();
};

#define TOPIC(function) \
  Topic { #function, function }

/// With no argument, lists the topics.
inline int run_topic(char** argv, std::initializer_list<Topic> topics) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const Topic& topic : topics) {
    if (argv[1] == nullptr) {
      puts(topic.name);
    } else if (strcmp(argv[1], topic.name) == 0) {
      topic.run();
      return 0;
    }
  }
  return argv[1] == nullptr ? 0 : 1;
}
