"""Branches, loops and sequences, whose paths and sizes the data decides."""

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate

YES, NO = np.array(True), np.array(False)


@pytest.fixture(params=[(), ("-O0",)], ids=["fused", "O0"])
def level(request):
    return request.param


def loop_body(g, *carried):
    """The graph of a Loop's body, its counter and condition, and a name for each carried value."""
    body = g.subgraph()
    return body, *(body.parameter() for _ in range(2 + len(carried)))


def test_branches_may_differ_in_size(ingot, level):
    g = Graph()
    x, flag = g.input("x", ["n", 4]), g.input("flag", [], bool)
    w = normal(4, 4)
    shared = g.constant(w)
    then, otherwise = g.subgraph(), g.subgraph()
    y = g.If(
        flag,
        then_branch=then.body(then.Concat(then.MatMul(x, shared), x, axis=0)),
        else_branch=otherwise.body(otherwise.Relu(otherwise.MatMul(x, shared))),
    )
    bundle = ingot.compile(g.model(y=g.Add(y, g.ReduceSum(x)), rows=g.Shape(y)), *level)
    for n in (3, 0, 70):
        x = normal(n, 4)
        for flag, y in ((YES, np.concatenate([x @ w, x])), (NO, np.maximum(x @ w, 0))):
            expected = {"y": y + x.sum(), "rows": i64(y.shape)}
            assert_close(ingot.run(bundle, {"x": x, "flag": flag}), expected)


def test_branches_write_their_results_in_place(ingot, level):
    g = Graph()
    x, a, b = g.input("x", ["n", 4]), g.input("a", [], bool), g.input("b", [], bool)
    kept = g.Softmax(x)
    then, otherwise, first, second = (g.subgraph() for _ in range(4))
    inner = then.If(
        b, then_branch=first.body(first.Softmax(kept)), else_branch=second.body(second.Neg(x))
    )
    y, z = g.If(
        a,
        then_branch=then.body(inner, then.Softmax(then.Add(inner, kept))),
        else_branch=otherwise.body(otherwise.Abs(x), otherwise.Relu(x)),
        results=2,
    )
    model = g.model(y=y, total=g.Add(g.Softmax(g.Add(y, z)), kept))
    bundle = ingot.compile(model, *level)
    assert "copy" not in ingot.call("inspect", bundle, "--steps", "--dim", "n=3").stdout
    for n, a, b in (3, YES, YES), (70, YES, NO), (0, NO, NO), (5, NO, YES):
        inputs = {"x": normal(n, 4), "a": a, "b": b}
        assert_close(ingot.run(bundle, inputs), evaluate(model, inputs))


def test_what_a_branch_needs_binds_only_that_branch(ingot):
    g = Graph()
    a, b, flag = g.input("a", ["n"]), g.input("b", ["m"]), g.input("flag", [], bool)
    then, otherwise = g.subgraph(), g.subgraph()
    y = g.If(
        flag,
        then_branch=then.body(then.Add(a, b)),
        else_branch=otherwise.body(otherwise.Neg(a)),
        name="choice",
    )
    bundle = ingot.compile(g.model(y=y))
    inputs = {"a": normal(3), "b": normal(5)}
    assert_close(ingot.run(bundle, inputs | {"flag": NO}), {"y": -normal(3)})
    assert "needs m to be 1, or to equal n" in ingot.run_refusal(bundle, inputs | {"flag": YES})
    inputs = {"a": normal(3), "b": normal(3), "flag": YES}
    assert_close(ingot.run(bundle, inputs), {"y": 2 * normal(3)})


def test_a_branch_of_a_size_that_later_nodes_refuse_fails_only_when_taken(ingot):
    g = Graph()
    x, flag = g.input("x", [3]), g.input("flag", [], bool)
    then, otherwise = g.subgraph(), g.subgraph()
    chosen = g.If(
        flag,
        then_branch=then.body(then.Neg(x)),
        else_branch=otherwise.body(otherwise.Concat(x, x, axis=0)),
    )
    bundle = ingot.compile(g.model(y=g.MatMul(chosen, normal(3, 2))))
    assert_close(ingot.run(bundle, {"x": normal(3), "flag": YES}), {"y": -normal(3) @ normal(3, 2)})
    ingot.run_refusal(bundle, {"x": normal(3), "flag": NO})


