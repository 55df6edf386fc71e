// A handle is a number that is never given out again, so its use after its destruction is caught.

#ifndef DTF_TEST_CUDA_STANDIN_HANDLES_H
#define DTF_TEST_CUDA_STANDIN_HANDLES_H

#include "Driver.h"

namespace standin {

uintptr_t nextHandle();

/// The live objects of a type, which says in `kName` what it is.
template <typename Object>
std::map<uintptr_t, Object> &objects() {
  static auto &all = *new std::map<uintptr_t, Object>;
  return all;
}

template <typename Object, typename Handle>
Object &create(Handle *handle, Object object) {
  uintptr_t number = nextHandle();
  output(handle) = std::bit_cast<Handle>(number);
  return objects<Object>().emplace(number, std::move(object)).first->second;
}

template <typename Object>
Object *find(const void *handle) {
  auto found = objects<Object>().find(reinterpret_cast<uintptr_t>(handle));
  return found == objects<Object>().end() ? nullptr : &found->second;
}

template <typename Object>
Object &live(const void *handle) {
  if (auto *object = find<Object>(handle))
    return *object;
  throw Fault(CUDA_ERROR_INVALID_HANDLE, "the ", Object::kName,
              handle ? " has been destroyed, or was never made" : " is null");
}

/// As `live`, for an object that must be the current context's.
template <typename Object>
Object &own(const void *handle) {
  CUcontext context = &currentContext();
  auto &object = live<Object>(handle);
  if (object.context != context)
    throw Fault(CUDA_ERROR_INVALID_HANDLE, "the ", Object::kName, " belongs to another context");
  return object;
}

template <typename Object>
void destroy(const void *handle) {
  live<Object>(handle);
  objects<Object>().erase(reinterpret_cast<uintptr_t>(handle));
}

/// Needs some context. After a fault the object still goes, and the call returns the fault.
template <typename Object>
void destroyInContext(const void *handle) {
  boundContext();
  destroy<Object>(handle);
  currentContext();
}

/// A library's handle frees memory as it goes, so it needs the context that it was made in.
template <typename Object>
void destroyLibraryHandle(const void *handle) {
  require(live<Object>(handle).context == &boundContext(), "the handle is for another device");
  requireNoStrictCapture();
  destroyInContext<Object>(handle);
}

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_HANDLES_H
