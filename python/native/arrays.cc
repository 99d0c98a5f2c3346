#include "python/native/arrays.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <string>
#include <utility>

#include "ingot_dlpack.h"

namespace ingot::python {
namespace {

using nb::dlpack::dtype_code;

[[noreturn]] void Refuse(const nb::str& message) { throw Error(INGOT_BAD_INPUT, message.c_str()); }

nb::dlpack::dtype NumpyType(ingot_type type) {
  dtype_code code = dtype_code::UInt;  // Also for the bits of bf16.
  if (type == INGOT_F16 || type == INGOT_F32 || type == INGOT_F64) code = dtype_code::Float;
  if (type == INGOT_BOOL) code = dtype_code::Bool;
  if (type == INGOT_I8 || type == INGOT_I16 || type == INGOT_I32 || type == INGOT_I64) {
    code = dtype_code::Int;
  }
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * ingot_type_size(type)), 1};
}

// NumPy exports no array of a type from ml_dtypes.
bool IsNumpyBf16(nb::handle value) {
  return nb::str(nb::getattr(value, "dtype", nb::none())).equal(nb::str("bfloat16"));
}

}  // namespace

Inputs::Inputs(nb::handle mapping) {
  if (!nb::isinstance<nb::dict>(mapping) && !nb::hasattr(mapping, "keys")) {
    Refuse(nb::str("the inputs must map names to arrays, and are a {}")
               .format(nb::type_name(mapping.type())));
  }
  // A copy, since an array's export may run any code.
  nb::dict items;
  items.update(mapping);
  for (const auto [name, value] : items) Add(name, value);
}

void Inputs::Add(nb::handle name, nb::handle value) {
  const char* text = nb::isinstance<nb::str>(name) ? nb::borrow<nb::str>(name).c_str() : nullptr;
  if (text == nullptr || std::strlen(text) < nb::len(name)) {
    PyErr_Clear();
    Refuse(nb::str("{!r} is not the name of an input").format(name));
  }
  names_.push_back(nb::borrow(name));

  nb::ndarray<nb::ro>& array = arrays_.emplace_back();
  const bool is_exported = nb::try_cast(value, array, /*convert=*/false);
  if (!is_exported && !(IsNumpyBf16(value) && nb::try_cast(value.attr("view")("uint16"), array,
                                                           /*convert=*/false))) {
    const nb::object type = nb::getattr(value, "dtype", nb::type_name(value.type()));
    Refuse(nb::str("input {!r} must be an array of numbers in this machine's byte order, not {}")
               .format(name, type));
  }
  const nb::dlpack::dtype type = array.dtype();
  const DLTensor source = {
      .data = const_cast<void*>(array.data()),
      .device = {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
      .ndim = static_cast<int32_t>(array.ndim()),
      .dtype = {is_exported ? type.code : uint8_t{kDLBfloat}, type.bits, type.lanes},
      .shape = const_cast<int64_t*>(array.shape_ptr()),
      .strides = const_cast<int64_t*>(array.stride_ptr())};
  Check(ingot_tensor_from_dlpack(text, &source, &tensors_.emplace_back()));
}

bool Inputs::Contains(const void* address) const {
  const std::less<const void*> before;
  return std::ranges::any_of(tensors_, [&](const ingot_tensor& input) {
    return !before(address, input.data) &&
           before(address, static_cast<const char*>(input.data) + input.bytes);
  });
}

Output::Output(const ingot_tensor& tensor, std::shared_ptr<void> lease)
    : name_(tensor.name),
      type_(tensor.type),
      shape_(tensor.shape, tensor.shape + tensor.rank),
      data_(tensor.data),
      owner_(std::move(lease)) {}

Output::Output(const ingot_tensor& tensor)
    : Output(tensor, std::shared_ptr<char[]>(new char[tensor.bytes])) {
  if (tensor.bytes > 0) std::memcpy(owner_.get(), tensor.data, tensor.bytes);
  data_ = owner_.get();
  is_copy_ = true;
}

nb::object Output::ToNumpy() const {
  const nb::capsule owner(new std::shared_ptr<void>(owner_), [](void* held) noexcept {
    delete static_cast<std::shared_ptr<void>*>(held);
  });
  const auto wrap = [&]<typename... Access>() -> nb::object {
    return nb::ndarray<nb::numpy, Access...>(const_cast<void*>(data_), shape_.size(), shape_.data(),
                                             owner, nullptr, NumpyType(type_))
        .cast();
  };
  nb::object array = is_copy_ ? wrap.operator()() : wrap.operator()<nb::ro>();
  if (type_ != INGOT_BF16) return array;
  return array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
}

nb::dict ToDict(const std::vector<Output>& outputs) {
  nb::dict arrays;
  for (const Output& output : outputs) arrays[output.name()] = output.ToNumpy();
  return arrays;
}

}  // namespace ingot::python
