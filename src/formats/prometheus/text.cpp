#include "formats/prometheus/text.h"

#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "formats/prometheus/naming.h"

namespace wattline::prometheus {
namespace {

// The buckets' bounds, as powers of two. For durations they are nanoseconds.
constexpr std::array duration_powers{10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
                                     24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36};
constexpr std::array plain_powers{-10, -8, -6, -4, -3, -2, -1, 0,  1,  2,  3,  4,
                                  5,   6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                                  18,  20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40};

constexpr std::string_view kernel_times = "wattline_kernel_duration_seconds";
constexpr std::string_view kernel_energy = "wattline_kernel_energy_joules_total";
constexpr std::string_view span_times = "wattline_span_duration_seconds";
constexpr std::string_view losses_total = "wattline_losses_total";

struct KernelFamily {
  std::string_view name;
  std::string_view help;
  std::uint64_t (*value)(const Measurement&);
};

template <auto Member>
std::uint64_t use_of(const Measurement& measurement) {
  return measurement.kernel.*Member;
}

constexpr std::array<KernelFamily, 7> kernel_families{{
    {"wattline_kernel_executions_total", "Executions, with those that failed.",
     [](const Measurement& measurement) { return measurement.buckets.count(); }},
    {"wattline_kernel_failures_total", "Executions that failed.", use_of<&KernelUse::failed>},
    {"wattline_kernel_messages_total", "Messages served.", use_of<&KernelUse::messages>},
    {"wattline_kernel_allocated_bytes_total", "Memory allocated.",
     use_of<&KernelUse::allocated_bytes>},
    {"wattline_kernel_freed_bytes_total", "Memory freed.", use_of<&KernelUse::freed_bytes>},
    {"wattline_kernel_memory_bytes", "Memory held now.", use_of<&KernelUse::held_bytes>},
    {"wattline_kernel_peak_memory_bytes", "The most memory held at once.",
     use_of<&KernelUse::peak_bytes>},
}};

template <typename Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

// How the values of one unit are written.
struct Scale {
  struct Bound {
    int first_bucket_above;
    std::string label;
  };

  Scale(std::span<const int> powers, double units) : divisor(units) {
    for (const int power : powers) {
      std::string label = "le=\"";
      append_number(label, std::ldexp(1.0, power) / divisor);
      bounds.push_back({power * buckets_per_doubling, label + "\"} "});
    }
    bounds.push_back({highest_bucket + 1, "le=\"+Inf\"} "});
  }

  double divisor;
  std::vector<Bound> bounds;
};

struct Family {
  struct Member {
    const Series* series;
    std::string_view labels;
  };

  std::string_view name;
  std::vector<Member> members{};
};

class Page {
 public:
  void add_instruments(const Family& family);
  void add_kernels(const Family& kernels);
  void add_spans(const std::vector<SpanSeries>& spans);
  void add_losses(const Losses& losses);

  std::string text;

 private:
  // The heading is written with the first sample, so a family without any is left out.
  void begin(std::string_view name, std::string_view type, std::string_view help);
  void start_line(std::string_view ending);

  template <typename Number>
  void add_sample(std::string_view ending, std::string_view labels, Number value) {
    start_line(ending);
    if (!labels.empty()) text.append("{").append(labels).back() = '}';
    text += ' ';
    append_number(text, value);
    text += '\n';
  }
  void add_sum(std::string_view ending, std::string_view labels, Sum sum, const Scale& scale);
  void add_histogram(std::string_view labels, const Measurement& measurement, const Scale& scale);

