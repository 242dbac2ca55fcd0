// Our own packets: what a recording holds that Perfetto has no place for.
#pragma once

#include <string>

#include "formats/perfetto/wire.h"
#include "model/records.h"

namespace wattline::perfetto {

struct Header {
  std::uint32_t version = format_version;
  std::uint64_t source_id = 0;
  Source source;
};

struct StoredTotal {
  std::uint64_t process_uuid = 0;
  std::string_view name;
  std::string_view domain;
  std::uint64_t count = 0;
  Nanos total_ns = 0;
};

struct StoredStatus {
  SourceStatus status;
  bool is_last = false;  // Without a last one, the recording was cut.
};

struct StoredCoverage {
  std::uint64_t process_uuid = 0;
  Coverage coverage{};  // Its process is not stored.
};

struct StoredCollective {
  std::uint64_t thread_uuid = 0;
  std::string_view operation;
  std::string_view group;
  std::uint32_t sequence = 0;
  std::uint32_t phase = 0;
  Nanos time = 0;
};

struct StoredGroup {
  std::uint64_t process_uuid = 0;
  std::string_view name;
  GroupMembers members{};  // Its process and its name are not stored.
};

// Says that the file lacks its source's earlier records.
struct Trimmed {
  Nanos timeline_start = 0;
};

// A part of a summary's bytes.
struct TotalsPiece {
  std::string_view bytes;
  std::uint64_t bytes_before = 0;
  bool continues = false;
};

// Each appends one framed packet.
void write_packet(std::string& out, const Header& header);
void write_packet(std::string& out, const StoredTotal& total);
void write_packet(std::string& out, const StoredStatus& stored);
void write_packet(std::string& out, const StoredCoverage& stored);
void write_packet(std::string& out, const StoredCollective& stored);
void write_packet(std::string& out, const StoredGroup& stored);
void write_packet(std::string& out, const Trimmed& mark);
void write_packet(std::string& out, const TotalsPiece& piece);

// These throw protozero::exception.
Header read_header(pbf_reader message);
StoredTotal read_total(pbf_reader message);
StoredStatus read_status(pbf_reader message);
StoredCoverage read_coverage(pbf_reader message);
StoredCollective read_collective(pbf_reader message);
StoredGroup read_group(pbf_reader message);
Trimmed read_trimmed(pbf_reader message);
TotalsPiece read_totals_piece(pbf_reader message);

}  // namespace wattline::perfetto
