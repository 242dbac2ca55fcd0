#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "api/boundary.h"
#include "probe/process.h"

namespace wattline::api {

// The objects that a program holds by number. No number is given twice, so a stale one finds
// nothing. A table is never destroyed, and a fork finds it unlocked. Objects are destroyed by
// their last user, outside the lock.
template <typename Object>
class Handles {
 public:
  constexpr Handles(const char* what, std::size_t most) : what_(what), most_(most) {}

  std::uint64_t add(const std::shared_ptr<Object>& object) {
    const std::lock_guard lock(probe::setup_mutex());
    if (!objects_) objects_ = new Objects;
    if (objects_->size() == most_) {
      throw Refusal(WATTLINE_OVER_LIMIT, "at most " + std::to_string(most_) + " of " + what_ +
                                             " can exist at one time. Destroy some");
    }
    objects_->emplace(++last_id_, object);
    return last_id_;
  }

  // Both throw a Refusal for a number that is null or stale.
  std::shared_ptr<Object> at(std::uint64_t id) {
    const std::lock_guard lock(probe::setup_mutex());
    return find(id)->second;
  }
  std::shared_ptr<Object> take(std::uint64_t id) {
    const std::lock_guard lock(probe::setup_mutex());
    const auto found = find(id);
    return std::move(objects_->extract(found).mapped());
  }

 private:
  using Objects = std::map<std::uint64_t, std::shared_ptr<Object>>;

  typename Objects::iterator find(std::uint64_t id) {
    if (objects_ && objects_->contains(id)) return objects_->find(id);
    throw Refusal(WATTLINE_INVALID_HANDLE,
                  std::string("the handle of ") + what_ + " is null or stale");
  }

  const char* what_;
  std::size_t most_;
  Objects* objects_ = nullptr;
  std::uint64_t last_id_ = 0;
};

}  // namespace wattline::api
