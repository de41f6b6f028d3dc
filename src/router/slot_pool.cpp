#include "router/slot_pool.h"

#include "base/interrupt.h"

namespace evalbisect {

SlotPool::Slot::Slot(SlotPool& pool) : pool_(pool) {
  std::unique_lock lock(pool.mutex_);
  const size_t ticket = pool.next_ticket_++;
  while (ticket != pool.serving_ || pool.free_.empty()) {
    pool.changed_.wait_for(lock, std::chrono::milliseconds(100));
    throw_if_interrupted();
  }
  id_ = pool.free_.extract(pool.free_.begin()).value();
  ++pool.serving_;
  pool.changed_.notify_all();
}

SlotPool::Slot::~Slot() {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.free_.insert(id_);
  pool_.changed_.notify_all();
}

bool SlotPool::sized() {
  const std::scoped_lock lock(mutex_);
  return sized_;
}

void SlotPool::set_size(int size) {
  const std::scoped_lock lock(mutex_);
  for (int id = 0; !sized_ && id < size; ++id) free_.insert(id);
  sized_ = true;
}

}  // namespace evalbisect
