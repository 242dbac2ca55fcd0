#include "formats/pytorch/event_parser.h"

#include <simdjson.h>

#include <bit>
#include <cstring>

#include "formats/pytorch/numbers.h"
#include "model/bounds.h"
#include "model/flat_map.h"

namespace wattline::pytorch {
namespace {

namespace ondemand = simdjson::ondemand;
using ondemand::json_type;
using Payload = decltype(Event::payload);

static_assert(EventParser::padding >= simdjson::SIMDJSON_PADDING);
static_assert(2 * limits::names_per_pool + other_name < collective_bits);

enum class Category : std::uint8_t {
  unseen,
  unknown,
  redundant,
  range,
  operation,
  call,
  kernel,
  copy,
  memset
};

// `raw` starts just inside a JSON string, and is padded.
template <std::size_t size>
bool is(const char* raw, const char (&text)[size]) {
  return std::memcmp(raw, text, size - 1) == 0 && raw[size - 1] == '"';
}

// The capitalised names are those of traces from before 2022.
Category category_of(const char* raw) {
  if (is(raw, "cpu_op") || is(raw, "python_function") || is(raw, "Operator")) {
    return Category::operation;
  }
  if (is(raw, "cuda_runtime") || is(raw, "cuda_driver") || is(raw, "Runtime"))
    return Category::call;
  if (is(raw, "kernel") || is(raw, "Kernel")) return Category::kernel;
  if (is(raw, "gpu_memcpy") || is(raw, "Memcpy")) return Category::copy;
  if (is(raw, "gpu_memset") || is(raw, "Memset")) return Category::memset;
  if (is(raw, "user_annotation")) return Category::range;
  if (is(raw, "xpu_runtime") || is(raw, "xpu_driver") || is(raw, "privateuse1_runtime") ||
      is(raw, "privateuse1_driver")) {
    return Category::call;
  }
  // These repeat what other events say, or describe the profiler itself.
  if (is(raw, "gpu_user_annotation") || is(raw, "cuda_sync") || is(raw, "cuda_event") ||
      is(raw, "overhead") || is(raw, "Trace")) {
    return Category::redundant;
  }
  return Category::unknown;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

CallKind call_kind_of(std::string_view name) {
  if (contains(name, "Synchronize")) return CallKind::wait;
  const bool submits = contains(name, "Launch") || contains(name, "Memcpy") ||
                       contains(name, "Memset") || name == "INVALID";  // One too new for Kineto.
  return submits ? CallKind::launch : CallKind::other;
}

WorkKind copy_kind_of(std::string_view name) {
  if (contains(name, "HtoD") || contains(name, "HostToDevice")) return WorkKind::host_to_device;
  if (contains(name, "DtoH") || contains(name, "DeviceToHost")) return WorkKind::device_to_host;
  if (contains(name, "DtoD") || contains(name, "DeviceToDevice")) return WorkKind::device_to_device;
  return contains(name, "PtoP") ? WorkKind::peer_to_peer : WorkKind::other_copy;
}

// A pid or tid is a number, or in old traces text such as "25738" or "stream 7".
std::uint32_t id_of(std::string_view token) {
  if (const auto number = token.starts_with('"') ? std::nullopt : parse_integer(token)) {
    return static_cast<std::uint32_t>(*number);
  }
  const std::string_view text = token.substr(0, token.find('"', 1));
  const std::string_view digits = text.substr(text.starts_with("\"stream ") ? 8 : !text.empty());
  if (const auto number = parse_integer(digits)) return static_cast<std::uint32_t>(*number);

  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
}

// One event's fields. Tokens are converted only for the events that are kept.
struct Fields {
  char phase = 0;
  Category category = Category::unseen;
  std::string_view name, pid, tid, ts, dur;
  std::string_view device, stream, correlation, bytes, registers, shared_bytes, label;
  std::string_view device_type, allocated, reserved;
  std::string_view group, group_size, group_ranks, collective, sequence;
  Extent grid{}, block{};
};

// These return false for text that is not JSON. A value of an unexpected type is passed over.
template <typename Take>
bool for_each_field(ondemand::value value, Take take) {
  ondemand::object object;
  if (value.get_object().get(object)) return false;
  for (auto entry : object) {
    ondemand::field field;
    if (std::move(entry).get(field) || !take(field.key().raw(), field.value())) return false;
  }
  return true;
}

bool starts_with(ondemand::value& value, char first) {
  return *value.raw_json_token().data() == first;
}

bool read_text(ondemand::value& value, std::string_view& text) {
  const std::string_view token = value.raw_json_token();
  if (!token.starts_with('"')) return true;
  // Few names have an escape, and the rest need no copy.
  if (token.size() < 2 || !token.ends_with('"') || contains(token, "\\"))
    return !value.get_string().get(text);
  text = token.substr(1, token.size() - 2);
  return true;
}

bool read_extent(ondemand::value& value, Extent& extent) {
  ondemand::array array;
  if (!starts_with(value, '[')) return true;
  if (value.get_array().get(array)) return false;
  extent = {1, 1, 1};
  std::size_t axis = 0;
  for (auto element : array) {
    std::string_view token;
    if (element.raw_json_token().get(token)) return false;
    if (axis < 3) extent[axis++] = static_cast<std::uint32_t>(parse_integer(token).value_or(0));
  }
  return true;
}

bool read_argument(const char* key, ondemand::value& value, Fields& fields) {
  std::string_view* token = nullptr;
  switch (key[0]) {
    case 'c': token = is(key, "correlation") ? &fields.correlation : nullptr; break;
    case 'd': token = is(key, "device") ? &fields.device : nullptr; break;
    case 'r': token = is(key, "registers per thread") ? &fields.registers : nullptr; break;
    case 'B': token = is(key, "Bytes") ? &fields.bytes : nullptr; break;
    case 'g': return !is(key, "grid") || read_extent(value, fields.grid);
    case 'n': return !is(key, "name") || read_text(value, fields.label);
    case 'b':
      if (is(key, "block")) return read_extent(value, fields.block);
      if (is(key, "bytes")) token = &fields.bytes;
      break;
    case 's':
      if (is(key, "stream")) token = &fields.stream;
      if (is(key, "shared memory")) token = &fields.shared_bytes;
      break;
    case 'D':
      if (is(key, "Device Id")) token = &fields.device;
      if (is(key, "Device Type")) token = &fields.device_type;
      break;
    case 'P':
      if (is(key, "Process Group Name")) return read_text(value, fields.group);
      return !is(key, "Process Group Ranks") || read_text(value, fields.group_ranks);
    case 'C': return !is(key, "Collective name") || read_text(value, fields.collective);
    case 'G': token = is(key, "Group size") ? &fields.group_size : nullptr; break;
    case 'S': token = is(key, "Seq") ? &fields.sequence : nullptr; break;
    case 'T':
      if (is(key, "Total Allocated")) token = &fields.allocated;
      if (is(key, "Total Reserved")) token = &fields.reserved;
      break;
    default: break;
  }
  if (token) *token = value.raw_json_token();
  return true;
}

bool read_field(const char* key, ondemand::value& value, Fields& fields) {
  const bool is_flow = fields.phase == 's' || fields.phase == 'f';
  if (is_flow) return true;
  switch (key[0]) {
    case 'p':
      if (is(key, "ph")) fields.phase = value.raw_json_token().data()[1];
      if (is(key, "pid")) fields.pid = value.raw_json_token();
      return true;
    case 't':
      if (is(key, "ts")) fields.ts = value.raw_json_token();
      if (is(key, "tid")) fields.tid = value.raw_json_token();
      return true;
    case 'd':
      if (is(key, "dur")) fields.dur = value.raw_json_token();
      return true;
    case 'c':
      if (is(key, "cat")) fields.category = category_of(value.raw_json_token().data() + 1);
      return true;
    case 'n': return !is(key, "name") || read_text(value, fields.name);
    case 'a':
      if (!is(key, "args")) return true;
      // simdjson would skip the members of an object that has lost its opening brace.
      if (!starts_with(value, '{')) return !starts_with(value, '"');
      // Operators' arguments are most of a trace, and none of them is needed.
      if (fields.category == Category::operation) return true;
      return for_each_field(value, [&](const char* name, ondemand::value& argument) {
        return read_argument(name, argument, fields);
      });
    default: return true;
  }
}

LaunchShape shape_of(const Fields& fields) {
  LaunchShape shape{
      .grid = fields.grid,
      .shared_bytes = static_cast<std::uint32_t>(parse_integer(fields.shared_bytes).value_or(0)),
      .registers = static_cast<std::uint16_t>(parse_integer(fields.registers).value_or(0))};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    shape.block[axis] = static_cast<std::uint16_t>(fields.block[axis]);
  }
  if (shape.block[0] == 0) shape.grid = {}, shape.block = {};
  return shape;
}

}  // namespace

struct EventParser::State {
  // What follows from a name alone, worked out once.
  struct Known {
    std::string_view name;
    NameId id;
    CallKind call_kind;
    WorkKind copy_kind;
    bool pageable;
  };

