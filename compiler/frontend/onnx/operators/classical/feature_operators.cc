// What a pipeline does to the features before its model, and to the classes after it.

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/frontend/onnx/operators/helpers/classical.h"

namespace ingot::frontend::onnx {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kI64 = ElementType::kI64;

Outputs ArrayFeatureExtractor(const Node& node, Builder& graph) {
  Value x = node.InputOfRank(0, 1, kMostAxes);
  if (RankOf(x) == 1) x = graph.InsertAxis(x, 0);
  const Value indices = graph.MergeAxesFrom(node.Indices(1), 0);
  return graph.Gather(x, {graph.WithoutWrapping(indices, ShapeOf(x).back())}, RankOf(x) - 1);
}

Outputs Binarizer(const Node& node, Builder&) {
  const Term x = node.Input(0);
  return (x.As(ElementType::kF64) > node.Float("threshold", 0)).As(ElementOf(x));
}

// An attribute with an entry for each feature of `x`, or with one for all.
template <typename T>
Term PerFeature(Term x, const std::vector<T>& entries, const Node& node, Builder& graph) {
  const Term table = Table(node, ElementOf(x), entries, graph);
  if (entries.size() == 1) return {graph, graph.Reshape(table, {})};
  if (RankOf(x) > 2 && ShapeOf(x)[1] != ShapeOf(x).back()) {
    Reject("input 0 is {}, but must be rows of features", ToString(TypeOf(x)));
  }
  graph.Unify(ShapeOf(x).back(), std::ssize(entries));
  return table;
}

Outputs Scaler(const Node& node, Builder& graph) {
  Term x = node.InputOfRank(0, 1, kMostAxes);
  if (ElementOf(x) != ElementType::kF64) x = x.As(kF32);
  if (const auto offset = node.Find<Floats>("offset")) x = x - PerFeature(x, *offset, node, graph);
  if (const auto scale = node.Find<Floats>("scale")) x = x * PerFeature(x, *scale, node, graph);
  return x.As(kF32);
}

Outputs Imputer(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 1, kMostAxes);
  // Converters write both. The input's type decides which one counts.
  const double replaced = node.Float("replaced_value_float", 0);
  const Sizes replaced_integer = {node.Int("replaced_value_int64", 0)};
  if (!IsFloat(ElementOf(x))) {
    const Term is_missing = Equal(x.As(kI64), Table(node, kI64, replaced_integer, graph));
    return Select(is_missing, PerFeature(x, node.Get<Sizes>("imputed_value_int64s"), node, graph),
                  x);
  }
  const Term is_missing = std::isnan(replaced) ? IsNan(x) : Equal(x, replaced);
  return Select(is_missing, PerFeature(x, node.Get<Floats>("imputed_value_floats"), node, graph),
                x);
}

// MAX is the greatest element, not the greatest magnitude. A row whose norm is 0 stays as it is.
Outputs Normalizer(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 1, 2).As(kF32);
  const auto over_row = [&](Fn fn, Value terms) {
    return Term(graph, graph.ReduceInPlace(fn, terms, {RankOf(x) - 1}));
  };
  const std::string_view kind = node.Choice("norm", {"MAX", "L1", "L2"});
  const Term norm = kind == "MAX"  ? over_row(Fn::kMax, Select(~IsNan(x), x, -HUGE_VAL))
                    : kind == "L1" ? over_row(Fn::kAdd, Abs(x))
                                   : Sqrt(over_row(Fn::kAdd, x * x));
  return x / Select(~Equal(norm, 0.0), norm, 1.0);
}

// Each input is cut, or filled up with zeros, to its width.
Outputs FeatureVectorizer(const Node& node, Builder& graph) {
  const auto widths = node.Get<Sizes>("inputdimensions");
  if (widths.size() != node.input_count() || widths.empty()) {
    Reject("has {} inputdimensions for {} inputs", widths.size(), node.input_count());
  }
  Values parts;
  for (const auto [position, width] : llvm::enumerate(widths)) {
    const Term x = node.InputOfRank(position, 1, kMostAxes).As(kF32);
    const Value rows = RankOf(x) == 1 ? graph.InsertAxis(x, 0) : graph.MergeAxesFrom(x, 1);
    const Dim kept = Min(ShapeOf(rows)[1], Positive(width, "inputdimensions"));
    parts.push_back(
        graph.Pad(graph.SliceAxis(rows, 1, 0, kept), x.Lift(0.0), {0, 0}, {0, width - kept}));
  }
  return graph.Append(parts, 1);
}

