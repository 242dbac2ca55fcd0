// The parts of a channel that have no fixed size.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/level.h"
#include "model/measurement.h"

namespace wattline::channel {

inline constexpr std::size_t most_own_tracks = 4'096;  // Numbered from 1.
inline constexpr std::size_t most_event_bytes = 8'192;

// A track that the program made.
struct OwnTrack {
  std::uint32_t parent = 0;  // 0 for the process.
  bool is_device = false;
  std::uint32_t device_index = 0;
  std::string device_uuid;
  std::string name;
  Dimensions dimensions;
};

struct Event {
  std::string category;
  std::string name;
  std::vector<Property> properties;
};

// A Recorder asks the collector to begin a recording, or to end it.
struct Request {
  std::uint32_t number = 0;  // Counts a channel's requests from 1.
  std::uint64_t recording = 0;
  bool is_start = false;
  std::string path;  // Of a file that the program has made, and left empty.
  Dimensions dimensions;
  std::vector<std::string> command;
  bool has_unfinished_work = false;  // For an end: the GPU was still running.
  std::uint64_t max_bytes = 0;
  std::uint32_t level = 0;  // The Recorder's Level, which its process does not go below.
};

// What a session's folder says of its job.
struct JobLabel {
  std::int64_t pid = 0;
  std::int64_t collector_pid = 0;
  Nanos start = 0;
  std::uint64_t fingerprint = 0;
  std::string recording;  // Absolute. Empty if it is no regular file.
  std::string folder;     // The collector's working folder.
  std::vector<std::string> command;
  Dimensions dimensions;
};

struct EngineDeclaration {
  std::string model;
  Dimensions dimensions;
  std::vector<std::string> devices;
};

struct AccountDeclaration {
  std::uint32_t engine = 0;
  bool is_other = false;
  Dimensions dimensions;
};

struct GroupDeclaration {
  std::uint16_t label = 0;  // Of its name. 0 for the whole job.
  std::uint32_t size = 0;
  std::uint32_t own_rank_plus_one = 0;  // 0 if unknown.
  std::vector<std::uint32_t> ranks{};
};

// For an Instrument too.
template <typename Message>
std::string encode(const Message& message);

// Empty if the bytes are no such message. Its fields are still unchecked.
template <typename Message>
std::optional<Message> decode(std::string_view bytes);

}  // namespace wattline::channel
