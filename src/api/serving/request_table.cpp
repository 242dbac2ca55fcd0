#include "api/serving/request_table.h"

#include "api/boundary.h"
#include "channel/engine_writer.h"
#include "model/bounds.h"

namespace wattline::api::serving {

static_assert(RequestTable::most_open + channel::remembered_requests <= HandleParts::slots);

void RequestTable::List::append(Request& request) {
  request.older = newest;
  request.newer = nullptr;
  (newest ? newest->newer : oldest) = &request;
  newest = &request;
  ++size;
}

void RequestTable::List::remove(Request& request) {
  (request.older ? request.older->newer : oldest) = request.newer;
  (request.newer ? request.newer->older : newest) = request.older;
  --size;
}

Request& RequestTable::add(std::string_view id, bool shares_id) {
  // All that may throw comes before any list changes.
  if (forgotten_.size == 0) {
    if (used_slots_ == pages_.size() * page_size) {
      pages_.push_back(std::make_unique<std::array<Request, page_size>>());
    }
    Request& unused = (*pages_.back())[used_slots_ % page_size];
    unused.slot = used_slots_++;
    forgotten_.append(unused);
  }
  Request& request = *forgotten_.newest;
  request.id = cut_text(id, limits::request_id_bytes);
  const std::uint64_t hash = id.empty() || shares_id ? 0 : std::hash<std::string_view>()(id);
  if (hash != 0 && open_by_id_[hash]++ > 0) count(Loss::reused_request_ids);

  forgotten_.remove(request);
  const HandleParts handle{engine_, generation_, request.slot,
                           static_cast<std::uint32_t>(++last_number_)};
  request = {.handle = handle.id(),
             .number = last_number_,
             .slot = request.slot,
             .id = std::move(request.id),
             .id_hash = hash};
  open_.append(request);
  return request;
}

void RequestTable::retire(Request& open) {
  if (open.id_hash != 0) {
    const auto same_id = open_by_id_.find(open.id_hash);
    if (--same_id->second == 0) open_by_id_.erase(same_id);
  }
  open_.remove(open);
  remembered_.append(open);
  if (remembered_.size <= channel::remembered_requests) return;
  Request& oldest = *remembered_.oldest;
  remembered_.remove(oldest);
  oldest.handle = oldest.number = 0;
  forgotten_.append(oldest);
}

bool RequestTable::may_have_had(std::uint64_t handle) const {
  const HandleParts parts = HandleParts::of(handle);
  return parts.slot < used_slots_ && parts.serial <= last_number_;
}

}  // namespace wattline::api::serving
