// What a serving engine tells of its scheduler, its caches, speculation and lanes.
#include "serving.h"
#include "span.h"

namespace wattline::python {
namespace {

constexpr std::string_view scheduler_events[] = {"stream_sync", "blocking_copy", "graph_capture",
                                                 "graph_replay"};

const char* to_name(nb::handle name) {
  const char* text = to_text(name, "name");
  if (*text == '\0') fail(PyExc_ValueError, "name must not be empty");
  return text;
}

void tick(const Engine& engine, nb::handle pending, nb::handle active, nb::handle prefilling,
          nb::handle swapped) {
  bool has_state = false;
  const auto count = [&](nb::handle value, const char* argument) -> uint64_t {
    has_state |= !value.is_none();
    return value.is_none() ? 0 : to_integer(value, argument, 0);
  };
  const wattline_scheduler_state state{.size = sizeof state,
                                       .pending = count(pending, "pending"),
                                       .active = count(active, "active"),
                                       .prefilling = count(prefilling, "prefilling"),
                                       .swapped = count(swapped, "swapped")};
  wattline_engine_tick(engine.c, has_state ? &state : nullptr);
}

void count_event(const Engine& engine, nb::handle event, nb::handle times) {
  const int32_t which =
      to_choice(event, "event", scheduler_events,
                "'stream_sync', 'blocking_copy', 'graph_capture' or 'graph_replay'");
  wattline_engine_count(engine.c, which, to_count(times, "times"));
}

auto setter_of_share(void (*set)(wattline_engine, uint64_t, uint64_t), const char* argument) {
  return [set, argument](const Engine& engine, nb::handle part, nb::handle total) {
    const uint64_t some = to_integer(part, argument, 0), all = to_integer(total, "total", 0);
    check_at_most(some, argument, all, "total");
    set(engine.c, some, all);
  };
}

auto reader_of_times(wattline_status (*read)(wattline_engine, const char*,
                                             wattline_distribution*)) {
  return [read](const Engine& engine, nb::handle name) {
    const char* text = to_name(name);
    wattline_distribution times{.size = sizeof times};
    is_available(without_gil([&] { return read(engine.c, text, &times); }));
    return from_distribution(times);
  };
}

void count_verified(const Engine& engine, nb::handle drafts, nb::handle accepted) {
  const uint32_t all = to_count(drafts, "drafts"), some = to_count(accepted, "accepted");
  check_at_most(some, "accepted", all, "drafts");
  wattline_engine_verify(engine.c, all, some);
}

void count_draft(const Engine& engine, nb::handle confidence, nb::handle accepted) {
  const double probability = to_nonnegative_real(confidence, "confidence");
  if (probability > 1) fail(PyExc_ValueError, "confidence must be at most 1");
  wattline_engine_draft(engine.c, probability, to_bool(accepted, "accepted"));
}

template <class Number>
nb::tuple tuple_of(const Number* numbers, size_t count) {
  nb::list all;
  for (const Number number : std::span(numbers, count)) all.append(if_known(number));
  return nb::tuple(all);
}

nb::object speculation(const Engine& engine) {
  wattline_speculation_metrics all{.size = sizeof all};
  check(wattline_engine_read_speculation(engine.c, &all));
  nb::dict steps;
  for (int drafts = 0; drafts <= WATTLINE_MOST_DRAFTS; ++drafts) {
    for (int accepted = 0; accepted <= drafts; ++accepted) {
      if (const uint64_t count = all.verify_steps[drafts][accepted]) {
        steps[nb::make_tuple(drafts, accepted)] = count;
      }
    }
  }
  return from_serving("SpeculationMetrics")(
      from_serving("_Counts")(steps), tuple_of(all.acceptance_by_depth, all.depths),
      tuple_of(all.drafts_by_confidence, WATTLINE_CONFIDENCE_BINS),
      tuple_of(all.acceptance_by_confidence, WATTLINE_CONFIDENCE_BINS));
}

// It never imports torch, nor starts CUDA.
intptr_t current_stream() {
  const nb::object cuda = nb::steal(PyImport_GetModule(nb::str("torch.cuda").ptr()));
  if (!cuda.is_valid() && PyErr_Occurred()) throw nb::python_error();
  if (!cuda.is_valid() || !nb::hasattr(cuda, "current_stream") ||
      !nb::bool_(cuda.attr("is_initialized")())) {
    return 0;
  }
  return to_integer(cuda.attr("current_stream")().attr("cuda_stream"), "stream", 0);
}

struct Lane {
  static constexpr intptr_t current = -1;

