#include "analysis/energy/step_book.h"

namespace wattline::energy {
namespace {

void add_paid(StepBook::Paid& paid, const Terms& amounts, const Prices& prices) {
  for (std::size_t at = 0; at < term::count; ++at) {
    paid.amounts[at] += amounts[at];
    paid.sums.gross_j[at] += amounts[at] * prices.gross_j[at];
    paid.sums.seconds[at] += amounts[at] * prices.seconds[at];
    paid.sums.deviation_j[at] += amounts[at] * prices.deviation_j[at];
  }
}

}  // namespace

void StepBook::charge(const Turns& turns, const CostModel& model, Period period, Payers payers) {
  seconds_ += turns.busy_seconds(period);
  FlatMap<Charge::Entry*> known;
  for (std::size_t engine = 0; engine < turns.engines().size(); ++engine) {
    const TrackId id = turns.engines()[engine].id;
    const Terms weights = model.weights(engine);
    Terms amounts{};
    for (const Turn& turn : turns.engines()[engine].turns) {
      const HeldStep& step = *turn.step;
      const double inside = ratio(step.period.within(period).length(), step.period.length());
      if (inside == 0 || step.parts.empty()) continue;
      const double gross_j = model.gross_j(engine, turn);
      for (std::size_t at = 0; at < term::count; ++at) amounts[at] += inside * step.amounts[at];
      for (const HeldPart& part : step.parts) {
        const double share = inside * step.share_of(part, weights);
        const auto add_to = [&](Charge::Entry& entry) {
          entry.gross_j += share * gross_j;
          entry.floor_seconds += share * turn.seconds;
          entry.parts += inside * part.amounts[term::step];
        };
        Charge::Entry*& account = known[part.account];
        if (!account) account = &accounts[part.account];
        add_to(*account);
        if (!payers.find || part.request == 0) continue;
        if (Charge* request = (*payers.find)(id, part.request)) add_to(request->of(payers.meter));
      }
    }
    add_paid(engines[id], amounts, model.prices(engine));
  }
}

double StepBook::joules_above(const Floor& floor) const {
  double joules = 0;
  for (const auto& [account, entry] : accounts) joules += above(entry, floor);
  return joules;
}

}  // namespace wattline::energy
