#pragma once

#include <string>
#include <vector>

#include "model/records.h"

namespace wattline {

// Each serving record as a line, with its tracks spelled out. It only counts other records.
class ServingTranscript : public RecordSink {
 public:
  void begin_source(const Source&, const Catalog& catalog) override { tracks_ = &catalog.tracks; }
  void add(const SpanBegin&) override { ++others; }
  void add(const SpanEnd&) override { ++others; }
  void add(const Mark&) override { ++others; }
  void add(const SpanTotal&) override { ++others; }
  void add(const Measure&) override { ++others; }
  void add(const Call&) override { ++others; }
  void add(const Work&) override { ++others; }
  void add(const MemoryChange&) override { ++others; }
  void add(const Sample&) override { ++others; }
  void add(const HealthChange&) override { ++others; }
  void add(const ServingRecord& record) override {
    lines.push_back(std::to_string(record.index()));
    std::visit([this](const auto& each) { spell(each); }, record);
  }
  void add(const Coverage& /*record*/) override {}
  void add(const CollectiveRecord& /*record*/) override {}
  void add(const CarriedTotals& /*record*/) override {}
  void end_source(const SourceStatus& last) override {
    status = last;
    track_count = tracks_->size() - 1;
    names_.clear();
  }

  std::vector<std::string> lines;
  std::size_t others = 0;
  std::size_t track_count = 0;
  SourceStatus status;

 private:
  void spell(const RequestBegin& it) {
    write(it.account, it.number, it.arrival, it.prompt_tokens, it.cached_tokens);
    lines.back() += it.id;
  }
  void spell(const Preemption& it) { write(it.account, it.number, it.time); }
  void spell(const EngineStep& it) {
    write(it.engine, it.number, it.start, it.end);
    for (const auto& [request, account, context, prefill, redone, decode, output] : it.parts) {
      write(account, request, context, prefill, redone, decode, output);
    }
  }
  void spell(const RequestEnd& it) {
    write(it.account, it.number, it.arrival, it.time, static_cast<int>(it.outcome), it.steps,
          it.first_step, it.first_token, it.last_token);
    spell(it.tokens);
    lines.back() += it.id;
  }
  void spell(const AccountTotal& it) {
    const auto& [ended, open, tokens] = it.counts;
    write(it.account, ended[0], ended[1], ended[2], ended[3], open);
    spell(tokens);
  }
  void spell(const TokenCounts& tokens) {
    for (const auto field : token_count_fields) write(no_track, tokens.*field);
  }

  template <typename... Values>
  void write(TrackId id, Values... values) {
    lines.back() += name_of(id);
    (lines.back().append(" ").append(std::to_string(values)), ...);
  }

  const std::string& name_of(TrackId id) {
    std::string& name = names_[id];
    if (!name.empty()) return name;
    for (; id != no_track; id = (*tracks_)[id].parent) {
      const Track& track = (*tracks_)[id];
      name += "/" + std::to_string(static_cast<int>(track.kind)) + track.name + track.identity;
      name += std::to_string(track.number);
      for (const Dimension& each : track.dimensions) name += each.name + to_string(each.value);
    }
    return name;
  }

  const Tracks* tracks_ = nullptr;
  FlatMap<std::string> names_;
};

}  // namespace wattline