  struct Entry {
    const void* owner;
    Begun<wattline_lane> c;
  };

  Lane() = default;
  Lane(const Lane&) = delete;
  ~Lane() {
    for (const Entry& entry : entries) wattline_lane_end(entry.c.get());
  }

  void enter() {
    wattline_lane lane{};
    if (wattline_get_level() == WATTLINE_LEVEL_KERNEL) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds streams as numbers.
      auto* handle = reinterpret_cast<void*>(stream == current ? current_stream() : stream);
      lane = without_gil([&] { return wattline_lane_begin(engine, name.c_str(), handle); });
    }
    entries.push_back({running_owner(), Begun(lane)});
  }

  // Ends the newest entry of this task or thread, or else the newest.
  void leave(nb::handle, nb::handle, nb::handle) {
    if (entries.empty()) fail(PyExc_ValueError, "__exit__ of a lane that has not been entered");
    auto entry =
        std::ranges::find(entries.rbegin(), entries.rend(), running_owner(), &Entry::owner);
    if (entry == entries.rend()) entry = entries.rbegin();
    const wattline_lane lane = entry->c.get();
    entries.erase(std::next(entry).base());
    if (lane.id != 0) without_gil([lane] { wattline_lane_end(lane); });
  }

  wattline_engine engine{};
  std::string name;
  intptr_t stream = current;
  std::vector<Entry> entries;
};

nb::object make_lane(const Engine& engine, nb::handle name, nb::handle stream) {
  auto [object, lane] = make_object<Lane>();
  lane.engine = engine.c;
  lane.name = to_name(name);
  if (!stream.is_none()) {
    const nb::object number = nb::getattr(stream, "cuda_stream", stream);
    if (!is_integer(number)) fail_type(stream, "stream", "a torch.cuda.Stream, an int or None");
    lane.stream = to_integer(number, "stream", 0);
  }
  return object;
}

}  // namespace

void bind_instruments(nb::module_& module, nb::class_<Engine>& engine) {
  bind_serving_class<Lane>(module, "Lane", "Times a block's GPU work. It may be reused.")
      .def("__enter__",
           [](nb::pointer_and_handle<Lane> self) {
             self.p->enter();
             return nb::borrow(self.h);
           })
      .def("__exit__", &Lane::leave, arg("type"), arg("value"), arg("traceback"));

  engine
      .def("tick", tick, nb::kw_only(), arg("pending") = nb::none(), arg("active") = nb::none(),
           arg("prefilling") = nb::none(), arg("swapped") = nb::none(),
           "One turn of the scheduler's loop. With no counts, they follow the requests.")
      .def(
          "phase",
          [](nb::pointer_and_handle<Engine> self, nb::handle name) {
            to_name(name);
            return timing_of(self.h, self.p->c, name);
          },
          arg("name"), "Times a part of that loop, as a context manager or a decorator.")
      .def(
          "record_phase",
          [](const Engine& self, nb::handle name, nb::handle duration_ns) {
            wattline_engine_record_phase(self.c, to_name(name),
                                         to_nanoseconds(duration_ns, "duration_ns"));
          },
          arg("name"), arg("duration_ns"))
      .def("phase_times", reader_of_times(wattline_engine_read_phase), arg("name"))
      .def("count", count_event, arg("event"), arg("times") = 1)
      .def("kv_blocks", setter_of_share(wattline_engine_set_kv_blocks, "free"), arg("free"),
           arg("total"))
      .def("state_slots", setter_of_share(wattline_engine_set_state_slots, "used"), arg("used"),
           arg("total"))
      .def(
          "prefix_lookup",
          [](const Engine& self, nb::handle hit_tokens) {
            wattline_engine_prefix_lookup(self.c, to_count(hit_tokens, "hit_tokens"));
          },
          arg("hit_tokens"), "One look into the prefix cache: a miss if it found no token.")
      .def("verify", count_verified, arg("drafts"), arg("accepted"),
           "A verify step that no `Step` was told of.")
      .def("draft", count_draft, arg("confidence"), arg("accepted"))
      .def("speculation", speculation)
      .def("lane", make_lane, arg("name"), arg("stream") = nb::none(),
           "With no stream, it takes torch's current one, or else the default one.")
      .def("lane_times", reader_of_times(wattline_engine_read_lane), arg("name"));
}

}  // namespace wattline::python
