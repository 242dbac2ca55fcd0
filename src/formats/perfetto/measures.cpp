#include "formats/perfetto/measures.h"

#include <algorithm>
#include <cmath>

#include "model/bounds.h"

namespace wattline::perfetto {
namespace {

void write_buckets(pbf_writer& message, const Buckets& buckets) {
  std::vector<std::uint64_t> counts;
  int first = 0;
  buckets.for_each([&](int index, std::uint64_t count) {
    if (counts.empty()) first = index;
    counts.resize(index - first);
    counts.push_back(count);
  });
  if (counts.empty()) return;
  message.add_sint32(own::measures::first_bucket, first);
  message.add_packed_uint64(own::measures::counts, counts.begin(), counts.end());
}

using Varints = protozero::iterator_range<pbf_reader::const_uint64_iterator>;

bool read_buckets(int index, Varints counts, Buckets& buckets) {
  for (const std::uint64_t count : counts) {
    if (index < lowest_bucket || index > highest_bucket) return false;
    buckets.add_to_bucket(index++, count);
  }
  return true;
}

// Stops at one range more than there is `room` for.
std::optional<RecordedIn> read_path(pbf_reader message, const NameFor& name_for, std::size_t room) {
  RecordedIn path;
  Varints iids;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(own::measures::range_iids): iids = message.get_packed_uint64(); break;
      case varint(own::measures::count): path.count = message.get_uint64(); break;
      case varint(own::measures::total_ns): path.total_ns = message.get_int64(); break;
      default: message.skip();
    }
  }
  for (auto iid = iids.begin(); iid != iids.end() && path.ranges.size() <= room;) {
    const std::optional<NameId> name = name_for(*iid++);
    const std::optional<NameId> domain = iid == iids.end() ? std::nullopt : name_for(*iid++);
    if (!name || !domain) return std::nullopt;
    path.ranges.push_back({*name, *domain});
  }
  if (path.ranges.empty() || path.total_ns < 0) return std::nullopt;
  return path;
}

bool read_paths(pbf_reader message, const NameFor& name_for, std::vector<RecordedIn>& paths,
                Losses& losses) {
  std::size_t room = limits::ranges_per_measure;
  while (message.next(own::measures::recorded_in, protozero::pbf_wire_type::length_delimited)) {
    std::optional<RecordedIn> path = read_path(message.get_message(), name_for, room);
    if (!path) return false;
    if (path->ranges.size() > room) {
      losses.add(Loss::series_over_limit);
      break;
    }
    room -= path->ranges.size();
    paths.push_back(std::move(*path));
  }
  return true;
}

bool is_sound(const Measurement& measured) {
  const KernelUse& use = measured.kernel;
  const auto is_amount = [](double value) { return std::isfinite(value) && value >= 0; };
  const std::array amounts{measured.sum.real, measured.min, measured.max, use.joules.value_or(0)};
  return std::ranges::all_of(amounts, is_amount) && std::isfinite(measured.gauge.value_or(0)) &&
         std::min({measured.sum.whole, use.allocated_bytes, use.freed_bytes, use.held_bytes,
                   use.peak_bytes}) >= 0;
}

}  // namespace