// For each element of `x`, the value of the key that equals it, by a binary search.
template <typename Key>
Term Search(Term x, const std::map<Key, int64_t>& entries, int64_t otherwise, const Node& node,
            Builder& graph) {
  if (entries.empty()) return {graph, graph.Broadcast(graph.DimValue(otherwise), ShapeOf(x))};
  std::vector<Key> keys;
  Sizes values;
  // Repeating the last entry fills the table up to a power of two.
  for (auto entry = entries.begin(); keys.size() < std::bit_ceil(entries.size());) {
    keys.push_back(entry->first);
    values.push_back(entry->second);
    if (std::next(entry) != entries.end()) ++entry;
  }
  const Value table = Table(node, ElementOf(x), keys, graph);
  const auto key_at = [&](Value place) { return Term(graph, graph.Gather(table, {place}, 0)); };
  Term place(graph, graph.Broadcast(graph.DimValue(0), ShapeOf(x)));
  for (int64_t step = std::ssize(keys) / 2; step > 0; step /= 2) {
    place = Select(key_at(place + Dim(step)) <= x, place + Dim(step), place);
  }
  const Term found(graph, graph.Gather(Table(node, kI64, values, graph), {place}, 0));
  return Select(Equal(key_at(place), x), found, Dim(otherwise));
}

// The position of the first of the keys that each element equals, or else their number. Here NaN
// equals NaN.
template <typename Key>
Term PositionAmong(Term x, const std::vector<Key>& keys, const Node& node, Builder& graph) {
  std::map<Key, int64_t> positions;
  int64_t of_nan = std::ssize(keys);
  for (int64_t i = std::ssize(keys) - 1; i >= 0; --i) {
    (std::isnan(keys[i]) ? of_nan : positions[keys[i]]) = i;
  }
  const Term position = Search(x, positions, std::ssize(keys), node, graph);
  return of_nan < std::ssize(keys) ? Select(~IsNan(x), position, Dim(of_nan)) : position;
}

// The same for integer keys. Converters cast floats before they look them up, which turns a missing
// value into 0. It must still match no key.
Term PositionAmongIntegers(Term x, const Sizes& keys, const Node& node, Builder& graph) {
  const Term found = PositionAmong(x.As(kI64), keys, node, graph);
  Value number = x;
  while (!IsFloat(ElementOf(number))) {
    MapOp cast = DefiningMap(number, Fn::kCast);
    if (!cast || ElementOf(number) == ElementType::kBool) return found;
    number = cast.getInputs()[0];
  }
  return Select(~IsNan(Term(graph, number)), found, Dim(std::ssize(keys)));
}

// The same for input 0 if it holds strings.
Term PositionAmongStrings(const Names& keys, const Node& node, Builder& graph) {
  const Operand input = node.InputOperand(0);
  const auto* strings = std::get_if<Labelled>(&input);
  if (strings == nullptr || !strings->holds_strings()) Reject("input 0 must hold strings");
  Sizes positions;
  for (const std::string& label : strings->labels.strings) {
    positions.push_back(llvm::find(keys, label) - keys.begin());
  }
  return {graph, graph.Gather(Table(node, kI64, positions, graph), {strings->tensor}, 0)};
}

// A float's fraction is dropped.
Outputs OneHotEncoder(const Node& node, Builder& graph) {
  const auto names = node.Find<Names>("cats_strings");
  const Sizes numbers = names ? Sizes() : node.Get<Sizes>("cats_int64s");
  const Dim count = names ? std::ssize(*names) : std::ssize(numbers);
  const Term position = [&] {
    if (names) return PositionAmongStrings(*names, node, graph);
    return PositionAmongIntegers(node.Input(0), numbers, node, graph);
  }();
  if (!node.Flag("zeros", true)) {
    const Value is_unknown =
        graph.Reduce(Fn::kMax, Equal(position, count), AxisRange(0, RankOf(position)));
    graph.RequireZero(graph.SizeOf(graph.Cast(is_unknown, kI64), 1),
                      "every value to be one of its categories, since its attribute zeros is 0");
  }
  const Term column(graph, graph.InsertAxis(position, RankOf(position)));
  return Equal(column, graph.Iota(count)).As(kF32);
}

// The entry of `values` at each position, or past their end the node's default.
Operand StringsAt(Term position, const Names& values, const Node& node, Builder& graph) {
  Labels labels{{values.begin(), values.end()}};
  labels.strings.emplace_back(node.Find<std::string_view>("default_string").value_or("_Unused"));
  return LabelsAt(position, labels, node, graph);
}

template <typename T>
Operand NumbersAt(Term position, std::vector<T> values, T otherwise, ElementType type,
                  const Node& node, Builder& graph) {
  values.push_back(otherwise);
  return graph.Gather(Table(node, type, values, graph), {position}, 0);
}

template <typename T>
std::vector<T> ElementsOf(const HostTensor& tensor) {
  std::vector<T> elements(tensor.count());
  tensor.Read(0, std::span(elements));
  return elements;
}

