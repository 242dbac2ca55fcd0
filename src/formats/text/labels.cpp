#include "formats/text/labels.h"

#include <algorithm>
#include <map>

#include "formats/encoding/encoding.h"
#include "formats/text/layout.h"

namespace wattline::text {
namespace {

// The places of the labels that are equal, for each label that several have.
std::vector<std::vector<std::size_t>> clashes(const std::vector<std::string>& labels) {
  std::map<std::string_view, std::vector<std::size_t>> places;
  for (std::size_t at = 0; at < labels.size(); ++at) places[labels[at]].push_back(at);
  std::vector<std::vector<std::size_t>> found;
  for (auto& [label, alike] : places) {
    if (alike.size() > 1) found.push_back(std::move(alike));
  }
  return found;
}

std::size_t shared_bytes(std::string_view left, std::string_view right) {
  return std::ranges::mismatch(left, right).in1 - left.begin();
}

// The start of printable text, and then the stretch around one of its bytes.
std::string fit_around(std::string_view text, std::size_t byte, std::size_t columns) {
  const std::string_view head = first_columns(text, columns / 3);
  const std::string_view lead = last_columns(text.substr(0, byte), columns / 6);
  const std::size_t resume = byte - lead.size();
  if (resume <= head.size()) return fit(text, columns);
  const std::string_view rest = text.substr(resume);
  const std::size_t room = columns - width_of(head) - 3;
  return std::string(head) + "..." +
         (width_of(rest) <= room ? std::string(rest)
                                 : std::string(first_columns(rest, room - 3)) + "...");
}

void number_those_alike(std::vector<std::string>& labels, std::size_t columns) {
  // A numbered label can meet one that already read so; the numbers never repeat.
  std::size_t number = 0;
  for (auto found = clashes(labels); !found.empty(); found = clashes(labels)) {
    for (const auto& alike : found) {
      for (const std::size_t at : alike) {
        const std::string suffix = " #" + std::to_string(++number);
        labels[at] = fit(labels[at], columns - suffix.size()) + suffix;
      }
    }
  }
}

std::string device_label(const DeviceSummary& device, bool names_trace) {
  std::string details;
  if (const Dimension* rank = find_dimension(device.dimensions, "rank")) {
    details = "rank " + fit(to_string(rank->value), 12);
  }
  if (names_trace)
    details += (details.empty() ? "trace " : ", trace ") + std::to_string(device.source);
  return "GPU " + std::to_string(device.index) + (details.empty() ? "" : " (" + details + ")");
}

}  // namespace

std::vector<std::string> fit_apart(const std::vector<std::string>& labels, std::size_t columns) {
  std::vector<std::string> shown;
  shown.reserve(labels.size());
  for (const std::string& label : labels) shown.push_back(fit(label, columns));
  for (const auto& alike : clashes(shown)) {
    // Once sorted, a label is most like one of its neighbours.
    std::vector<std::pair<std::string, std::size_t>> sorted;
    sorted.reserve(alike.size());
    for (const std::size_t at : alike) sorted.emplace_back(printable(labels[at]), at);
    std::ranges::sort(sorted);
    for (std::size_t at = 0; at < sorted.size(); ++at) {
      const auto& [whole, place] = sorted[at];
      std::size_t common = at > 0 ? shared_bytes(whole, sorted[at - 1].first) : 0;
      if (at + 1 < sorted.size())
        common = std::max(common, shared_bytes(whole, sorted[at + 1].first));
      if (width_of(whole) > columns) shown[place] = fit_around(whole, common, columns);
    }
  }
  number_those_alike(shown, columns);
  return shown;
}

std::string dimension_label(const std::string& name, const std::optional<Dimension>& value) {
  if (!value) return name + "=-";
  if (!value->label.empty()) return name + "=" + value->label;
  const std::string text = to_string(value->value);
  const bool is_ambiguous =
      text.empty() || text == "-" || parse_dimension_value(text) != value->value;
  return name + "=" + (is_ambiguous ? '"' + text + '"' : text);
}

std::string dimension_labels(const Dimensions& dimensions) {
  std::string labels;
  for (const Dimension& each : dimensions) {
    labels += (labels.empty() ? "" : " ") + dimension_label(each.name, each);
  }
  return labels;
}

std::vector<std::string> device_labels(const Summary& summary) {
  const std::vector<DeviceSummary>& devices = summary.devices;
  std::vector<std::string> labels;
  labels.reserve(devices.size());
  for (const DeviceSummary& device : devices) labels.push_back(device_label(device, false));
  for (const auto& alike : clashes(labels)) {
    // Devices are in the order of their sources.
    if (devices[alike.front()].source == devices[alike.back()].source) continue;
    for (const std::size_t at : alike) labels[at] = device_label(devices[at], true);
  }
  number_those_alike(labels, line_width);
  return labels;
}

std::string sensed_label(const Summary& summary, const SensedDevice& device) {
  return device.label() +
         (summary.sources.size() > 1 ? " (trace " + std::to_string(device.source) + ")" : "");
}

std::string host_activity(const IdleGap& gap) {
  const std::string& span = gap.span;
  const std::string& operation = gap.operation;
  const std::string activity = span + (span.empty() || operation.empty() ? "" : " > ") + operation;
  return gap.on_launching_thread.value_or(true) ? activity : activity + " [" + gap.thread + "]";
}

}  // namespace wattline::text
