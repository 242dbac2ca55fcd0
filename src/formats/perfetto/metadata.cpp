#include "formats/perfetto/metadata.h"

#include <algorithm>

#include "model/groups.h"

namespace wattline::perfetto {
namespace {

constexpr std::size_t most_command_bytes = 4'096;
constexpr std::size_t most_note_bytes = 2'048;

template <typename Fill>
void write_own(std::string& out, Field kind, Fill fill) {
  pbf_writer file(out);
  pbf_writer frame(file, trace::packet);
  pbf_writer ours(frame, own::field);
  pbf_writer message(ours, kind);
  fill(message);
}

Nanos get_time(pbf_reader& message) {
  return std::clamp<Nanos>(message.get_int64(), 0, end_of_time - 1);
}

void read_loss(pbf_reader message, Losses& losses) {
  std::string_view key;
  std::uint64_t count = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(own::statuses::key): key = get_text(message); break;
      case varint(own::statuses::value): count = message.get_uint64(); break;
      default: message.skip();
    }
  }
  // A kind from a later release is still a loss.
  const auto* kind = std::ranges::find(loss_kinds, key, &LossKind::key);
  losses.add(kind == loss_kinds.end() ? Loss::dropped_records
                                      : static_cast<Loss>(kind - loss_kinds.begin()),
             count);
}

Note read_note(pbf_reader message) {
  Note note;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(own::statuses::key): note.code = get_text(message).substr(0, 64); break;
      case bytes(own::statuses::value):
        note.text = get_text(message).substr(0, most_note_bytes);
        break;
      default: message.skip();
    }
  }
  return note;
}

void write_overhead(pbf_writer message, const Overhead& cost) {
  using namespace own::overheads;
  message.add_double(budget_percent, cost.plan.budget_percent);
  message.add_uint32(every, cost.plan.every);
  message.add_double(percent, cost.percent);
  message.add_double(fixed_percent, cost.fixed_percent);
}

std::optional<Overhead> read_overhead(pbf_reader message) {
  using namespace own::overheads;
  Overhead cost;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case fixed64(budget_percent): cost.plan.budget_percent = message.get_double(); break;
      case varint(every): cost.plan.every = message.get_uint32(); break;
      case fixed64(percent): cost.percent = message.get_double(); break;
      case fixed64(fixed_percent): cost.fixed_percent = message.get_double(); break;
      default: message.skip();
    }
  }
  for (const double value : {cost.plan.budget_percent, cost.percent, cost.fixed_percent}) {
    if (value < 0 || !is_plausible_sample(value)) return std::nullopt;
  }
  return cost;
}

}  // namespace

void write_packet(std::string& out, const Header& header) {
  using namespace own::headers;
  write_own(out, own::header, [&](pbf_writer& message) {
    message.add_uint32(version, header.version);
    add_text(message, written_by, "wattline " WATTLINE_VERSION);
    message.add_uint64(source_id, header.source_id);
    add_text(message, origin, header.source.origin);
    add_text(message, machine, header.source.machine);
    message.add_int64(start, header.source.start);
    message.add_bool(knows_outcomes, header.source.knows_outcomes);
    if (header.source.fingerprint != 0) message.add_uint64(fingerprint, header.source.fingerprint);
    std::size_t used = 0;
    for (const std::string_view word : header.source.command) {
      if (used >= most_command_bytes) break;
      add_text(message, command, word.substr(0, most_command_bytes - used));
      used += word.size() + 1;
    }
  });
}

Header read_header(pbf_reader message) {
  using namespace own::headers;
  Header header;
  Source& source = header.source;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(version): header.version = message.get_uint32(); break;
      case varint(source_id): header.source_id = message.get_uint64(); break;
      case bytes(origin): source.origin = get_text(message).substr(0, 64); break;
      case bytes(machine): source.machine = get_text(message).substr(0, 256); break;
      case varint(start): source.start = get_time(message); break;
      case varint(knows_outcomes): source.knows_outcomes = message.get_uint32() != 0; break;
      case varint(fingerprint): source.fingerprint = message.get_uint64(); break;
      case bytes(command): {
        const std::string_view word = get_text(message);
        if (source.command.size() < most_command_bytes) source.command.emplace_back(word);
        break;
      }
      default: message.skip();
    }
  }
  return header;
}

