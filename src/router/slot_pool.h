#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

namespace evalbisect {

// The slots of one llama.cpp server. Each serves one request at a time, in order of arrival.
class SlotPool {
 public:
  class Slot {
   public:
    explicit Slot(SlotPool& pool);  // Waits for a free one. Throws Interrupted.
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    int id() const { return id_; }

   private:
    SlotPool& pool_;
    int id_ = 0;
  };

  bool sized();
  void set_size(int size);  // Only the first call counts.

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<int> free_;
  bool sized_ = false;
  size_t next_ticket_ = 0, serving_ = 0;
};

}  // namespace evalbisect
