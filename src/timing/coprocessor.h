#pragma once

#include "timing/cycle.h"

namespace warpglass::timing {

class Unit;

/// Fixed-function hardware beside one unit, such as a ray tracing unit. It starts that unit's
/// blocks in place of the chip, and shares its first cache. Units advance on several host threads,
/// so coprocessors must share nothing that changes.
class Coprocessor {
 public:
  /// What is known of a read or a write as it is made.
  struct Access {
    bool is_accepted = false;  ///< If not, it may be tried again at `done`.
    Cycle done = 0;
    unsigned unanswered = 0;  ///< Calls of `on_answer` still to come, which may make it later.
  };

  virtual ~Coprocessor() = default;

  /// kNever while it only waits for the unit. The launch ends when nothing has anything to do.
  virtual Cycle next_event() const = 0;
  /// Does what is due, through `Unit::assign` and `Unit::access_for_coprocessor`.
  virtual void step(Unit& unit, Cycle now) = 0;
  virtual void on_answer(uint16_t asker, Cycle answer) = 0;
  virtual void on_vacancy(uint32_t residence, Cycle since) = 0;
};

}  // namespace warpglass::timing