  SharedNames& shared;
  ondemand::parser parser{};
  FlatMap<Known> known{};  // By the hash of the name.

  Known look_up(std::string_view name, NamePool pool, Losses& losses);
  void add(const Fields& fields, Batch& batch);
  bool describe_slice(const Fields& fields, Event& event, Batch& batch);
  void describe_collective(const Fields& fields, Event& event, Batch& batch);
  static bool describe_instant(const Fields& fields, Event& event, Batch& batch);
};

EventParser::State::Known EventParser::State::look_up(std::string_view name, NamePool pool,
                                                      Losses& losses) {
  const std::uint64_t hash = std::hash<std::string_view>{}(name);
  if (const Known* found = known.find(hash); found && found->name == name) return *found;
  if (known.size() == 32'768) known.clear();
  const std::lock_guard lock(shared.mutex);
  const NameId id = shared.names.intern(name, pool, losses);
  Known entry{shared.names[id], id, call_kind_of(name), copy_kind_of(name),
              contains(name, "Pageable")};
  if (name.starts_with("_Z")) entry.id = shared.names.intern(demangle(name), pool, losses);
  return known[hash] = entry;
}

bool EventParser::State::describe_slice(const Fields& fields, Event& event, Batch& batch) {
  const Category category = fields.category;
  if (category == Category::redundant) return false;
  if (category == Category::unseen || category == Category::unknown) {
    batch.losses.add(Loss::unsupported_records);
    return false;
  }
  const bool is_span = category == Category::range || category == Category::operation;
  const Known name = look_up(fields.name, is_span ? NamePool::host : NamePool::gpu, batch.losses);
  event.name = name.id;
  event.duration = parse_microseconds(fields.dur).value_or(-1);
  if (is_span) {
    const bool is_range = category == Category::range || fields.name.starts_with("ProfilerStep#");
    event.type = is_range ? EventType::range : EventType::operation;
    if (const std::optional<BackendRange> range = backend_range(fields.name)) {
      const NameId operation = look_up(range->operation, NamePool::host, batch.losses).id;
      event.collective = operation & collective_bits;
      event.kind = static_cast<std::uint8_t>(range->end);
    }
    return true;
  }
  event.correlation = static_cast<Correlation>(parse_integer(fields.correlation).value_or(0));
  if (category == Category::call) {
    event.type = EventType::call;
    event.kind = static_cast<std::uint8_t>(name.call_kind);
    if (name.call_kind != CallKind::launch) event.correlation = 0;
    return true;
  }
  event.type = EventType::work;
  if (const auto device = parse_integer(fields.device))
    event.owner = static_cast<std::uint32_t>(*device);
  if (const auto stream = parse_integer(fields.stream))
    event.lane = static_cast<std::uint32_t>(*stream);
  if (category == Category::kernel) {
    event.kind = static_cast<std::uint8_t>(WorkKind::kernel);
    event.payload = std::bit_cast<Payload>(shape_of(fields));
    if (!fields.group.empty()) describe_collective(fields, event, batch);
  } else {
    event.kind =
        static_cast<std::uint8_t>(category == Category::copy ? name.copy_kind : WorkKind::memset);
    event.payload[1] = name.pageable ? 1 : 0;
    event.payload[0] = std::max(parse_integer(fields.bytes).value_or(unknown_bytes), unknown_bytes);
  }
  return true;
}

void EventParser::State::describe_collective(const Fields& fields, Event& event, Batch& batch) {
  const NameId group = look_up(fields.group, NamePool::host, batch.losses).id;
  if (group == other_name) return;
  event.collective = group & collective_bits;
  if (has_shared_sequence(fields.collective)) {
    event.sequence =
        std::max<std::int64_t>(parse_integer(fields.sequence).value_or(0), 0) & sequence_bits;
  }
  if (std::ranges::any_of(batch.groups, [&](const auto& it) { return it.first == group; })) return;
  batch.groups.emplace_back(
      group,
      ProcessGroup(fields.group, parse_integer(fields.group_size).value_or(0), fields.group_ranks));
}

bool EventParser::State::describe_instant(const Fields& fields, Event& event, Batch& batch) {
  const bool is_on_host = parse_integer(fields.device_type).value_or(0) == 0;
  if (fields.name == "[OutOfMemory]" && !is_on_host) {
    event.type = EventType::out_of_memory;
    return true;
  }
  if (fields.name != "[memory]") {
    const bool is_profilers = fields.name.starts_with("Iteration Start") ||
                              fields.name == "Record Window End" || fields.name == "[OutOfMemory]";
    if (!is_profilers) batch.losses.add(Loss::unsupported_records);
    return false;
  }
  if (is_on_host) return false;
  const MemoryReading reading{parse_integer(fields.bytes).value_or(0),
                              parse_integer(fields.allocated).value_or(unknown_bytes),
                              parse_integer(fields.reserved).value_or(unknown_bytes)};
  if (!is_plausible_memory(reading.change_bytes) || !is_plausible_memory(reading.allocated_bytes) ||
      !is_plausible_memory(reading.reserved_bytes)) {
    batch.losses.add(Loss::malformed_records);
    return false;
  }
  event.type = EventType::memory;
  event.owner = static_cast<std::uint32_t>(parse_integer(fields.device).value_or(0));
  event.payload = std::bit_cast<Payload>(reading);
  return true;
}

void EventParser::State::add(const Fields& fields, Batch& batch) {
  if (fields.phase == 'M' && (fields.name == "process_name" || fields.name == "thread_name")) {
    const auto thread = fields.name[0] == 't' ? std::optional(id_of(fields.tid)) : std::nullopt;
    batch.names.push_back({id_of(fields.pid), thread, std::string(fields.label.substr(0, 256))});
  }
  const bool is_instant = fields.phase == 'i' || fields.phase == 'I';
  if (fields.phase != 'X' && !is_instant) {
    if (fields.phase == 0) return batch.losses.add(Loss::malformed_records);
    // Names and arrows are no records, and a pair is counted by its beginning.
    if (!contains("MstfEe", {&fields.phase, 1})) batch.losses.add(Loss::unsupported_records);
    return;
  }
  Event event{.owner = id_of(fields.pid), .lane = id_of(fields.tid)};
  if (!(is_instant ? describe_instant(fields, event, batch)
                   : describe_slice(fields, event, batch))) {
    return;
  }
  event.start = parse_microseconds(fields.ts).value_or(0);
  if (is_valid_interval(event.start, event.start + event.duration)) {
    batch.events.push_back(event);
  } else {
    batch.losses.add(Loss::invalid_timestamps);
  }
}

EventParser::EventParser(SharedNames& names) : state_(std::make_unique<State>(names)) {}

EventParser::~EventParser() = default;

bool EventParser::parse(std::string_view array, Batch& batch) {
  ondemand::document document;
  ondemand::array events;
  if (state_->parser.iterate(array.data(), array.size(), array.size() + padding).get(document) ||
      document.get_array().get(events)) {
    return false;
  }
  for (auto element : events) {
    Fields fields;
    ondemand::value event;
    if (element.get(event) || !for_each_field(event, [&](const char* key, ondemand::value& value) {
          return read_field(key, value, fields);
        })) {
      return false;
    }
    state_->add(fields, batch);
  }
  // Text after the array's end means that the end was not the one that we added.
  return document.current_location().error() == simdjson::OUT_OF_BOUNDS;
}

}  // namespace wattline::pytorch
