#include "api/telemetry/events.h"

#include <cstring>
#include <utility>

namespace wattline::api::telemetry {

std::string_view Cutter::cut(std::string_view whole, std::size_t most) {
  if (whole.size() <= most) return whole;
  ++cuts;
  std::size_t size = most;
  while (size + 3 > most && (whole[size] & 0xc0) == 0x80) --size;
  return whole.substr(0, size);
}

EventWriter::EventWriter(std::string_view category, std::string_view name, Cutter& cutter)
    : cutter_(cutter) {
  put(cutter.name(category));
  put(cutter.name(name));
  kind_size_ = size_ - 1;
}

void EventWriter::add_text(std::string_view name, std::string_view value) {
  value = cutter_.text(value);
  if (start_property(WATTLINE_TEXT, name, value.size() + 1)) put(value);
}

void EventWriter::add(const Property& property) {
  const auto& [name, value] = property;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return add_integer(name, *integer);
  if (const auto* real = std::get_if<double>(&value)) return add_number(WATTLINE_REAL, name, real);
  if (const auto* boolean = std::get_if<bool>(&value)) return add_boolean(name, *boolean);
  add_text(name, std::get<std::string>(value));
}

void EventWriter::add_number(wattline_value_type type, std::string_view name,
                             const void* eight_bytes) {
  if (!start_property(type, name, 8)) return;
  std::memcpy(&bytes_[size_], eight_bytes, 8);
  size_ += 8;
}

bool EventWriter::start_property(wattline_value_type type, std::string_view name,
                                 std::size_t value_size) {
  name = cutter_.name(name);
  if (size_ + name.size() + 2 + value_size > bytes_.size()) {
    ++cutter_.cuts;
    return false;
  }
  bytes_[size_++] = static_cast<char>(type);
  put(name);
  return true;
}

void EventWriter::put(std::string_view text) {
  char* end = std::ranges::copy(text, &bytes_[size_]).out;
  *end = '\0';
  size_ += text.size() + 1;
}

EventView::EventView(std::string_view bytes) {
  const char* at = bytes.data();
  const auto next_text = [&] { return std::exchange(at, at + std::strlen(at) + 1); };
  category = next_text();
  name = next_text();
  while (at != bytes.data() + bytes.size()) {
    wattline_property& property = properties[count++];
    property = {.size = sizeof property, .type = static_cast<unsigned char>(*at++)};
    property.name = next_text();
    if (property.type == WATTLINE_TEXT) {
      property.text = next_text();
    } else {
      void* number = &property.integer;
      if (property.type == WATTLINE_REAL) number = &property.real;
      std::memcpy(number, std::exchange(at, at + 8), 8);
    }
  }
}

void EventRing::add(Nanos time, std::string_view bytes) {
  if (events_.size() < capacity_) {
    events_.push_back({time, std::string(bytes)});
  } else {
    events_[next_].bytes.assign(bytes);
    events_[next_].time = time;
    if (++next_ == capacity_) next_ = 0;
  }
  ++total_;
}

}  // namespace wattline::api::telemetry