def test_of_two_ranks_that_a_count_decides_the_usable_one_is_compiled(ingot):
    """As in skl2onnx's KNNImputer, whose branch for rows of NaN has an axis too many."""
    g = Graph()
    x = g.input("x", [2, 3])
    then, otherwise = g.subgraph(), g.subgraph()
    chosen = g.If(
        g.Greater(g.Size(g.NonZero(g.IsNaN(x))), np.int64(0)),
        then_branch=then.body(then.Unsqueeze(x, i64([1]))),
        else_branch=otherwise.body(otherwise.Neg(x)),
        name="choice",
    )
    bundle = ingot.compile(g.model(y=g.Transpose(chosen, perm=[1, 0])))
    assert_close(ingot.run(bundle, {"x": normal(2, 3)}), {"y": -normal(2, 3).T})
    message = ingot.run_refusal(bundle, {"x": normal(2, 3) * np.nan})
    assert "'choice' needs its other branch" in message
    assert "--dim" not in message


def test_branches_share_their_weights(ingot):
    g = Graph()
    x, flag, w = g.input("x", [1, 256]), g.input("flag", [], bool), g.weight(256, 256)
    then, otherwise = g.subgraph(), g.subgraph()
    y = g.If(
        flag,
        then_branch=then.body(then.MatMul(x, w)),
        else_branch=otherwise.body(otherwise.MatMul(otherwise.Tanh(x), w)),
    )
    report = ingot.report("inspect", ingot.compile(g.model(y=y)))
    assert report["weight_bytes_per_device"] == 256 * 256 * 4


def test_branches_of_different_types_are_refused(ingot):
    g = Graph()
    x, flag = g.input("x", [2]), g.input("flag", [], bool)
    then, otherwise = g.subgraph(), g.subgraph()
    y = g.If(
        flag,
        then_branch=then.body(then.Neg(x)),
        else_branch=otherwise.body(otherwise.Shape(x)),
        name="choice",
    )
    assert "node 'choice' (If): the branches' outputs differ" in ingot.compile_refusal(g.model(y=y))


