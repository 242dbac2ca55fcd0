// Marks, events, tracks, and GPU work that a runtime times itself.
#include <string>
#include <string_view>
#include <unordered_map>

#include "bind.h"
#include "handle.h"
#include "measure.h"
#include "span.h"

namespace wattline::python {
namespace {

struct Track : Handle<wattline_track> {
  bool is_on_device = false;
};

void declare(Track& track, wattline_track_options options, nb::handle name, nb::handle dimensions) {
  options.size = sizeof options;
  options.name = to_text(name, "name");
  const Dimensions checked(dimensions);
  options.dimensions = checked.data();
  options.dimension_count = checked.size();
  const wattline_status status = wattline_track_get(&options, &track.c);
  check(status, status == WATTLINE_CONFLICT ? "dimensions" : nullptr);
  track.name = nb::borrow(name);
}

// A known key gives the track as it was first declared, whatever name and parent come with it now.
void keep_first_declaration(Track& track, uint64_t key, const char* name) {
  struct First {
    uint64_t key;
    std::string name;
    bool is_on_device;
  };
  static auto& by_id = *new std::unordered_map<uint32_t, First>;
  const First& first =
      by_id.try_emplace(track.c.id, First{key, name, track.is_on_device}).first->second;
  if (first.key != key) return;  // Those past the limit share one track.
  track.name = from_text(first.name.c_str());
  track.is_on_device = first.is_on_device;
}

Track get_track(nb::handle name, nb::handle dimensions, nb::handle parent, nb::handle key) {
  Track track;
  wattline_track_options options{.kind = WATTLINE_TRACK_PLAIN};
  if (!parent.is_none()) {
    if (!nb::isinstance<Track>(parent)) fail_type(parent, "parent", "a Track");
    const Track& above = nb::cast<const Track&>(parent);
    options.parent = above.c;
    track.is_on_device = above.is_on_device;
  }
  if (!key.is_none()) options.key = to_integer(key, "key", 1);
  declare(track, options, name, dimensions);
  if (options.key != 0) keep_first_declaration(track, options.key, to_text(name, "name"));
  track.call = nb::make_tuple(nb::none(), "track", track.name, frozen(dimensions), parent, key);
  return track;
}

Track get_device(nb::handle name, nb::handle index, nb::handle uuid, nb::handle dimensions) {
  Track track;
  track.is_on_device = true;
  declare(track,
          {.kind = WATTLINE_TRACK_DEVICE,
           .device_index = static_cast<uint32_t>(to_integer(index, "index", 0, INT32_MAX)),
           .device_uuid = to_optional_text(uuid, "uuid")},
          name, dimensions);
  track.call = nb::make_tuple(nb::none(), "device", name, index, uuid, frozen(dimensions));
  return track;
}

wattline_clock to_clock(nb::handle clock) {
  const std::string_view name = to_text(clock, "clock");
  if (name == "own") return WATTLINE_CLOCK_OWN;
  if (name == "realtime") return WATTLINE_CLOCK_REALTIME;
  if (name == "monotonic") return WATTLINE_CLOCK_MONOTONIC;
  if (name == "monotonic_raw") return WATTLINE_CLOCK_MONOTONIC_RAW;
  fail(PyExc_ValueError, "clock must be 'own', 'realtime', 'monotonic' or 'monotonic_raw', not %R",
       clock.ptr());
}

void hand_in(const Track& track, nb::handle name, nb::handle start_ns, nb::handle end_ns,
             nb::handle launch, nb::handle clock, nb::handle error) {
  if (!track.is_on_device) {
    fail(PyExc_ValueError, "the track %R is neither a device nor under one", track.name.ptr());
  }
  wattline_gpu_span work{.size = sizeof work,
                         .track = track.c,
                         .name = to_text(name, "name"),
                         .start_ns = to_nanoseconds(start_ns, "start_ns"),
                         .end_ns = to_nanoseconds(end_ns, "end_ns"),
                         .clock = to_clock(clock),
                         .error = to_optional_text(error, "error")};
  if (!launch.is_none()) {
    if (!nb::isinstance<wattline_launch>(launch)) fail_type(launch, "launch", "a Launch");
    work.launch = nb::cast<wattline_launch>(launch);
  }
  // The library checks these too, but not at level off.
  if (work.start_ns == 0) fail(PyExc_ValueError, "start_ns must not be 0");
  if (!work.error && work.end_ns < work.start_ns) {
    fail(PyExc_ValueError, "end_ns must not be before start_ns");
  }
  check(wattline_record_gpu_span(&work));
}

void record_event(nb::handle category, nb::handle name, nb::handle properties) {
  const char* category_text = to_text(category, "category");
  const char* name_text = to_text(name, "name");
  const Properties checked(properties);
  wattline_event(category_text, name_text, checked.data(), checked.size());
}

}  // namespace

void bind_timeline(nb::module_& module) {
  module.def(
      "mark", [](nb::handle name) { wattline_mark(names.of(name.ptr())); }, arg("name"),
      "A moment on this thread.");
  module.def("event", record_event, arg("category"), arg("name"), arg("properties") = nb::none(),
             "A mark with a category and properties.");

  nb::class_<wattline_launch>(module, "Launch", "What `launch` returns.").attr("__module__") =
      "wattline";
  module.def(
      "launch",
      [] {
        resume_task();
        return wattline_launch_now();
      },
      "Ties GPU work to the spans that are open now. Give it to `Track.record`.");
  module.def("resume_task", resume_task,
             "Gives the kernels that are launched from now on to this task's spans.");

  bind_handle<Track>(module, "Track", "A row of the timeline, a device or one of its queues.")
      .def(
          "span",
          [](nb::pointer_and_handle<Track> self, nb::handle name) {
            if (self.p->is_on_device) {
              fail(PyExc_ValueError,
                   "the track %R is of a device, which takes record(), not span()",
                   self.p->name.ptr());
            }
            return span_on(self.h, self.p->c, name);
          },
          arg("name"), "A span on this track, as a context manager or a decorator.")
      .def("record", hand_in, arg("name"), arg("start_ns"), arg("end_ns"), nb::kw_only(),
           arg("launch") = nb::none(), arg("clock") = "own", arg("error") = nb::none(),
           "Hands in a kernel that has finished on this device or queue.");
  module.def("track", get_track, arg("name"), arg("dimensions") = nb::none(),
             arg("parent") = nb::none(), arg("key") = nb::none(),
             "The track with this key or, without one, this parent, name and dimensions.");
  module.def("device", get_device, arg("name"), arg("index") = 0, arg("uuid") = nb::none(),
             arg("dimensions") = nb::none(), "A GPU, whose queues are the tracks under it.");
}

}  // namespace wattline::python
