#include "channel/answers.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace wattline::channel {
namespace {

struct FlatEnergy {
  double joules;
  std::uint64_t output_tokens;
  double last_second_j;
  std::uint64_t last_second_tokens;
  std::uint64_t has_costs;
  TokenCosts costs;
};
using FigureWords = std::array<Word, std::tuple_size_v<Answers::Figures>>;

bool is_amount(double joules) { return joules >= 0 && std::isfinite(joules); }

std::optional<EngineEnergy> checked_energy(const FlatEnergy& flat) {
  const TokenCosts& costs = flat.costs;
  const std::array amounts{flat.joules,           flat.last_second_j,   costs.step_j,
                           costs.prefill_token_j, costs.decode_token_j, costs.prefill_context_j,
                           costs.decode_context_j};
  if (!std::ranges::all_of(amounts, is_amount)) return std::nullopt;
  return EngineEnergy{flat.joules, flat.output_tokens, flat.last_second_j, flat.last_second_tokens,
                      flat.has_costs != 0 ? std::optional(costs) : std::nullopt};
}

}  // namespace

void store_energy(Answers& answers, const EngineEnergy& energy) {
  const auto words = std::bit_cast<FigureWords>(FlatEnergy{
      energy.joules, energy.output_tokens, energy.last_second_j, energy.last_second_tokens,
      energy.costs ? 1U : 0U, energy.costs.value_or(TokenCosts{})});
  const std::uint64_t edition = answers.edition + 1;
  std::ranges::copy(words, answers.figures[edition % 2].begin());
  answers.edition = edition;
}

std::optional<EngineEnergy> load_energy(const Answers& answers) {
  for (int attempt = 0; attempt < 64; ++attempt) {
    const std::uint64_t edition = answers.edition;
    if (edition == 0) break;
    FigureWords words{};
    std::ranges::copy(answers.figures[edition % 2], words.begin());
    if (answers.edition == edition) return checked_energy(std::bit_cast<FlatEnergy>(words));
  }
  return std::nullopt;
}

void store_joules(Answers& answers, RequestNumber finished, double joules) {
  // Release: each pairs with a load in `load_joules`, which so sees the stores in this order.
  const std::uint64_t settled = answers.settled;
  const std::size_t slot = settled % remembered_requests;
  answers.numbers[slot].store(0, std::memory_order_release);
  answers.joules[slot].store(joules, std::memory_order_release);
  answers.numbers[slot].store(finished, std::memory_order_release);
  answers.settled.store(settled + 1, std::memory_order_release);
}

std::optional<double> load_joules(const Answers& answers, RequestNumber finished) {
  const std::uint64_t settled = finished == 0 ? 0 : answers.settled.load();
  for (std::uint64_t age = 1; age <= std::min<std::uint64_t>(settled, remembered_requests); ++age) {
    const std::size_t slot = (settled - age) % remembered_requests;
    if (answers.numbers[slot] != finished) continue;
    const double joules = answers.joules[slot];
    if (answers.numbers[slot] == finished && is_amount(joules)) return joules;
  }
  return std::nullopt;
}

}  // namespace wattline::channel
