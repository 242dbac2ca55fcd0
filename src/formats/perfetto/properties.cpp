#include "formats/perfetto/properties.h"

#include <cmath>

#include "model/bounds.h"

namespace wattline::perfetto {
namespace {

std::optional<Property> read_property(pbf_reader message, Losses& losses) {
  const auto get_short_text = [&] {
    const std::string_view text = get_text(message);
    if (text.size() > limits::property_bytes) losses.add(Loss::names_cut);
    return std::string(text.substr(0, limits::property_bytes));
  };
  std::optional<std::string> name;
  std::optional<decltype(Property::value)> value;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(annotation::name): name = get_short_text(); break;
      case varint(annotation::int_value): value = message.get_int64(); break;
      case varint(annotation::bool_value): value = message.get_uint64() != 0; break;
      case bytes(annotation::string_value): value = get_short_text(); break;
      case fixed64(annotation::double_value):
        if (const double real = message.get_double(); std::isfinite(real)) value = real;
        break;
      default: message.skip();
    }
  }
  if (name && value) return Property{std::move(*name), std::move(*value)};
  losses.add(Loss::malformed_records);
  return std::nullopt;
}

}  // namespace

std::string as_annotations(const std::vector<Property>& properties) {
  std::string fields;
  pbf_writer event(fields);
  for (const auto& [name, value] : properties) {
    pbf_writer message(event, event::annotations);
    add_text(message, annotation::name, name);
    if (const auto* whole = std::get_if<std::int64_t>(&value)) {
      message.add_int64(annotation::int_value, *whole);
    } else if (const auto* real = std::get_if<double>(&value)) {
      message.add_double(annotation::double_value, *real);
    } else if (const auto* flag = std::get_if<bool>(&value)) {
      message.add_bool(annotation::bool_value, *flag);
    } else {
      add_text(message, annotation::string_value, std::get<std::string>(value));
    }
  }
  return fields;
}

std::vector<Property> read_properties(pbf_reader event, Losses& losses) {
  std::vector<Property> properties;
  while (event.next(event::annotations, protozero::pbf_wire_type::length_delimited)) {
    if (properties.size() == limits::properties) {
      losses.add(Loss::names_cut);
      break;
    }
    std::optional<Property> property = read_property(event.get_message(), losses);
    if (property) properties.push_back(std::move(*property));
  }
  return properties;
}

}  // namespace wattline::perfetto
