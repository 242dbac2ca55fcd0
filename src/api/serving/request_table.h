#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "api/serving/handle.h"
#include "api/serving/request.h"

namespace wattline::api::serving {

// An engine's open requests and its last ended ones. A slot never moves and is never freed, but
// goes to a new request once its own is forgotten.
class RequestTable {
 public:
  static constexpr std::size_t most_open = 65'536;

  RequestTable(std::uint32_t engine, std::uint32_t generation)
      : engine_(engine), generation_(generation) {}

  // Fewer than `most_open` must be open. Counts an id that an open request has, unless
  // either of them `shares_id`.
  Request& add(std::string_view id, bool shares_id);
  // One that no request will have.
  RequestNumber take_number() { return ++last_number_; }
  void retire(Request& open);

  // The handle must not be null.
  [[nodiscard]] Request* find(std::uint64_t handle) const {
    const std::uint32_t slot = HandleParts::of(handle).slot;
    if (slot >= used_slots_) return nullptr;
    Request& request = (*pages_[slot / page_size])[slot % page_size];
    return request.handle == handle ? &request : nullptr;
  }
  // Whether a handle that is not found may be that of a request that has been forgotten.
  [[nodiscard]] bool may_have_had(std::uint64_t handle) const;

  // Null unless no more can be open.
  [[nodiscard]] Request* oldest_if_full() const {
    return open_.size == most_open ? open_.oldest : nullptr;
  }

 private:
  static constexpr std::uint32_t page_size = 64;

  struct List {
    Request* oldest = nullptr;
    Request* newest = nullptr;
    std::size_t size = 0;

    void append(Request& request);
    void remove(Request& request);
  };

  std::uint32_t engine_;
  std::uint32_t generation_;
  std::vector<std::unique_ptr<std::array<Request, page_size>>> pages_;
  std::uint32_t used_slots_ = 0;
  RequestNumber last_number_ = 0;
  List open_;
  List remembered_;
  List forgotten_;
  std::unordered_map<std::uint64_t, std::uint32_t> open_by_id_;  // How many have an id's hash.
};

}  // namespace wattline::api::serving
