#include "export/metrics/labels.h"

#include <fmt/core.h>

#include "formats/encoding/encoding.h"
#include "formats/prometheus/naming.h"
#include "formats/text/short_name.h"
#include "model/flat_map.h"
#include "model/whole_characters.h"

namespace wattline::metrics {
namespace {

template <typename Visit>
void for_each_dimension(const RowName& name, Visit visit) {
  if (name.dimensions) std::ranges::for_each(*name.dimensions, visit);
  if (!name.key) return;
  std::ranges::for_each(name.key->own, visit);
  for (const std::optional<Dimension>& each : name.key->group) {
    if (each && !find_dimension(name.key->own, each->name)) visit(*each);
  }
}

bool is_serving(Topic topic) { return topic == Topic::bill || topic == Topic::engines; }

// As the library's own text has them.
std::string_view spelling(const Dimension& dimension, Topic topic) {
  if (topic == Topic::bill && dimension.name == "gpu") return "devices";
  if (topic == Topic::bill && dimension.name == "outcome") return "serving_outcome";
  return dimension.name;
}

void add(Labels& labels, std::string prometheus, std::string otel, std::string value) {
  if (value.empty()) return;
  labels.each.push_back({std::move(prometheus), std::move(otel), std::move(value)});
}

Labels with_text(Labels labels) {
  for (const Label& each : labels.each) {
    prometheus::append_label(labels.text, each.prometheus, each.value);
  }
  return labels;
}

void add(Labels& labels, const OwnLabel& own, std::string value) {
  add(labels, std::string(own.name), std::string(own.otel.empty() ? own.name : own.otel),
      std::move(value));
}

std::uint32_t fnv1a(std::string_view bytes) {
  std::uint32_t hash = 2'166'136'261;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 16'777'619;
  return hash;
}

}  // namespace

std::string shortened(std::string_view name) {
  std::string text = as_text(name);
  if (text.size() <= longest_name) return text;
  const std::string hash = fmt::format(" #{:08x}", fnv1a(name));
  text = text::short_name(text);
  return std::string(whole_characters(text, longest_name - hash.size())) + hash;
}

std::uint64_t identity_of(const RowName& name) {
  auto hash = static_cast<std::uint64_t>(name.topic) + 1;
  const auto take_number = [&](std::uint64_t number) { hash = mix_bits(hash) + number; };
  const auto take = [&](std::string_view text) {
    take_number(std::hash<std::string_view>{}(text));
  };
  for (const OwnLabel& own : name.own) {
    take(own.name);
    take(own.value);
  }
  if (has_own_families(name.topic)) {
    take(name.key->name);
    take(name.key->detail);
    take_number(static_cast<std::uint64_t>(name.key->kind));
  }
  // A summary's own overflow row gains each dimension that turns up later, and is still the same
  // row.
  bool has_other = false;
  for_each_dimension(name, [&](const Dimension& dimension) {
    const auto* text = std::get_if<std::string>(&dimension.value);
    if (text && *text == other_name) {
      has_other = true;
      return;
    }
    take(dimension.name);
    take_number(text ? std::hash<std::string>{}(*text) : std::get<std::int64_t>(dimension.value));
  });
  take_number(has_other ? 1 : 0);
  return hash;
}

Labels labels_of(const RowName& name) {
  std::vector<const Dimension*> dimensions;
  for_each_dimension(name, [&](const Dimension& each) { dimensions.push_back(&each); });
  Labels labels;
  labels.each.reserve(name.own.size() + dimensions.size());
  for (const OwnLabel& own : name.own) add(labels, own, shortened(own.value));

  std::ranges::sort(dimensions, {}, &Dimension::name);
  const auto own_count = std::ssize(labels.each);
  // Prometheus gives each series `job` and `instance`, and renames a target's own in this way.
  const auto is_taken = [&](const std::string& label) {
    return prometheus::is_reserved_label(label) || label == "job" || label == "instance" ||
           std::ranges::count(name.own, label, &OwnLabel::name) > 0 ||
           std::ranges::count(labels.each, label, &Label::prometheus) > 0;
  };
  for (const Dimension* dimension : dimensions) {
    const std::string_view spelled = spelling(*dimension, name.topic);
    std::string label = prometheus::legal_name(spelled);
    while (is_taken(label)) label.insert(0, "exported_");
    std::string otel = as_text(spelled);
    if (is_serving(name.topic) && otel == "model") otel = "gen_ai.request.model";
    while (otel.empty() || std::ranges::count(labels.each, otel, &Label::otel) > 0) {
      otel.insert(0, "exported_");
    }
    add(labels, std::move(label), std::move(otel), as_text(to_string(dimension->value)));
  }
  // Names that are spelled apart may become the same labels, which must then have the same text.
  std::ranges::sort(labels.each.begin() + own_count, labels.each.end(), {}, &Label::prometheus);
  return with_text(std::move(labels));
}

Labels other_labels_of(const RowName& name) {
  Labels labels;
  bool is_marked = false;
  for (const OwnLabel& own : name.own) {
    if (own.has_few_values) {
      add(labels, own, std::string(own.value));
    } else if (!std::exchange(is_marked, true)) {
      add(labels, own, std::string(other_name));
    }
  }
  if (!is_marked) add(labels, {"dimensions"}, std::string(other_name));
  return with_text(std::move(labels));
}

}  // namespace wattline::metrics
