"""A user's script, as of release 0.1.0. It prints what program.c does."""

import ingot
import ingot.onnxruntime as ort
import numpy as np

batch = dict(np.load("data.npz"))
inputs = {"x": batch["x"]}

model = ingot.load("model.ingot", threads=1, device="cpu")
assert [(port.name, port.type, port.shape) for port in model.inputs] == [("x", "f32", ("batch", 5))]
try:
    model.run(batch)
except ingot.BadInputError:
    print(*model.run(inputs)["y"].flat)
assert (ort.InferenceSession("model.ingot").run(["y"], inputs)[0] == model.run(inputs)["y"]).all()

trainer = ingot.Trainer(model, learning_rate=0.5)
trainer.restore("checkpoints")
assert (trainer.step(batch).samples, trainer.steps) == (5, 3)
print(*trainer.predict(inputs)["y"].flat)
