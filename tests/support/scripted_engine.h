#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "support/scene.h"

namespace wattline {

// Makes the records of an engine from what its server tells, as the library does. Its times count
// from `Scene::origin`.
class ScriptedEngine {
 public:
  struct Request {
    RequestNumber number = 0;
    TrackId account = no_track;
  };
  struct Part {
    Request request;
    std::uint32_t prefill = 0;
    std::uint32_t output = 1;
    std::uint32_t rejected = 0;
  };

  explicit ScriptedEngine(Scene& scene, const std::string& model = "llama",
                          const std::string& devices = "GPU-a")
      : scene_(scene),
        model_(model),
        track_(add({TrackKind::engine, scene.process, model, 0, devices})) {}

  Request begin(std::string id, Nanos arrival, std::uint32_t prompt,
                const std::string& tenant = "acme", std::uint32_t cached = 0) {
    TrackId& account = accounts_[tenant];
    if (account == no_track) {
      account = add({.kind = TrackKind::account,
                     .parent = track_,
                     .dimensions = {{"model", model_}, {"tenant", tenant}}});
    }
    Open& open = open_[++requests_];
    open = {std::move(id), {account, requests_, Scene::origin + arrival}, cached};
    count(open, {prompt, cached});
    ++totals_[account].open;
    send(RequestBegin{account, requests_, open.end.arrival, open.id, prompt, cached});
    return {requests_, account};
  }

  void step(Nanos start, Nanos end, const std::vector<Part>& given) {
    start += Scene::origin;
    end += Scene::origin;
    parts_.clear();
    for (const Part& each : given) {
      const std::uint32_t from_prefill = each.prefill > 0 && each.output > 0 ? 1 : 0;
      StepPart& part = parts_.emplace_back(
          StepPart{.request = each.request.number,
                   .account = each.request.account,
                   .prefill_tokens = each.prefill,
                   .decode_tokens = each.output - from_prefill + each.rejected});
      const auto found = open_.find(part.request);
      if (found == open_.end()) {
        totals_[part.account].tokens.merge(
            {.prefill = each.prefill, .rejected = each.output + each.rejected});
        continue;
      }
      Open& open = found->second;
      part.output_tokens = each.output;
      part.context_tokens = open.context;
      part.redone_tokens = std::min(each.prefill, open.lost);
      open.context += each.prefill + each.output;
      open.lost -= part.redone_tokens;
      count(open, {0, 0, each.prefill, each.output, each.rejected, part.redone_tokens});
      RequestEnd& times = open.end;
      if (++times.steps == 1) times.first_step = std::max(start, times.arrival);
      if (each.output == 0) continue;
      times.last_token = std::max(end, times.first_step);
      if (times.first_token == 0) times.first_token = times.last_token;
    }
    send(EngineStep{track_, ++steps_, start, end, parts_});
  }

  void preempt(Request request, Nanos time, bool is_swapped = false) {
    Open& open = open_.at(request.number);
    if (!is_swapped) open.lost += std::exchange(open.context, 0);
    count(open, {.preemptions = 1});
    send(Preemption{request.account, request.number, Scene::origin + time});
  }

  void finish(Request request, Nanos time, Outcome outcome = Outcome::completed) {
    auto node = open_.extract(request.number);
    RequestEnd& end = node.mapped().end;
    end.id = node.mapped().id;
    end.time = std::max({Scene::origin + time, end.arrival, end.first_step, end.last_token});
    end.outcome = outcome;
    --totals_[end.account].open;
    ++totals_[end.account].ended[static_cast<std::size_t>(outcome)];
    send(end);
  }

  // These are never dropped.
  void send_totals() {
    for (const auto& [account, counts] : totals_) scene_.sink.add(AccountTotal{account, counts});
  }

  std::function<bool()> drops;  // Asked of each record.

 private:
  struct Open {
    std::string id;
    RequestEnd end{};
    std::uint32_t context = 0;
    std::uint32_t lost = 0;
  };

  TrackId add(Track track) { return scene_.catalog.tracks.add(std::move(track), scene_.losses); }
  void count(Open& open, const TokenCounts& more) {
    open.end.tokens.merge(more);
    totals_[open.end.account].tokens.merge(more);
  }
  void send(const ServingRecord& record) {
    if (!drops || !drops()) scene_.sink.add(record);
  }

  Scene& scene_;
  std::string model_;
  TrackId track_;
  std::map<std::string, TrackId> accounts_;
  std::map<TrackId, AccountCounts> totals_;
  std::unordered_map<RequestNumber, Open> open_;
  std::vector<StepPart> parts_;
  RequestNumber requests_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace wattline
