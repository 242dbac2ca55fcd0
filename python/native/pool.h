#pragma once

#include "convert.h"

namespace wattline::python {

// Keeps a few dead objects of static types for reuse, under the GIL. `Object` starts with its
// `ob_base`, and the caller of `take` sets all else.
template <class Object>
class Pool {
 public:
  // Null, with MemoryError set, if there is none.
  Object* take(PyTypeObject& type) {
    if (count_ == 0) [[unlikely]] {
      return PyObject_New(Object, &type);
    }
    Object* object = spare_[--count_];
#ifdef Py_REF_DEBUG
    PyObject_Init(&object->ob_base, &type);
#else
    // All that PyObject_Init does here, but for telling tracemalloc of a new owner.
    object->ob_base.ob_refcnt = 1;
    object->ob_base.ob_type = &type;
#endif
    return object;
  }

  void give(Object* object) {
    if (count_ == capacity) [[unlikely]] {
      PyObject_Free(object);
    } else {
      spare_[count_++] = object;
    }
  }

 private:
  static constexpr size_t capacity = 64;
  size_t count_ = 0;
  Object* spare_[capacity]{};
};

}  // namespace wattline::python
