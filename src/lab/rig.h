#pragma once

#include <span>
#include <string>

#include "analysis/predictor.h"
#include "exec/memory.h"

namespace warpglass::exec {
class LoadedModule;
struct Controls;
struct Launch;
}  // namespace warpglass::exec

namespace warpglass::lab {

/// A kernel given as the PTX of its body. It starts with its number in the grid in %thread, its
/// number in the block in %lane and the rig's buffer in %data, and may use %p, %h, %r, %rd, %f and
/// %fd, each numbered from 0 to 99.
struct Kernel {
  std::string body;
  uint32_t blocks = 1;
  uint32_t threads = 1;
  unsigned registers = 0;  ///< 0 leaves it to the compiler.
  Bytes shared;            ///< Its address is that of `tile`.
};

/// One instruction of one warp, as it was executed.
struct Step {
  uint64_t block = 0;
  unsigned warp = 0;
  unsigned ptx_line = 0;
  uint32_t lanes = 0;
  std::vector<uint32_t> values;  ///< Of each lane, if the result is of 32 bits.
  timing::AccessSample access;   ///< Shared addresses count from `tile`.
};

/// A simulated GPU with one buffer, on which kernels are run and timed without a host program.
class Rig {
 public:
  Rig(const gpu::Description& gpu, Bytes buffer, timing::Options options = {.sample = false});

  analysis::LaunchProfile run(const Kernel& kernel);
  /// Runs it untimed, block after block. Warps take turns only where one must wait.
  std::vector<Step> trace(const Kernel& kernel);

  template <class Element>
  std::span<Element> buffer() {
    return {reinterpret_cast<Element*>(buffer_->host), buffer_->size / sizeof(Element)};
  }
  exec::DeviceAddress address() const { return buffer_->address; }

  /// The whole text of a kernel, whose lines a profile's `ptx_line`s count from 1.
  static std::string text_of(const Kernel& kernel);
  /// The comment that ends each of those lines, if any.
  static std::vector<std::string> notes_of(const Kernel& kernel);

 private:
  exec::Launch launch_of(const Kernel& kernel, exec::Controls& controls);

  gpu::Description gpu_;
  exec::Memory memory_;
  exec::AllocationRef buffer_;
  analysis::Predictor predictor_;
  std::string text_;  ///< Of the last kernel, which stays loaded in case it is run again.
  std::shared_ptr<const exec::LoadedModule> module_;
};

/// `text` `count` times over, with each `$` replaced by the number of the copy.
std::string repeat(unsigned count, std::string_view text);

/// A loop that runs `body` `rounds` times and is not unrolled. It uses %r99 and %p99.
std::string loop(unsigned rounds, std::string_view body);

}  // namespace warpglass::lab