def test_a_loop_ends_by_its_count_or_its_condition(ingot, level):
    g = Graph()
    x, count, start = g.input("x", ["n"]), g.input("count", [], np.int64), g.input("go", [], bool)
    body, i, _, total = loop_body(g, x)
    total = body.Add(body.Mul(total, 2.0), x)
    again = body.Less(body.ReduceMax(total, keepdims=0), 100.0)
    last, totals, steps = g.Loop(count, start, x, body=body.body(again, total, total, i), results=3)
    bundle = ingot.compile(g.model(last=last, totals=totals, steps=steps), *level)
    x = f32([1, -2, 0.5])
    for count, start, done in (
        (3, YES, 3),
        (2**63 - 1, YES, 6),
        (0, YES, 0),
        (-4, YES, 0),
        (5, NO, 0),
    ):
        totals = f32(2.0 ** np.arange(1, done + 2) - 1)[:, None] * x
        expected = {"last": totals[-1], "totals": totals[1:], "steps": np.arange(done)}
        assert_close(ingot.run(bundle, {"x": x, "count": i64(count), "go": start}), expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_carried_value_may_grow(ingot, level, axis):
    g = Graph()
    x, count = g.input("x", [2, 2]), g.input("count", [], np.int64)
    body, _, go, so_far = loop_body(g, x)
    grown = body.Concat(so_far, body.ReduceSum(so_far, [axis]), axis=axis)
    bundle = ingot.compile(g.model(y=g.Loop(count, "", x, body=body.body(go, grown))), *level)
    for count in (0, 1, 40):
        y = normal(2, 2)
        for _ in range(count):
            y = np.concatenate([y, y.sum(axis, keepdims=True)], axis)
        assert_close(ingot.run(bundle, {"x": normal(2, 2), "count": i64(count)}), {"y": y})


def test_carried_values_may_change_places(ingot, level):
    g = Graph()
    a, b, c = g.inputs({"a": normal(1, 3), "b": normal(1, 3), "c": normal(1, 3)})
    body, _, go, p, q, r = loop_body(g, a, b, c)
    a, b, c = g.Loop(i64(4), "", a, b, c, body=body.body(go, q, r, p), results=3)
    inputs = {"a": f32([[1, 2, 3]]), "b": f32([[4, 5, 6]]), "c": f32([[7, 8, 9]])}
    expected = {"a2": inputs["b"], "b2": inputs["c"], "c2": inputs["a"]}
    assert_close(ingot.evaluate(g.model(a2=a, b2=b, c2=c), inputs, *level), expected)


def test_loops_and_branches_nest(ingot, level):
    """Row i of the result sums the first i elements, of which the negative ones count double."""
    g = Graph()
    x = g.Tanh(g.input("x", ["n"]))
    outer, i, go = loop_body(g)
    inner, j, go_on, total = loop_body(outer, 0.0)
    term = inner.Gather(x, j)
    then, otherwise = inner.subgraph(), inner.subgraph()
    term = inner.If(
        inner.Less(term, 0.0),
        then_branch=then.body(then.Add(term, term)),
        else_branch=otherwise.body(otherwise.Identity(term)),
    )
    total = outer.Loop(i, "", 0.0, body=inner.body(go_on, inner.Add(total, term)))
    sums = g.Loop(g.Size(x), "", body=outer.body(go, total))
    bundle = ingot.compile(g.model(y=g.Add(sums, x)), *level)
    for n in (9, 1, 0):
        x = np.tanh(normal(n))
        terms = np.where(x < 0, 2 * x, x)
        assert_close(ingot.run(bundle, {"x": normal(n)}), {"y": np.cumsum(terms) - terms + x})


def test_scan_follows_its_axes_and_directions(ingot, level):
    g = Graph()
    x, h = g.input("x", [2, "steps", 3]), g.input("h", [2, 3])
    w = normal(3, 3)
    body = g.subgraph()
    state, row = body.parameter(), body.parameter()
    state = body.Tanh(body.Add(body.MatMul(state, w), row))
    last, states = g.Scan(
        h,
        x,
        body=body.body(state, state),
        num_scan_inputs=1,
        scan_input_axes=[1],
        scan_input_directions=[1],
        scan_output_axes=[-1],
        results=2,
    )
    bundle = ingot.compile(g.model(last=last, states=states), *level)
    for steps in (1, 6):
        x, states = normal(2, steps, 3), [normal(2, 3)]
        for step in reversed(range(steps)):
            states.append(np.tanh(states[-1] @ w + x[:, step]))
        expected = {"last": states[-1], "states": np.stack(states[1:], -1)}
        assert_close(ingot.run(bundle, {"x": x, "h": states[0]}), expected)


@pytest.mark.parametrize("rows", [3, "n"])
def test_a_loop_collects_a_sequence(ingot, rows):
    g = Graph()
    x = g.input("x", [rows, 2])
    parts = g.SplitToSequence(x, keepdims=0)
    body, i, go, collected = loop_body(g, parts)
    collected = body.SequenceInsert(collected, body.Exp(body.SequenceAt(parts, i)))
    first = g.SequenceConstruct(f32([5, 6]))
    collected = g.Loop(g.SequenceLength(parts), YES, first, body=body.body(go, collected))
    model = g.model(y=g.ConcatFromSequence(collected, axis=0))
    expected = np.concatenate([f32([5, 6]), np.exp(normal(3, 2)).ravel()])
    assert_close(ingot.evaluate(model, {"x": normal(3, 2)}), {"y": expected})


def test_a_sequence_that_is_an_output_is_numbered(ingot):
    g = Graph()
    parts = g.SplitToSequence(g.input("x", [5]), [2, 0, 3])
    body = g.subgraph()
    parts = g.SequenceMap(
        g.SequenceErase(parts, i64(1)), body=body.body(body.Neg(body.parameter()))
    )
    expected = {"y.0": -normal(5)[:2], "y.1": -normal(5)[2:]}
    assert_close(ingot.evaluate(g.model(y=parts), {"x": normal(5)}), expected)


def test_a_loop_that_cannot_end_is_refused(ingot):
    g = Graph()
    body, _, go, x = loop_body(g, 1.0)
    y = g.Loop("", YES, g.input("x", []), body=body.body(go, body.Neg(x)), name="spin")
    assert "node 'spin' (Loop): the loop never ends" in ingot.compile_refusal(g.model(y=y))


def test_a_dumped_graph_with_a_loop_compiles_again(ingot, tmp_path):
    g = Graph()
    x = g.input("x", ["n", 2])
    body, _, go, so_far = loop_body(g, x)
    grown = body.Concat(so_far, body.MatMul(so_far, g.weight(2, 2)), axis=0)
    model = g.model(y=g.Loop(i64(2), "", x, body=body.body(go, grown)))
    expected = ingot.evaluate(model, {"x": normal(3, 2)}, "--dump-ir", tmp_path / "ir")
    assert expected["y"].shape == (12, 2)
    dumps = sorted((tmp_path / "ir").glob("[0-9]*.mlir"))
    for dump in (dumps[0], dumps[-1]):
        assert_close(ingot.evaluate(dump, {"x": normal(3, 2)}), expected)


def test_items_of_different_sizes_can_be_joined_but_not_stacked(ingot):
    def prefixes(new_axis):
        g = Graph()
        x = g.input("x", [2, "n"])
        empty = g.SequenceEmpty()
        body, i, go, collected = loop_body(g, empty)
        prefix = body.Slice(x, [0], body.Reshape(body.Add(i, i64(1)), [1]), [1])
        count = g.Gather(g.Shape(x), i64(1))
        grown = body.body(go, body.SequenceInsert(collected, prefix))
        collected = g.Loop(count, YES, empty, body=grown, name="collect")
        return ingot.compile(g.model(y=g.ConcatFromSequence(collected, axis=1, new_axis=new_axis)))

    x = normal(2, 4)
    expected = np.concatenate([x[:, :end] for end in (1, 2, 3, 4)], 1)
    assert_close(ingot.run(prefixes(new_axis=0), {"x": x}), {"y": expected})
    message = ingot.run_refusal(prefixes(new_axis=1), {"x": x})
    assert "'collect' needs what it collects to have one shape" in message


def test_a_slice_may_start_before_the_counter(ingot):
    g = Graph()
    x = g.input("x", ["n"])
    body, i, go = loop_body(g)
    i = body.Reshape(i, [1])
    window = body.Slice(x, body.Sub(i, [1]), body.Add(i, [1]))
    sums = g.Loop(g.Size(x), "", body=body.body(go, body.ReduceSum(window, keepdims=0)))
    x = normal(5)
    expected = f32([x[i - 1 : i + 1].sum() for i in range(5)])
    assert_close(ingot.evaluate(g.model(y=sums), {"x": x}), {"y": expected})


def test_unbind_as_pytorch_writes_it_drops_the_axis(ingot):
    g = Graph()
    rows = g.SplitToSequence(g.input("x", [2, 3]), i64(1), keepdims=0)
    model = g.model(y=g.SequenceAt(rows, i64(1)))
    assert_close(ingot.evaluate(model, {"x": normal(2, 3)}), {"y": normal(2, 3)[1]})


def test_the_input_of_a_branch_that_is_not_taken_may_be_a_placeholder(ingot):
    g = Graph()
    x, past = g.input("x", ["batch", "seq"]), g.input("past", ["batch", "seq"])
    cached, fresh = g.subgraph(), g.subgraph()
    branches = {"then_branch": cached.body(cached.Add(x, past)), "else_branch": fresh.body(x)}
    bundle = ingot.compile(g.model(y=g.If(g.input("use_past", [], bool), **branches)))
    inputs = {"x": f32([[1, 2]]), "past": f32([[]])}
    assert ingot.run(bundle, inputs | {"use_past": False})["y"].tolist() == [[1, 2]]
    assert ingot.run_refusal(bundle, inputs | {"use_past": True})
    inputs |= {"past": f32([[10, 20]]), "use_past": True}
    assert ingot.run(bundle, inputs)["y"].tolist() == [[11, 22]]