void write_packet(std::string& out, const StoredTotal& total) {
  using namespace own::totals;
  write_own(out, own::total, [&](pbf_writer& message) {
    message.add_uint64(process_uuid, total.process_uuid);
    add_text(message, name, total.name);
    if (!total.domain.empty()) add_text(message, domain, total.domain);
    message.add_uint64(count, total.count);
    message.add_int64(total_ns, total.total_ns);
  });
}

StoredTotal read_total(pbf_reader message) {
  using namespace own::totals;
  StoredTotal total;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(process_uuid): total.process_uuid = message.get_uint64(); break;
      case bytes(name): total.name = get_text(message); break;
      case bytes(domain): total.domain = get_text(message); break;
      case varint(count): total.count = message.get_uint64(); break;
      case varint(total_ns): total.total_ns = std::max<Nanos>(message.get_int64(), 0); break;
      default: message.skip();
    }
  }
  return total;
}

void write_packet(std::string& out, const StoredStatus& stored) {
  using namespace own::statuses;
  const SourceStatus& status = stored.status;
  write_own(out, own::status, [&](pbf_writer& message) {
    message.add_int64(end, status.end);
    for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
      if (status.losses.counts[kind] == 0) continue;
      pbf_writer entry(message, loss);
      add_text(entry, key, loss_kinds[kind].key);
      entry.add_uint64(value, status.losses.counts[kind]);
    }
    for (const Note& each : status.notes) {
      pbf_writer entry(message, note);
      add_text(entry, key, each.code);
      add_text(entry, value, std::string_view(each.text).substr(0, most_note_bytes));
    }
    if (status.truncated) message.add_bool(truncated, true);
    if (status.level) message.add_uint32(level, static_cast<std::uint32_t>(*status.level));
    if (status.exit_status) message.add_int32(exit_status, *status.exit_status);
    if (status.collector_cpu_ns) message.add_int64(collector_cpu_ns, *status.collector_cpu_ns);
    if (status.wall_clock_ahead_ns) {
      message.add_int64(wall_clock_ahead_ns, *status.wall_clock_ahead_ns);
    }
    if (status.overhead) write_overhead({message, overhead}, *status.overhead);
    if (stored.is_last) message.add_bool(is_last, true);
  });
}

StoredStatus read_status(pbf_reader message) {
  using namespace own::statuses;
  StoredStatus stored;
  SourceStatus& status = stored.status;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(end): status.end = get_time(message); break;
      case bytes(loss): read_loss(message.get_message(), status.losses); break;
      case bytes(note): status.add_note(read_note(message.get_message())); break;
      case varint(truncated): status.truncated = message.get_uint32() != 0; break;
      case varint(level):
        status.level = static_cast<Level>(std::min(message.get_uint32(), 2U));
        break;
      case varint(exit_status): status.exit_status = message.get_int32(); break;
      case varint(collector_cpu_ns): status.collector_cpu_ns = get_time(message); break;
      case varint(wall_clock_ahead_ns): status.wall_clock_ahead_ns = message.get_int64(); break;
      case bytes(overhead):
        status.overhead = read_overhead(message.get_message());
        if (!status.overhead) status.losses.add(Loss::malformed_records);
        break;
      case varint(is_last): stored.is_last = message.get_uint32() != 0; break;
      default: message.skip();
    }
  }
  return stored;
}

void write_packet(std::string& out, const StoredCoverage& stored) {
  using namespace own::coverages;
  const Coverage& record = stored.coverage;
  write_own(out, own::coverage, [&](pbf_writer& message) {
    message.add_uint64(process_uuid, stored.process_uuid);
    message.add_bool(traced, record.traced);
    message.add_uint32(unit, static_cast<std::uint32_t>(record.unit));
    message.add_uint32(every, record.every);
    message.add_uint64(number, record.number);
    message.add_int64(time, record.time);
  });
}

