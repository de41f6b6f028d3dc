#include "trial/fault.h"

#include "base/error.h"
#include "base/interrupt.h"

namespace evalbisect {

std::optional<Fault> catch_fault(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const InputError&) {
    throw;
  } catch (const Fault& fault) {
    // A signal sent to the whole job also reaches the servers, and that is no fault of theirs.
    if (interrupt_signal() == 0) return fault;
  } catch (const std::exception& error) {
    const bool stopped = interrupt_signal() != 0 || dynamic_cast<const Interrupted*>(&error) != nullptr;
    if (!stopped) return Fault(Outcome::kInfrastructure, error.what());
  }
  return Fault(Outcome::kInterrupted, "interrupted; the answers so far are kept");
}

}  // namespace evalbisect
