#include "formats/pytorch/reader.h"

#include "formats/pytorch/json_text.h"
#include "formats/pytorch/sorter.h"
#include "formats/pytorch/timeline.h"
#include "model/bounds.h"
#include "model/error.h"

namespace wattline::pytorch {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr Nanos earliest_unix_time = 1'000'000'000 * second;  // The year 2001.
constexpr std::size_t most_member_bytes = std::size_t{16} << 20;

// Walks the top level of a trace, and gathers its events and properties.
class Reader {
 public:
  Reader(Input& input, const Tuning& tuning)
      : input_(input), tuning_(tuning), sorter_(tuning.events_in_memory) {}

  void gather() {
    read_more();
    if (text_.starts_with(byte_order_mark)) at_ = byte_order_mark.size();
    const char opening = next_character("");
    ++at_;
    const bool is_whole = opening == '[' ? take_events() : opening == '{' && take_members();
    status_.truncated = !is_whole || input_.ended_early();
    if (!has_events_array_ && is_whole) {
      throw NoTrace("it is JSON, but has no traceEvents, so it is no PyTorch profiler trace");
    }
    if (!has_events_array_) {
      throw Error("it is cut before its first event, or is no PyTorch profiler trace");
    }
    const bool has_none_of_ours = first_start_ == end_of_time && !properties_.is_from_kineto &&
                                  status_.losses[Loss::invalid_timestamps] == 0;
    const bool has_others = status_.losses != Losses{};
    if (has_none_of_ours && opening == '[' && !is_whole && !has_others) {
      throw Error("it is cut before its first event, or is no PyTorch profiler trace");
    }
    if (has_none_of_ours && (opening == '[' || has_others)) {
      throw NoTrace("it is JSON, but none of its events is one that PyTorch's profiler writes");
    }
    if (status_.truncated && properties_.base_time == 0 && first_start_ < earliest_unix_time) {
      status_.add_note(
          {"time_origin_lost",
           "The trace is cut before its baseTimeNanoseconds, so its durations are right "
           "but its times do not line up with other traces or logs."});
    }
    if (is_whole && next_character("") != '\0') {
      throw Error("more text follows the trace. Give each trace as a file of its own");
    }
  }

  void replay(RecordSink& sink) {
    const Nanos start = first_start_ + properties_.base_time;
    if (!properties_.gpu_process) properties_.gpu_process = first_process_;
    sink.begin_source({"pytorch", properties_.machine, {}, start < end_of_time ? start : 0},
                      catalog_);
    Timeline timeline(properties_, catalog_, sink, status_.losses);
    sorter_.replay([&](const Event& event) { timeline.add(event); });
    status_.end = timeline.finish();
    if (has_several_launchers_) {
      status_.add_note(
          {"several_processes",
           "Several processes launch GPU work in one PyTorch trace. All of it is taken "
           "as the first one's, so ranges and busy time may be wrong. Give each "
           "process's trace as a file of its own."});
    }
    sink.end_source(status_);
  }

 private:
  // Doubles what is held, so that taking one long value stays linear.
  bool read_more() {
    text_.erase(0, std::exchange(at_, 0));
    const std::size_t held = text_.size();
    text_.resize(held + std::max<std::size_t>(held, 4'096));
    text_.resize(held + input_.read(std::span(text_).subspan(held)));
    return text_.size() > held;
  }

  // Skips space and `separators`. Zero at the end of the input.
  char next_character(std::string_view separators) {
    const std::string skipped = std::string(json_space) + std::string(separators);
    do {
      at_ = std::min(text_.find_first_not_of(skipped, at_), text_.size());
    } while (at_ == text_.size() && read_more());
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  std::optional<std::string> next_value() {
    do {
      if (std::optional<TakenValue> value = take_value(std::string_view(text_).substr(at_))) {
        at_ += value->bytes;
        return std::move(value->json);
      }
      if (text_.size() - at_ > most_member_bytes) {
        const std::string cause = "a part of it other than traceEvents is larger than 16 MiB";
        if (has_events_array_ || properties_.is_from_kineto) throw Error(cause);
        throw NoTrace(cause);
      }
    } while (read_more());
    return std::nullopt;
  }

  // These two return false if the input ends first.
  bool take_members() {
    while (next_character(",") == '"') {
      const std::optional<std::string> key = next_value();
      if (!key || key->empty()) return false;
      if (next_character(":") == '[' && *key == "\"traceEvents\"") {
        ++at_;
        if (!take_events()) return false;
        continue;
      }
      const std::optional<std::string> value = next_value();
      if (!value) return false;
      if (!properties_.read(std::string_view(*key).substr(1, key->size() - 2), *value)) {
        status_.losses.add(Loss::malformed_records);
      }
    }
    if (next_character("") != '}') return false;
    ++at_;
    return true;
  }

  bool take_events() {
    has_events_array_ = true;
    text_.erase(0, std::exchange(at_, 0));
    return read_events(input_, text_, catalog_.names, tuning_,
                       [this](const Batch& batch) { take(batch); });
  }

  void take(const Batch& batch) {
    sorter_.add(batch.events);
    status_.losses.add(batch.losses);
    for (const Event& event : batch.events) {
      first_start_ = std::min(first_start_, event.start);
      if (event.owner == 0) continue;
      if (event.type == EventType::call) {
        if (!properties_.gpu_process) properties_.gpu_process = event.owner;
        has_several_launchers_ |= event.correlation != 0 && event.owner != properties_.gpu_process;
      }
      if (event.type < EventType::call && !first_process_) first_process_ = event.owner;
    }
    for (const auto& group : batch.groups) {
      if (properties_.kernels_groups.size() < most_process_groups) {
        properties_.kernels_groups.insert(group);
      }
    }
    for (const auto& [process, thread, name] : batch.names) {
      if (properties_.names.size() < limits::tracks) properties_.names[{process, thread}] = name;
    }
  }

  Input& input_;
  const Tuning& tuning_;
  std::string text_;
  std::size_t at_ = 0;
  Catalog catalog_;
  Sorter sorter_;
  Properties properties_;
  SourceStatus status_;
  Nanos first_start_ = end_of_time;
  std::optional<std::uint32_t> first_process_;
  bool has_several_launchers_ = false;
  bool has_events_array_ = false;
};

}  // namespace

bool looks_like_json(std::string_view head) {
  if (head.starts_with(byte_order_mark)) head.remove_prefix(byte_order_mark.size());
  const std::size_t first = head.find_first_not_of(json_space);
  if (first == std::string_view::npos || (head[first] != '{' && head[first] != '[')) return false;
  // A Perfetto trace starts with a newline and a length, which may be the code of a bracket.
  const std::size_t next = head.find_first_not_of(json_space, first + 1);
  return first == 0 || next == std::string_view::npos ||
         std::string_view("\"{}]").find(head[next]) != std::string_view::npos;
}

void read_trace(Input& input, RecordSink& sink, const Tuning& tuning) {
  Reader reader(input, tuning);
  reader.gather();
  reader.replay(sink);
}

}  // namespace wattline::pytorch
