// The telemetry objects of the process. A handle leads straight to its object's own lock, so
// threads that use different objects share nothing. No number is given twice, and a fork finds
// every object whole and unlocked.
#pragma once

#include <memory>
#include <mutex>

#include "api/telemetry/log.h"
#include "api/telemetry/store.h"

namespace wattline::api::telemetry {

struct Object {
  Store store;
  std::shared_ptr<Log> log;
  bool is_closed = false;
};

// An object, held locked. The probe's set-up lock may be taken inside it, and never around it.
class Locked {
 public:
  explicit Locked(wattline_telemetry handle);  // Throws a Refusal for a null or stale one.
  Object* operator->() const { return object_; }

 private:
  std::unique_lock<std::mutex> lock_;
  Object* object_;
};

wattline_telemetry add_object(std::unique_ptr<Object> object);
void remove_object(wattline_telemetry handle);  // Does nothing if it is gone.

}  // namespace wattline::api::telemetry
