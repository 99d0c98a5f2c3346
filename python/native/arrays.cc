#include "python/native/arrays.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

namespace ingot::python {
namespace {

using nb::dlpack::dtype_code;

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

// No protocol shares an array whose strides are not whole elements, such as a field of records.
nb::object WithWholeStrides(nb::handle value) {
  const nb::object flags = nb::getattr(value, "flags", nb::none());
  const bool is_strided = nb::getattr(flags, "c_contiguous", nb::none()).is(nb::bool_(false));
  return is_strided ? value.attr("copy")() : nb::borrow(value);
}

// PyTorch negates some views, such as `z.conj().imag`, by a flag that DLPack does not carry.
bool IsLazilyNegated(nb::handle value) {
  return nb::hasattr(value, "is_neg") && value.attr("is_neg")().is(nb::bool_(true));
}

// DLPack has the owner of an array on a GPU order its own work before the stream that is to use it.
nb::object ForStream(nb::handle value, uintptr_t stream) {
  if (!nb::hasattr(value, "__dlpack_device__")) return nb::borrow(value);
  const int device = nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0]));
  if (device != kDLCUDA && device != kDLCUDAManaged) return nb::borrow(value);
  return value.attr("__dlpack__")(nb::arg("stream") = std::max(stream, kDefaultStream));
}

}  // namespace

void Refuse(const nb::str& message) { throw Error(INGOT_BAD_INPUT, message.c_str()); }

Arguments::Arguments(nb::handle mapping, Kind kind, uintptr_t stream) {
  if (!nb::isinstance<nb::dict>(mapping) && !nb::hasattr(mapping, "keys")) {
    Refuse(nb::str("{} must map names to arrays, and {} a {}")
               .format(kind == Kind::kInputs ? "the inputs" : "out=",
                       kind == Kind::kInputs ? "are" : "is", nb::type_name(mapping.type())));
  }
  // A copy, since an array's export may run any code.
  nb::dict items;
  items.update(mapping);
  for (const auto [name, value] : items) Add(name, value, kind, stream);
}

void Arguments::Add(nb::handle name, nb::handle value, Kind kind, uintptr_t stream) {
  const char* noun = kind == Kind::kInputs ? "input" : "output";
  const char* text = nb::isinstance<nb::str>(name) ? nb::borrow<nb::str>(name).c_str() : nullptr;
  if (text == nullptr || std::strlen(text) < nb::len(name)) {
    PyErr_Clear();
    Refuse(nb::str("{!r} is not the name of an {}").format(name, noun));
  }
  if (auto plain = kind == Kind::kInputs ? AsPlainArray(value) : nullptr) {
    AddPlain(name, text, std::move(plain));
    return;
  }
  if (IsLazilyNegated(value)) {
    if (kind != Kind::kInputs) {
      Refuse(
          nb::str("the buffer for output {!r} is a negated view of another tensor").format(name));
    }
    Add(name, value.attr("resolve_neg")(), kind, stream);
    return;
  }
  nb::object source;
  try {
    source = ForStream(value, stream);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    Refuse(nb::str("{} {!r} cannot be shared by DLPack: {}").format(noun, name, error.value()));
  }
  nb::ndarray<nb::ro> array;
  const auto take = [&](nb::handle from) {
    nb::ndarray<> writable;
    if (kind == Kind::kInputs) return nb::try_cast(from, array, /*convert=*/false);
    if (!nb::try_cast(from, writable, /*convert=*/false)) return false;
    array = nb::ndarray<nb::ro>(writable);
    return true;
  };
  const bool is_exported = take(source) || (kind == Kind::kInputs && take(WithWholeStrides(value)));
  if (!is_exported && !(IsNumpyBf16(value) && take(value.attr("view")("uint16")))) {
    const nb::object type = nb::getattr(value, "dtype", nb::type_name(value.type()));
    Refuse(
        nb::str(kind == Kind::kInputs
                    ? "input {!r} must be an array of numbers in this machine's byte order, not {}"
                    : "the buffer for output {!r} must be a writable array of numbers in this "
                      "machine's byte order, and this one of {} is not")
            .format(name, type));
  }
  const nb::dlpack::dtype type = array.dtype();
  const DLTensor tensor = {
      .data = const_cast<void*>(array.data()),
      .device = {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
      .ndim = static_cast<int32_t>(array.ndim()),
      .dtype = {is_exported ? type.code : uint8_t{kDLBfloat}, type.bits, type.lanes},
      .shape = const_cast<int64_t*>(array.shape_ptr()),
      .strides = const_cast<int64_t*>(array.stride_ptr())};
  Argument& added = arguments_.emplace_back(nb::borrow(name), text, tensor, array.nbytes(), array);
  DLManagedTensorVersioned* copy = nullptr;
  if (kind == Kind::kInputs) Check(ingot_dlpack_make_dense(text, &tensor, &copy));
  if (copy == nullptr) return;
  added.dense_copy.reset(copy, copy->deleter);
  added.tensor = copy->dl_tensor;
}

void Arguments::AddPlain(nb::handle name, const char* text, std::unique_ptr<PlainArray> array) {
  const Py_buffer& buffer = array->buffer;
  const nb::dlpack::dtype type = NumpyType(array->type);
  const DLTensor tensor = {.data = buffer.buf,
                           .device = {kDLCPU, 0},
                           .ndim = buffer.ndim,
                           .dtype = {type.code, type.bits, type.lanes},
                           .shape = buffer.shape};
  arguments_.emplace_back(nb::borrow(name), text, tensor, buffer.len).plain = std::move(array);
}

std::vector<ingot_argument> Arguments::list() const {
  std::vector<ingot_argument> list;
  for (const Argument& argument : arguments_) list.push_back({argument.text, &argument.tensor});
  return list;
}

bool Arguments::is_on_gpu() const {
  return std::ranges::any_of(arguments_, [](const Argument& argument) {
    return argument.tensor.device.device_type == kDLCUDA ||
           argument.tensor.device.device_type == kDLCUDAManaged;
  });
}

Tensors Arguments::OnHost() const {
  Tensors tensors;
  for (const Argument& argument : arguments_)
    Check(ingot_tensor_from_dlpack(argument.text, &argument.tensor, &tensors.emplace_back()));
  return tensors;
}

bool Arguments::Contains(const void* address) const {
  const std::less<const void*> before;
  return std::ranges::any_of(arguments_, [&](const Argument& argument) {
    const auto* data = static_cast<const char*>(argument.tensor.data);
    return !before(address, data) && before(address, data + argument.bytes);
  });
}

Output::Output(const ingot_port& port, const std::shared_ptr<DLManagedTensorVersioned>& result)
    : Output({port.name, port.type, result->dl_tensor.ndim, result->dl_tensor.shape,
              result->dl_tensor.data},
             result) {
  is_copy_ = true;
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
  // Copying a small output once more takes less time than handing its memory over.
  constexpr size_t kMostElementsToCopy = 4096;
  if (is_copy_ && std::reduce(shape_.begin(), shape_.end(), size_t{1}, std::multiplies()) <=
                      kMostElementsToCopy) {
    if (nb::object array = NewPlainArray(type_, shape_, data_); array.is_valid()) return array;
  }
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