// It maps either way, as the input's type says.
Outputs MapCategories(const Names& strings, const Sizes& integers, const Node& node,
                      Builder& graph) {
  if (strings.size() != integers.size()) {
    Reject("has {} strings for {} integers", strings.size(), integers.size());
  }
  node.IgnoreAttributes({"default_int64", "default_string"});  // Each is for one of the ways.
  if (!std::holds_alternative<Labelled>(node.InputOperand(0))) {
    return Operands{StringsAt(PositionAmongIntegers(node.Indices(0), integers, node, graph),
                              strings, node, graph)};
  }
  return Operands{NumbersAt(PositionAmongStrings(strings, node, graph), integers,
                            node.Int("default_int64", -1), kI64, node, graph)};
}

Outputs CategoryMapper(const Node& node, Builder& graph) {
  return MapCategories(node.Get<Names>("cats_strings"), node.Get<Sizes>("cats_int64s"), node,
                       graph);
}

// The position of each element of input 0 among a LabelEncoder's keys, and how many those are.
std::pair<Term, size_t> FindKeys(const Node& node, Builder& graph) {
  if (const auto keys = node.Find<Names>("keys_strings")) {
    return {PositionAmongStrings(*keys, node, graph), keys->size()};
  }
  const Term x = node.Input(0);
  const auto tensor = node.Find<StoredTensor>("keys_tensor");
  if (IsFloat(ElementOf(x))) {
    const Floats keys = NumbersOf(node, tensor ? "keys_tensor" : "keys_floats");
    if (keys.empty()) Reject("input 0 holds floats, but the keys do not");
    return {PositionAmong(x, keys, node, graph), keys.size()};
  }
  const Sizes keys =
      tensor ? ElementsOf<int64_t>(ValueOrReject(*tensor)) : node.Get<Sizes>("keys_int64s");
  return {PositionAmongIntegers(x, keys, node, graph), keys.size()};
}

template <typename T>
T DefaultOf(const Node& node, T otherwise) {
  const auto tensor = node.Find<StoredTensor>("default_tensor");
  if (!tensor) return otherwise;
  const std::vector<T> elements = ElementsOf<T>(ValueOrReject(*tensor));
  if (elements.size() != 1) Reject("default_tensor has {} elements, not 1", elements.size());
  return elements[0];
}

Outputs LabelEncoder(const Node& node, Builder& graph) {
  if (const auto classes = node.Find<Names>("classes_strings")) {
    return MapCategories(*classes, AxisRange(0, std::ssize(*classes)), node, graph);
  }
  node.IgnoreAttributes({"default_string"});  // Each default is for one type of values.
  const double default_float = node.Float("default_float", -0.0);
  const int64_t default_integer = node.Int("default_int64", -1);
  const auto [position, count] = FindKeys(node, graph);
  const auto checked = [&]<typename List>(List values) {
    if (values.size() != count) Reject("has {} values for {} keys", values.size(), count);
    return values;
  };
  if (const auto strings = node.Find<Names>("values_strings")) {
    return Operands{StringsAt(position, checked(*strings), node, graph)};
  }
  const auto floats = node.Find<Floats>("values_floats");
  const auto integers = node.Find<Sizes>("values_int64s");
  const HostTensor values = floats     ? ListTensor(kF32, *floats)
                            : integers ? ListTensor(kI64, *integers)
                                       : ValueOrReject(node.Get<StoredTensor>("values_tensor"));
  const auto look_up = [&]<typename T>(T otherwise) {
    return Operands{NumbersAt(position, checked(ElementsOf<T>(values)), DefaultOf(node, otherwise),
                              values.type(), node, graph)};
  };
  return IsFloat(values.type()) ? look_up(default_float) : look_up(default_integer);
}

// The maps stay the rows of a matrix.
Outputs ZipMap(const Node& node, Builder& graph) {
  const Labels labels = ClassLabels(node, "classlabels_int64s");
  const Term rows = FeatureRows(node, graph);
  return Operands{Labelled{graph.Conform(rows, {ShapeOf(rows)[0], labels.size()}), labels}};
}

}  // namespace

OperatorTable FeatureOperators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", ArrayFeatureExtractor},
      {"ai.onnx.ml.Binarizer", Binarizer},
      {"ai.onnx.ml.CategoryMapper", CategoryMapper},
      {"ai.onnx.ml.FeatureVectorizer", FeatureVectorizer},
      {"ai.onnx.ml.Imputer", Imputer},
      {"ai.onnx.ml.LabelEncoder", LabelEncoder},
      {"ai.onnx.ml.Normalizer", Normalizer},
      {"ai.onnx.ml.OneHotEncoder", OneHotEncoder},
      {"ai.onnx.ml.Scaler", Scaler},
      {"ai.onnx.ml.ZipMap", ZipMap},
  };
}

}  // namespace ingot::frontend::onnx
