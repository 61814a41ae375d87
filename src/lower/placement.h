#pragma once

#include "lower/nodes.h"

namespace warpglass::lower {

/// Gives nodes their ports, occupancies and latencies on one GPU.
class Placer {
 public:
  Placer(const gpu::Description& gpu, Program& program) : gpu_(gpu), program_(program) {}

  /// Puts a node on a pipe, from which it needs `results` for each lane.
  void place(Node& node, gpu::PipeKind kind, double results);
  /// One that could run on either integer pipe goes to the plain one, and one of a matrix does an
  /// FP16 multiply-add for each lane.
  void place_on(Node& node, gpu::Executor executor);
  void place_in_memory_path(Node& node, Action action, machine::Port port) const;
  /// For a step that is no mere arithmetic.
  void place_action(Node& node, const Step& step);
  /// For an access: whether anything waits for it, and how many registers it fills.
  void set_result(Node& node, bool is_awaited, unsigned registers) const;
  /// A predicate takes longer to reach the scheduler than to reach a pipe.
  void make_guard(Node& node) const;

 private:
  void place_product(Operation& operation, const ptx::Instruction& instruction);
  void note_substitution(gpu::PipeKind missing, gpu::PipeKind substitute, double factor);

  const gpu::Description& gpu_;
  Program& program_;
};

}  // namespace warpglass::lower
