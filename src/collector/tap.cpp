#include "collector/tap.h"

#include <algorithm>

namespace wattline::collector {
namespace {

constexpr std::size_t most_requests = 16;

}  // namespace

Tap::Tap(const std::string& path)
    : segment_(channel::Segment::open(path)),
      reader_(segment_->base(), [this] { return segment_->reserved_bytes(); }) {}

Tap::~Tap() {
  if (live_) live_->remove(reader_.engines());
}

channel::Receiver Tap::fan_out() {
  return {std::bind_front(&Tap::declare, this),
          [this](std::size_t ring, auto records) {
            for (const Member& each : members_) each.feed->receiver().thread_records(ring, records);
          },
          [this](auto records) {
            for (const Member& each : members_) each.feed->receiver().device_records(records);
          },
          [this](std::uint32_t engine, std::uint64_t position, const ServingRecord& record) {
            for (const Member& each : members_) {
              each.feed->receiver().serving(engine, position, record);
            }
            if (live_) live_->add(reader_.engines(), engine, record);
          }};
}

void Tap::declare(channel::Declared kind, std::uint8_t detail, std::string_view bytes) {
  for (const Member& each : members_) each.feed->receiver().declaration(kind, detail, bytes);
  if (kind != channel::Declared::request) return;
  // The log also holds those that an earlier collector served.
  auto request = channel::decode<channel::Request>(bytes);
  if (request && request->number > reader_.last_answered() && requests_.size() < most_requests) {
    requests_.push_back(std::move(*request));
  }
}

void Tap::join(Recording& recording, bool joins_late) {
  members_.push_back({&recording, &recording.add(reader_, joins_late)});
  members_.back().feed->follow_level();
}

bool Tap::leave(Recording& recording, Nanos now, bool was_flushed) {
  const auto member = std::ranges::find(members_, &recording, &Member::recording);
  if (member == members_.end()) return false;
  drain_with_totals(now);
  recording.remove(*member->feed, now, was_flushed);
  members_.erase(member);
  return true;
}

std::size_t Tap::drain() {
  const std::size_t records = reader_.drain(receiver_);
  if (live_) live_->follow(reader_.engines());
  return records;
}

void Tap::drain_with_totals(Nanos now) {
  for (const Member& each : members_) each.feed->read_totals();
  drain();
  for (const Member& each : members_) each.feed->pass_on_totals(now);
}

bool Tap::is_alive(Nanos now) {
  if (segment_ && !segment_->creator_is_alive()) return false;
  for (const Member& each : members_) {
    each.feed->saw_alive(now);
    each.feed->follow_level();
  }
  return true;
}

}  // namespace wattline::collector