std::string encode_measure(const Measure& measure, std::uint64_t track_uuid,
                           const std::function<std::uint32_t(NameId)>& iid_for) {
  namespace field = own::measures;
  const Measurement& measured = measure.measurement;
  const KernelUse& use = measured.kernel;
  std::string encoded;
  pbf_writer message(encoded);
  const auto add_whole = [&](Field tag, std::uint64_t value) {
    if (value != 0) message.add_uint64(tag, value);
  };
  const auto add_real = [&](Field tag, double value) {
    if (value != 0) message.add_double(tag, value);
  };
  add_whole(field::track_uuid, track_uuid);
  add_whole(field::time, measure.time);
  add_whole(field::whole_sum, measured.sum.whole);
  add_real(field::real_sum, measured.sum.real);
  if (measured.gauge) message.add_double(field::gauge, *measured.gauge);
  if (measured.info) add_text(message, field::info, *measured.info);
  add_whole(field::zeros, measured.buckets.zeros());
  write_buckets(message, measured.buckets);
  add_real(field::min, measured.min);
  add_real(field::max, measured.max);
  add_whole(field::failed, use.failed);
  add_whole(field::messages, use.messages);
  add_whole(field::allocated_bytes, use.allocated_bytes);
  add_whole(field::freed_bytes, use.freed_bytes);
  add_whole(field::held_bytes, use.held_bytes);
  add_whole(field::peak_bytes, use.peak_bytes);
  if (use.joules) message.add_double(field::joules, *use.joules);
  for (const auto& [ranges, count, total_ns] : measure.recorded_in) {
    pbf_writer path(message, field::recorded_in);
    path.add_uint64(field::count, count);
    path.add_int64(field::total_ns, total_ns);
    protozero::packed_field_uint32 iids(path, field::range_iids);
    for (const auto& [name, domain] : ranges) {
      iids.add_element(iid_for(name));
      iids.add_element(iid_for(domain));
    }
  }
  return encoded;
}

void write_measure_packet(std::string& out, std::uint32_t sequence_id, std::string_view encoded) {
  pbf_writer file(out);
  pbf_writer frame(file, trace::packet);
  frame.add_uint32(packet::sequence_id, sequence_id);
  pbf_writer ours(frame, own::field);
  add_text(ours, own::measure, encoded);
}

std::optional<StoredMeasure> decode_measure(pbf_reader message, const NameFor& name_for,
                                            Losses& losses) {
  namespace field = own::measures;
  StoredMeasure stored;
  if (!read_paths(message, name_for, stored.measure.recorded_in, losses)) return std::nullopt;
  Measurement& measured = stored.measure.measurement;
  KernelUse& use = measured.kernel;
  std::optional<std::string_view> info;
  int first_bucket = 0;
  Varints counts;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(field::track_uuid): stored.track_uuid = message.get_uint64(); break;
      case varint(field::time): stored.measure.time = message.get_int64(); break;
      case varint(field::whole_sum): measured.sum.whole = message.get_int64(); break;
      case fixed64(field::real_sum): measured.sum.real = message.get_double(); break;
      case fixed64(field::gauge): measured.gauge = message.get_double(); break;
      case bytes(field::info): info = get_text(message); break;
      case varint(field::zeros): measured.buckets.add_zeros(message.get_uint64()); break;
      case varint(field::first_bucket): first_bucket = message.get_sint32(); break;
      case bytes(field::counts): counts = message.get_packed_uint64(); break;
      case fixed64(field::min): measured.min = message.get_double(); break;
      case fixed64(field::max): measured.max = message.get_double(); break;
      case varint(field::failed): use.failed = message.get_uint64(); break;
      case varint(field::messages): use.messages = message.get_uint64(); break;
      case varint(field::allocated_bytes): use.allocated_bytes = message.get_int64(); break;
      case varint(field::freed_bytes): use.freed_bytes = message.get_int64(); break;
      case varint(field::held_bytes): use.held_bytes = message.get_int64(); break;
      case varint(field::peak_bytes): use.peak_bytes = message.get_int64(); break;
      case fixed64(field::joules): use.joules = message.get_double(); break;
      default: message.skip();
    }
  }
  if (!is_sound(measured) || !read_buckets(first_bucket, counts, measured.buckets)) {
    return std::nullopt;
  }
  // A collector reads these while the program writes them.
  measured.max = std::max(measured.min, measured.max);
  use.failed = std::min(use.failed, measured.buckets.count());
  if (info) {
    if (info->size() > limits::info_bytes) losses.add(Loss::names_cut);
    measured.info = info->substr(0, limits::info_bytes);
  }
  return stored;
}

}  // namespace wattline::perfetto
