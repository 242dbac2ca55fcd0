// What is unknown is null.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace wattline::json {

using Json = nlohmann::ordered_json;
using TakeRow = std::function<void(Json)>;

template <typename Value>
Json known_if(bool is_known, const Value& value) {
  return is_known ? Json(value) : Json();
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return known_if(!text.empty(), text); }

template <typename Item, typename Describe>
Json list_of(const std::vector<Item>& items, Describe describe) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe(item));
  return list;
}

}  // namespace wattline::json
