// What the programs about graphs share.

#pragma once

#include "work.h"

inline cudaGraph_t new_graph() {
  cudaGraph_t graph = nullptr;
  CHECK(cudaGraphCreate(&graph, 0));
  return graph;
}

inline cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiateWithFlags(&executable, graph, flags));
  return executable;
}

template <class Work>
cudaGraph_t captured(Work work) {
  static const cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

inline cudaGraphNode_t first_node(cudaGraph_t graph) {
  cudaGraphNode_t node = nullptr;
  size_t count = 1;
  CHECK(cudaGraphGetNodes(graph, &node, &count));
  return node;
}

inline cudaGraphNode_t add_empty(cudaGraph_t graph, std::vector<cudaGraphNode_t> after = {}) {
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphAddEmptyNode(&node, graph, after.data(), after.size()));
  return node;
}

/// The parameters of a node that adds a value to a word.
struct Addition {
  Addition(int* word, int value) : word(word), value(value) {}
  Addition(const Addition&) = delete;

  int* word;
  int value;
  void* arguments[2] = {&word, &value};
  cudaKernelNodeParams runtime{(void*)add, dim3(1), dim3(1), 0, arguments, nullptr};
};

inline cudaGraphNode_t add_addition(cudaGraph_t graph, int* word, int value,
                                    std::vector<cudaGraphNode_t> after = {}) {
  cudaGraphNode_t node = nullptr;
  const Addition addition(word, value);
  CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &addition.runtime));
  return node;
}

/// What the word holds after a launch, if it held 0 before.
inline int result_of(cudaGraphExec_t executable, int* word) {
  CHECK(cudaMemset(word, 0, sizeof *word));
  CHECK(cudaGraphLaunch(executable, nullptr));
  return word_at(word);
}