StoredCoverage read_coverage(pbf_reader message) {
  using namespace own::coverages;
  StoredCoverage stored;
  Coverage& record = stored.coverage;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(process_uuid): stored.process_uuid = message.get_uint64(); break;
      case varint(traced): record.traced = message.get_uint32() != 0; break;
      case varint(unit):
        record.unit = static_cast<SamplingUnit>(std::min(message.get_uint32(), 255U));
        break;
      case varint(every): record.every = message.get_uint32(); break;
      case varint(number): record.number = message.get_uint64(); break;
      case varint(time): record.time = message.get_int64(); break;
      default: message.skip();
    }
  }
  return stored;
}

void write_packet(std::string& out, const StoredCollective& stored) {
  using namespace own::collectives;
  write_own(out, own::collective, [&](pbf_writer& message) {
    message.add_uint64(thread_uuid, stored.thread_uuid);
    add_text(message, operation, stored.operation);
    if (!stored.group.empty()) add_text(message, group_name, stored.group);
    message.add_uint32(phase, stored.phase);
    if (stored.sequence != 0) message.add_uint32(sequence, stored.sequence);
    message.add_int64(time, stored.time);
  });
}

StoredCollective read_collective(pbf_reader message) {
  using namespace own::collectives;
  StoredCollective stored;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(thread_uuid): stored.thread_uuid = message.get_uint64(); break;
      case bytes(operation): stored.operation = get_text(message); break;
      case bytes(group_name): stored.group = get_text(message); break;
      case varint(phase): stored.phase = message.get_uint32(); break;
      case varint(sequence): stored.sequence = message.get_uint32(); break;
      case varint(time): stored.time = message.get_int64(); break;
      default: message.skip();
    }
  }
  return stored;
}

void write_packet(std::string& out, const StoredGroup& stored) {
  using namespace own::groups;
  const GroupMembers& members = stored.members;
  write_own(out, own::group, [&](pbf_writer& message) {
    message.add_uint64(process_uuid, stored.process_uuid);
    if (!stored.name.empty()) add_text(message, name, stored.name);
    message.add_uint32(size, members.size);
    if (members.own_rank) message.add_uint32(own_rank, *members.own_rank);
    message.add_packed_uint32(ranks, members.ranks.begin(), members.ranks.end());
  });
}

StoredGroup read_group(pbf_reader message) {
  using namespace own::groups;
  StoredGroup stored;
  GroupMembers& members = stored.members;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(process_uuid): stored.process_uuid = message.get_uint64(); break;
      case bytes(name): stored.name = get_text(message); break;
      case varint(size): members.size = message.get_uint32(); break;
      case varint(own_rank): members.own_rank = message.get_uint32(); break;
      case bytes(ranks):
        for (const std::uint32_t rank : message.get_packed_uint32()) {
          if (members.ranks.size() <= most_listed_ranks) members.ranks.push_back(rank);
        }
        break;
      default: message.skip();
    }
  }
  return stored;
}

void write_packet(std::string& out, const Trimmed& mark) {
  write_own(out, own::trimmed, [&](pbf_writer& message) {
    message.add_int64(own::trims::timeline_start, mark.timeline_start);
  });
}

Trimmed read_trimmed(pbf_reader message) {
  const bool has_time = message.next(own::trims::timeline_start, protozero::pbf_wire_type::varint);
  return {has_time ? get_time(message) : 0};
}

void write_packet(std::string& out, const TotalsPiece& piece) {
  using namespace own::pieces;
  write_own(out, own::carried, [&](pbf_writer& message) {
    add_text(message, part, piece.bytes);
    message.add_uint64(bytes_before, piece.bytes_before);
    message.add_bool(continues, piece.continues);
  });
}

TotalsPiece read_totals_piece(pbf_reader message) {
  using namespace own::pieces;
  TotalsPiece piece;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(part): piece.bytes = get_text(message); break;
      case varint(bytes_before): piece.bytes_before = message.get_uint64(); break;
      case varint(continues): piece.continues = message.get_uint32() != 0; break;
      default: message.skip();
    }
  }
  return piece;
}

}  // namespace wattline::perfetto
