#include "python/native/plain_arrays.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace ingot::python {
namespace {

namespace nb = nanobind;

// It is made once and never freed.
struct Numpy {
  static const Numpy& Get() {
    // Not a guarded static, since an import may release the GIL.
    static const Numpy* numpy = nullptr;
    if (numpy == nullptr) numpy = new Numpy;
    return *numpy;
  }

  using Type = std::pair<ingot_type, nb::object>;

  nb::object module = nb::module_::import_("numpy");
  nb::object ndarray = module.attr("ndarray");
  nb::object empty = module.attr("empty");
  nb::object dtype = module.attr("dtype");
  nb::object dtype_name = nb::steal(PyUnicode_InternFromString("dtype"));
  std::vector<Type> types = {{INGOT_F32, dtype("float32")}, {INGOT_I64, dtype("int64")},
                             {INGOT_F64, dtype("float64")}, {INGOT_I32, dtype("int32")},
                             {INGOT_U8, dtype("uint8")},    {INGOT_BOOL, dtype("bool")}};
};

}  // namespace

std::unique_ptr<PlainArray> AsPlainArray(nb::handle value) {
  const Numpy& numpy = Numpy::Get();
  if (!value.type().is(numpy.ndarray)) return nullptr;
  const nb::object dtype = nb::getattr(value, numpy.dtype_name);
  const auto known =
      std::ranges::find_if(numpy.types, [&](const auto& type) { return type.second.is(dtype); });
  if (known == numpy.types.end()) return nullptr;
  auto array = std::make_unique<PlainArray>();
  array->type = known->first;
  if (PyObject_GetBuffer(value.ptr(), &array->buffer, PyBUF_C_CONTIGUOUS) != 0) {
    PyErr_Clear();
    return nullptr;
  }
  if (reinterpret_cast<uintptr_t>(array->buffer.buf) % array->buffer.itemsize != 0) return nullptr;
  return array;
}

nb::object NewPlainArray(ingot_type type, std::span<const size_t> shape, const void* data) {
  const Numpy& numpy = Numpy::Get();
  const auto known = std::ranges::find(numpy.types, type, &Numpy::Type::first);
  if (known == numpy.types.end()) return {};
  const nb::object sizes = nb::steal(PyTuple_New(std::ssize(shape)));
  for (Py_ssize_t axis = 0; const size_t size : shape) {
    PyTuple_SetItem(sizes.ptr(), axis++, PyLong_FromSize_t(size));
  }
  nb::object array = numpy.empty(sizes, known->second);
  PlainArray made;
  if (PyObject_GetBuffer(array.ptr(), &made.buffer, PyBUF_WRITABLE) != 0) nb::raise_python_error();
  std::copy_n(static_cast<const char*>(data), made.buffer.len, static_cast<char*>(made.buffer.buf));
  return array;
}

}  // namespace ingot::python
