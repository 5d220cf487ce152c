// Keeps the tables that a kernel made for the last few sizes it met.
#pragma once

#include <memory>
#include <mutex>

namespace runnel::cpu {

template <class Key, class Table, int kCapacity>
class TableCache {
 public:
  // Thread-safe. A missing table is made from the key and the other arguments.
  template <class... Args>
  std::shared_ptr<const Table> get(const Key& key, const Args&... args) {
    {
      const std::lock_guard lock(mutex_);
      for (const Entry& entry : entries_) {
        if (entry.table && entry.key == key) return entry.table;
      }
    }
    // Outside the lock, because making one table may ask for another.
    auto table = std::make_shared<const Table>(key, args...);
    const std::lock_guard lock(mutex_);
    entries_[oldest_] = {key, table};
    oldest_ = (oldest_ + 1) % kCapacity;
    return table;
  }

 private:
  struct Entry {
    Key key{};
    std::shared_ptr<const Table> table;
  };

  std::mutex mutex_;
  Entry entries_[kCapacity];
  int oldest_ = 0;
};

}  // namespace runnel::cpu
