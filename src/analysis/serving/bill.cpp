#include "analysis/serving/bill.h"

#include "model/bill.h"
#include "model/bounds.h"

namespace wattline::serving {
namespace {

constexpr auto unfinished_at = static_cast<std::size_t>(Outcome::unfinished);

std::uint64_t all_ended(const AccountCounts& counts) {
  return BillTotals{.counts = counts}.requests();
}

}  // namespace

Bill::Bill(const Tracks& tracks, std::optional<std::vector<std::string>> group_by, Window window,
           Losses& losses)
    : tracks_(tracks), group_by_(std::move(group_by)), window_(window), losses_(losses) {}

Bill::Bill(const Bill& original, Losses& losses)
    : tracks_(original.tracks_),
      group_by_(original.group_by_),
      window_(original.window_),
      losses_(losses),
      accounts_(original.accounts_),
      by_track_(original.by_track_.size()),
      gappy_engines_(original.gappy_engines_),
      rows_(original.rows_) {
  std::map<const BillTotals*, BillTotals*> copies{{nullptr, nullptr}};
  auto copy = rows_.begin();
  for (const auto& [key, totals] : original.rows_) copies[&totals] = &(copy++)->second;
  for (Account& each : accounts_) {
    by_track_[each.track] = &each;
    each.row = copies.at(each.row);
  }
}

// Records can be dropped, and the last exact totals of a file that was cut are behind its records.
AccountCounts Bill::Account::best() const {
  if (!exact) return shown;
  AccountCounts both;
  for (std::size_t at = 0; at < both.ended.size(); ++at) {
    both.ended[at] = std::max(shown.ended[at], exact->ended[at]);
  }
  for (const auto field : token_count_fields) {
    both.tokens.*field = std::max(shown.tokens.*field, exact->tokens.*field);
  }
  const auto all = [](const AccountCounts& counts) {
    std::uint64_t sum = all_ended(counts);
    accumulate(sum, counts.open);
    return sum;
  };
  both.open = std::max({all(shown), all(*exact), all_ended(both)}) - all_ended(both);
  return both;
}

bool Bill::counts(const Request& request) const {
  return window_.is_everything() ||
         ((request.has_begin || request.has_end) && window_.contains(request.arrival));
}

Group Bill::group_of(TrackId account, const std::vector<std::string>& names) const {
  const std::string& devices = tracks_[tracks_[account].parent].identity;
  Group group;
  for (const std::string& name : names) {
    const bool is_given = name == "gpu" && !devices.empty();
    group.push_back(is_given ? Dimension{name, devices} : tracks_.dimension(account, name));
  }
  return group;
}

BillTotals& Bill::row_of(Account& account) {
  if (account.row) return *account.row;
  if (!group_by_) return account.own_row;
  account.row = &row_for(rows_, group_of(account.track, *group_by_), *group_by_,
                         limits::series_per_source, losses_);
  return *account.row;
}

void Bill::open(const Request& request, bool may_be_back) {
  Account& its = account(request.account);
  if (may_be_back && its.abandoned > 0) {
    --its.abandoned;
    if (its.abandoned_in_window > 0) --its.abandoned_in_window;
  } else {
    ++its.shown.open;
  }
}

void Bill::end(const Request& request) {
  Account& its = account(request.account);
  const auto outcome = static_cast<std::size_t>(request.outcome);
  --its.shown.open;
  ++its.shown.ended[outcome];
  its.shown.tokens.merge(request.has_begin ? request.tokens : request.untimed->seen);
  if (!counts(request)) return;
  ++its.counted.ended[outcome];
  its.counted.tokens.merge(request.tokens);
  BillTotals& row = row_of(its);
  if (request.first_token != 0) {
    row.ttft.add(std::max<Nanos>(request.first_token - request.arrival, 0));
  }
  if (request.outcome != Outcome::unfinished) row.e2e.add(request.end - request.arrival);
}

void Bill::abandon(const Request& request) {
  Account& its = account(request.account);
  ++its.abandoned;
  its.shown.tokens.merge(request.untimed->seen);
  if (counts(request)) ++its.abandoned_in_window;
}

bool Bill::leave_unfinished(const Request& request) {
  Account& its = account(request.account);
  its.shown.tokens.merge(request.untimed->seen);
  if (!request.has_begin && its.exact) {
    // It may have ended before the source began. If it is open, the totals count it.
    --its.shown.open;
    return false;
  }
  if (its.left_unfinished >= its.best().open) return false;
  ++its.left_unfinished;
  if (counts(request)) {
    ++its.counted.open;
    its.counted.tokens.merge(request.untimed->seen);
  }
  return true;
}

BillTotals Bill::totals_of(const Account& account) {
  BillTotals totals{
      .counts = account.counted, .gpu_ns = account.gpu_ns, .lacks_steps = account.lacks_steps};
  const AccountCounts best = account.best();
  const bool is_gappy = gappy_engines_.find(tracks_[account.track].parent) != nullptr;
  if (account.exact && window_.is_everything()) {
    totals.counts = best;
    std::uint64_t work = account.exact->tokens.prefill;
    accumulate(work, account.exact->tokens.output);
    // The totals may be older than the gap.
    totals.lacks_steps |= work > account.prefill_and_output || (is_gappy && best.open > 0);
  } else {
    const std::uint64_t room = best.open - std::min(best.open, account.left_unfinished);
    totals.counts.open += std::min(account.abandoned_in_window, room);
    totals.lacks_steps |= is_gappy && (best.open > 0 || !window_.is_everything());
  }
  return totals;
}

double Bill::finish(const energy::Billing* meters, bool spreads_idle, bool has_ended,
                    Summary& part) {
  const auto energy_of = [&](const Account& each) {
    return meters ? meters->of_account(each.track) : std::nullopt;
  };
  double metered_ns = 0;
  for (const Account& each : accounts_) {
    if (energy_of(each)) metered_ns += static_cast<double>(each.gpu_ns);
  }
  double idle_per_ns = 0;
  if (meters) part.serving_energy = meters->totals();
  if (spreads_idle && metered_ns > 0 && part.serving_energy) {
    idle_per_ns = part.serving_energy->idle_j / metered_ns;
    part.serving_energy->requests_j += std::exchange(part.serving_energy->idle_j, 0);
  }
  std::uint64_t ends_missing = 0;
  for (Account& each : accounts_) {
    accumulate(ends_missing, all_ended(each.best()) - all_ended(each.shown));
    BillTotals totals = totals_of(each);
    if (has_ended || (living_ && !living_->contains(tracks_.process_of(each.track)))) {
      part.losses.add(Loss::unfinished_requests, totals.counts.open);
      accumulate(totals.counts.ended[unfinished_at], std::exchange(totals.counts.open, 0));
    }
    totals.energy = energy_of(each);
    if (totals.energy) {
      totals.energy->spread_idle_j = idle_per_ns * static_cast<double>(totals.gpu_ns);
      totals.energy->joules += totals.energy->spread_idle_j;
      totals.energy->is_partial |= totals.lacks_steps;
    }
    const bool has_joules = totals.energy && totals.energy->joules > 0;
    if (totals.requests() + totals.counts.open == 0 && totals.gpu_ns == 0 && !has_joules) continue;
    const std::vector<std::string>& names = group_by_ ? *group_by_ : part.grouped_by;
    BillTotals& row = each.row ? *each.row
                               : row_for(rows_, group_of(each.track, names), names,
                                         limits::series_per_source, part.losses);
    row.merge(totals);
    row.merge(std::exchange(each.own_row, {}));
  }
  part.bill = std::move(rows_);
  if (ends_missing > 0 && !window_.is_everything()) {
    part.sources.front().status.add_note(
        {"requests_left_out", "The recording lacks the ends of " + std::to_string(ends_missing) +
                                  " of its requests. Only the bill of the whole run, without "
                                  "--from and --to, counts them."});
  }
  return idle_per_ns;
}

}  // namespace wattline::serving