  const Scale durations_{duration_powers, second};
  const Scale plain_{plain_powers, 1};
  std::string_view name_;
  std::string heading_;
  std::string bucket_start_;
};

void Page::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  heading_.assign("# HELP ").append(name).append(" ");
  append_escaped(heading_, help, false);
  heading_.append("\n# TYPE ").append(name).append(" ").append(type).append("\n");
}

void Page::start_line(std::string_view ending) {
  text.append(heading_).append(name_).append(ending);
  heading_.clear();
}

void Page::add_sum(std::string_view ending, std::string_view labels, Sum sum, const Scale& scale) {
  if (sum.real == 0 && scale.divisor == 1) return add_sample(ending, labels, sum.whole);
  add_sample(ending, labels, sum.value() / scale.divisor);
}

void Page::add_histogram(std::string_view labels, const Measurement& measurement,
                         const Scale& scale) {
  text += heading_;
  heading_.clear();
  bucket_start_.assign(name_).append("_bucket{").append(labels);
  std::uint64_t seen = measurement.buckets.zeros();
  auto bound = scale.bounds.begin();
  const auto write_bounds_below = [&](int bucket) {
    for (; bound != scale.bounds.end() && bound->first_bucket_above <= bucket; ++bound) {
      text.append(bucket_start_).append(bound->label);
      append_number(text, seen);
      text += '\n';
    }
  };
  measurement.buckets.for_each([&](int bucket, std::uint64_t count) {
    write_bounds_below(bucket);
    accumulate(seen, count);
  });
  write_bounds_below(highest_bucket + 1);
  add_sum("_sum", labels, measurement.sum, scale);
  add_sample("_count", labels, seen);
}

std::string help_of(const Family& family) {
  for (const auto& [series, labels] : family.members) {
    const std::string& help = series->instrument.help;
    if (help.find_first_not_of(" \t") != std::string::npos) return help;
  }
  return "The program's \"" + family.members.front().series->instrument.name + "\".";
}

void Page::add_instruments(const Family& family) {
  const Instrument& instrument = family.members.front().series->instrument;
  const InstrumentKind kind = instrument.kind;
  const Scale& scale = instrument.unit == duration_unit ? durations_ : plain_;
  const auto type = kind == InstrumentKind::info ? InstrumentKind::gauge : kind;
  begin(family.name, instrument_kind_names[static_cast<std::size_t>(type)], help_of(family));
  for (const auto& [series, labels] : family.members) {
    const Measurement& measured = series->measurement;
    if (kind == InstrumentKind::counter) {
      add_sum("", labels, measured.sum, scale);
    } else if (kind == InstrumentKind::histogram) {
      add_histogram(labels, measured, scale);
    } else if (kind == InstrumentKind::gauge && measured.gauge) {
      add_sample("", labels, *measured.gauge / scale.divisor);
    } else if (kind == InstrumentKind::info && measured.info) {
      std::string with_value = std::string(labels) + "value=\"";
      append_escaped(with_value, *measured.info, true);
      add_sample("", with_value + "\",", 1);
    }
  }
}

void Page::add_kernels(const Family& kernels) {
  begin(kernel_times, "histogram", "The times of executions, with those that failed.");
  for (const auto& [series, labels] : kernels.members) {
    add_histogram(labels, series->measurement, durations_);
  }
  for (const KernelFamily& family : kernel_families) {
    begin(family.name, family.name.ends_with("_total") ? "counter" : "gauge", family.help);
    for (const auto& [series, labels] : kernels.members) {
      add_sample("", labels, family.value(series->measurement));
    }
  }
  begin(kernel_energy, "counter", "Energy above idle, as the program reported it.");
  for (const auto& [series, labels] : kernels.members) {
    if (const auto joules = series->measurement.kernel.joules) add_sample("", labels, *joules);
  }
}

void Page::add_spans(const std::vector<SpanSeries>& spans) {
  begin(span_times, "summary", "The spans that have ended, and their time.");
  LabelSets label_sets;
  for (const SpanSeries& span : spans) {
    const std::string_view labels =
        label_sets.claim(span_times, {{"span", span.name}, {"domain", span.domain}}, {});
    add_sum("_sum", labels, {span.total_ns}, durations_);
    add_sample("_count", labels, span.count);
  }
}

void Page::add_losses(const Losses& losses) {
  begin(losses_total, "counter", "What wattline dropped or refused.");
  for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
    add_sample("", "kind=\"" + std::string(loss_kinds[kind].key) + "\",", losses.counts[kind]);
  }
}

// The instruments of one type, name and unit are one family.
class Families {
 public:
  Families() {
    for (const KernelFamily& family : kernel_families) names_.reserve(family.name);
    for (const auto name : {kernel_times, kernel_energy, span_times, losses_total}) {
      names_.reserve(name);
    }
  }

  void add(const Series& series) {
    const Instrument& instrument = series.instrument;
    const bool is_kernel = instrument.kind == InstrumentKind::kernel;
    Family& family = is_kernel ? kernels : family_of(instrument);
    LabelSets::Own own;
    if (is_kernel) own = {"kernel", instrument.name};
    if (instrument.kind == InstrumentKind::info) own = {"value"};
    family.members.push_back(
        {&series, label_sets_.claim(family.name, {own}, instrument.dimensions)});
    const std::size_t lines = instrument.kind < InstrumentKind::histogram ? 2 : 40;
    likely_bytes += lines * (family.name.size() + family.members.back().labels.size() + 64);
  }

  std::vector<Family> others;
  Family kernels{kernel_times};
  std::size_t likely_bytes = 0;  // Growing the text would take longer than writing it.

 private:
  Family& family_of(const Instrument& instrument) {
    key_.assign(1, static_cast<char>(instrument.kind));
    append_number(key_, instrument.unit.size());
    key_.append(" ").append(instrument.unit).append(instrument.name);
    std::size_t& place = places_[key_].second;
    if (place == 0) {
      others.push_back({names_.claim(instrument)});
      place = others.size();
    }
    return others[place - 1];
  }

  FamilyNames names_;
  LabelSets label_sets_;
  TextTable places_;  // In `others`, from 1.
  std::string key_;
};

}  // namespace

std::string render(const Exposition& exposition) {
  Families families;
  for (const Series& series : exposition.series) families.add(series);
  Page page;
  page.text.reserve(families.likely_bytes);
  for (const Family& family : families.others) page.add_instruments(family);
  page.add_kernels(families.kernels);
  page.add_spans(exposition.spans);
  page.add_losses(exposition.losses);
  return std::move(page.text);
}

}  // namespace wattline::prometheus
